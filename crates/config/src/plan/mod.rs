//! Which modules a build has: its files, with their backends, settings and variants.

mod discover;
mod foreign;
mod generate;
mod hooks;
mod host_code;
mod languages;
mod line_marks;
mod link_flags;
mod modules;
pub mod names;
mod planner;
mod recorded;
mod siblings;
pub mod slang;
mod source_map;
#[cfg(test)]
mod tests;
mod treatment;
mod unit;
mod unused;
mod variants;
mod walk;

pub use discover::Selection;
pub use foreign::{CompileCommand, HostBinary};
pub use hooks::{SourceText, Transform, TransformError};
pub use host_code::{HostCode, HostLanguage, Optimisation};
pub use languages::{Language, Languages, SHADER_STAGES};
pub use line_marks::MappedText;
pub use modules::{LeftOut, Plan, PlannedModule};
pub use planner::plan;
pub use recorded::RecordedModule;
pub use source_map::SourceMap;
pub use unit::{Kind, PinnedFolder, Unit, Variant};
