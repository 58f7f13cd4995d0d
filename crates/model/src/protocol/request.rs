//! What a tool can ask of one crate's build.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Backend, Module, Target};

/// A task for the build of one crate, as JSON in the file that `KERNELSMITH_REQUEST` names.
///
/// Cargo reruns the build script whenever the variable's value changes. Other crates build as
/// usual.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// The oldest version of the protocol that can carry [`task`](Self::task).
    ///
    /// A build refuses a request that is newer than its own [`VERSION`](Self::VERSION). The first
    /// release does not check, so a tool must compare this with [`Event::Reported`](super::Event).
    #[serde(default = "super::first_version")]
    pub version: u32,
    /// The folder of the crate's Cargo.toml.
    pub root: PathBuf,
    /// What the crate's build is to do.
    pub task: Task,
}

/// What a build can do in addition to its usual work.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    /// Updates the baseline, as `KERNELSMITH_BLESS=1` does.
    Bless,
    /// Exports the kernels, as `KERNELSMITH_EXPORT=1` does.
    Export,
    /// Compiles one module again for each of `trials`, with all its settings.
    Try {
        /// The [name](kernelsmith_ROOT::Build::name) of the build that has the module.
        build: String,
        /// The module's backend.
        backend: Backend,
        /// The module's name.
        module: String,
        /// The one target to compile for.
        target: Target,
        /// What to change each time.
        trials: Vec<Trial>,
        /// Where to write a report. It has a module for each trial that compiled, under the trial's name.
        answer: PathBuf,
    },
    /// Checks other figures, such as a driver's, against the policy and the baseline.
    Judge {
        /// The [name](kernelsmith_ROOT::Build::name) of the build whose policy applies.
        build: String,
        /// The build's modules, with the figures to check.
        modules: Vec<Module>,
        /// Where to write a report with the findings.
        answer: PathBuf,
    },
    /// Lists how clangd is to parse each source. The build is then like an editor's check.
    CompileCommands {
        /// Each build of the script writes a JSON compilation database here, under its name.
        folder: PathBuf,
    },
}

/// A change to how a module is compiled.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trial {
    /// The name of the resulting module.
    pub name: String,
    /// Arguments for the compiler, after the module's own.
    pub flags: Vec<String>,
    /// Text that the compiler reads before the source, which must go through a C preprocessor.
    pub prelude: Option<String>,
    /// Where to dump the trial's stages, if anywhere.
    pub dump_dir: Option<PathBuf>,
}

impl Request {
    /// The newest version of the protocol. Version 2 added
    /// [`Image::measurements`](kernelsmith_ROOT::report::Image::measurements) to [`Task::Judge`], and version 3
    /// added [`Task::CompileCommands`].
    pub const VERSION: u32 = 3;

    /// A request to the crate whose Cargo.toml is in `root`.
    pub fn new(root: impl Into<PathBuf>, task: Task) -> Self {
        let has_measurements =
            |module: &Module| module.images.iter().any(|image| !image.measurements.is_empty());
        let version = match &task {
            Task::Judge { modules, .. } if modules.iter().any(has_measurements) => 2,
            Task::CompileCommands { .. } => 3,
            _ => super::first_version(),
        };
        Self { version, root: root.into(), task }
    }
}
