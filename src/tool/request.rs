//! What a tool can ask of one crate's build.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::{Context, variables};
use crate::error::{Error, Result};
use crate::model::{Backend, ErrorCode, Module, Target};
use crate::{files, limits};

/// A task for the build of one crate, as JSON in the file that `KERNELSMITH_REQUEST` names.
///
/// Cargo runs the script again whenever that name is new. Other crates build as usual.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Request {
    /// The folder of the crate's Cargo.toml.
    pub root: PathBuf,
    /// What its build is to do.
    pub task: Task,
}

/// What a build can do beside its usual work, which goes on unchanged.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Task {
    /// As `KERNELSMITH_BLESS=1`.
    Bless,
    /// As `KERNELSMITH_EXPORT=1`.
    Export,
    /// Compiles one module again for each of `trials`, with all its settings.
    Try {
        /// The [name](crate::Build::name) of the build that has the module.
        build: String,
        /// The module's backend.
        backend: Backend,
        /// The module's name.
        module: String,
        /// The one target to compile for.
        target: Target,
        /// What to change each time.
        trials: Vec<Trial>,
        /// Where to write a report. It has a module for each trial that compiled, named as that is.
        answer: PathBuf,
    },
    /// Holds other figures, such as a driver's, to the policy and the baseline.
    Judge {
        /// The [name](crate::Build::name) of the build whose policy applies.
        build: String,
        /// Its modules, with those figures.
        modules: Vec<Module>,
        /// Where to write a report with the findings.
        answer: PathBuf,
    },
}

/// A change to how a module is compiled.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// What the module that comes of it is called.
    pub name: String,
    /// Arguments for the compiler, after the module's own.
    pub flags: Vec<String>,
    /// Text that the compiler reads before the source, which must go through a C preprocessor.
    pub prelude: Option<String>,
    /// Where to dump its stages, if anywhere.
    pub dump_dir: Option<PathBuf>,
}

impl Request {
    /// A request to the crate whose Cargo.toml is in `root`.
    pub fn new(root: impl Into<PathBuf>, task: Task) -> Self {
        Self { root: root.into(), task }
    }

    /// The task for the crate that is being built, if there is one.
    pub(crate) fn task_for(context: &Context) -> Result<Option<Task>> {
        let Some(path) = context.env.path(&variables::REQUEST) else { return Ok(None) };
        let json = files::text(files::read(&path, limits::PRODUCT_BYTES)?);
        let Self { root, task } = serde_json::from_str(&json).map_err(|why| {
            let title = format!("{} is no request that this version knows: {why}", path.display());
            Error::new(ErrorCode::InvalidConfig, title)
                .help("use the same version of kernelsmith and of `cargo kernelsmith`")
        })?;
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        Ok((real(&root) == real(&context.workspace.root)).then_some(task))
    }
}
