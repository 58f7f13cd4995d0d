//! The policy file, the builder and the environment, made into one checked [`Config`], and the
//! [`plan`] of modules that follows from it.
//!
//! The modules below are in layers: each group uses only those above it.

// Values, with the place where the user wrote them.
mod builds;
mod file_selector;
mod glob;
mod identifier;
mod mistakes;
mod opcodes;
pub mod targets;
mod versions;
mod written;

// Reading TOML, and shaders.
mod document;
pub mod shader_tokens;

// The settings as they are written, and what Cargo and tools say about the build.
mod cargo;
mod request;
mod settings;

// Each table of the settings, checked.
mod checked;

// The places that settings come from.
pub mod file;
mod from_env;

// The whole.
mod config;
pub mod layouts;
mod load;
pub mod plan;

pub use crate::builds::{DEFAULT_NAME, file_name};
pub use crate::cargo::caller;
pub use crate::checked::{
    BackendConfig, BindingsConfig, CheckedOverride, Family, Hole, LinkedCrate, PinnedCommit, Policy,
};
pub use crate::config::{BaselineConfig, Config, ExportConfig};
pub use crate::file_selector::FileSelector;
pub use crate::glob::Globs;
pub use crate::identifier::is_identifier;
pub use crate::opcodes::OpcodePattern;
pub use crate::settings::{
    BindingLayout, CompileOptions, Dependency, Lint, Options, Override, Settings, Source, Table,
};
pub use crate::targets::{TargetChoice, TargetList};
pub use crate::versions::Versions;
pub use crate::written::{Origin, Written};
