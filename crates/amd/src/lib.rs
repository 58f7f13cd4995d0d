//! AMD code objects, the bundles that hold them, and their assembly listings.
//!
//! Figures come from a code object's own metadata. Flat accesses, doubles and the spills of
//! callees need source lines, so they are read from assembly, for the modules that have any.

pub mod amdgpu;
pub mod bundle;
mod callees;
mod disassembly;
mod doubles;
mod explain;
mod flat;
mod flow;
pub mod host;
mod imports;
mod listing;
mod message_pack;
mod metadata;
mod operand;
mod pointers;
mod program;
mod registers;
#[cfg(test)]
mod tests;

pub use callees::mark_unknown_spills;
pub use disassembly::is_part_of;
pub use explain::{Language, explain, explain_if_plain};
pub(crate) use explain::{mark_unexplained, needs_assembly};
pub use metadata::read;
