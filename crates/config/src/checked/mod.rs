//! Each table of the settings, checked.
//!
//! A check adds what is wrong to the build's mistakes and goes on, so that all are reported at once.
//! What it returns is then incomplete, and nothing is built from it.

mod backend;
mod binding_layout;
mod bindings;
mod dependencies;
mod links;
mod options;
mod override_index;
mod overrides;
mod policy;
mod source;

pub use backend::BackendConfig;
pub(crate) use binding_layout::CheckedBinding;
pub use bindings::{BindingsConfig, Family, Hole};
pub use dependencies::PinnedCommit;
pub use links::LinkedCrate;
pub(crate) use links::public_folders;
pub use overrides::CheckedOverride;
pub use policy::Policy;
pub(crate) use source::{SourceConfig, TargetRange};
