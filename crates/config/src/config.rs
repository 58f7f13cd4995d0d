//! The checked settings of one build.

use std::path::{Path, PathBuf};

use kernelsmith_context::Execution;
use kernelsmith_model::protocol::Task;
use kernelsmith_model::{Backend, SortedMap};

use crate::checked::{
    BackendConfig, BindingsConfig, CheckedBinding, LinkedCrate, PinnedCommit, Policy, SourceConfig,
};
use crate::glob::Globs;
use crate::written::Origin;

#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "each is a setting of its own")]
pub struct Config {
    pub name: String,
    pub policy_file: Option<PathBuf>,
    pub verbose: bool,
    pub dump_dir: Option<PathBuf>,
    pub cudarc: bool,
    pub bindings: BindingsConfig,
    pub execution: Execution,
    pub exclude: Globs,
    pub(crate) backends: SortedMap<Backend, BackendConfig>,
    pub(crate) binding_layouts: Vec<CheckedBinding>,
    pub sources: Vec<SourceConfig>,
    pub dependencies: Vec<PinnedCommit>,
    pub linked_crates: Vec<LinkedCrate>,
    /// The folders of headers that dependent crates get. They are absolute.
    pub public_include: Vec<PathBuf>,
    pub policy: Policy,
    pub baseline: BaselineConfig,
    pub export: ExportConfig,
    pub stub: bool,
    /// The Rust code is only to be type-checked, so a module that is not cached may be a stub.
    pub is_check: bool,
    /// The build has only some of the crate's sources.
    pub is_partial: bool,
    /// The task that a tool such as `cargo kernelsmith` has requested of this crate.
    pub task: Option<Task>,
}

#[derive(Clone, Debug)]
pub struct BaselineConfig {
    pub path: PathBuf,
    /// Where the user set the path. A baseline whose path was set must exist.
    pub origin: Option<Origin>,
    pub bless: bool,
}

#[derive(Clone, Debug)]
pub struct ExportConfig {
    /// The export folder of this build. Each named build has a separate one.
    pub folder: PathBuf,
    pub write: bool,
}

impl Config {
    pub fn backend(&self, backend: Backend) -> &BackendConfig {
        &self.backends[&backend]
    }

    /// The folder that a tool wants this build's compile commands in.
    pub fn wants_compile_commands(&self) -> Option<&Path> {
        match &self.task {
            Some(Task::CompileCommands { folder }) => Some(folder),
            _ => None,
        }
    }

    /// Whether the script may run other builds, which a setting of the shared file may be meant for.
    pub(crate) fn has_other_builds(&self) -> bool {
        self.policy.builds.as_ref().is_none_or(|names| names.len() > 1)
    }
}
