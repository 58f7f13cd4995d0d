//! What is built: a Cargo package, or loose files. Either can be sent a task.

mod cargo;
mod events;
mod files;
mod input;
mod progress;
mod reports;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kernelsmith::{Build, Report, tool};
use kernelsmith_model::protocol::{Request, Task};
use tempfile::TempDir;

pub(crate) use self::cargo::{CargoOptions, PackageOptions, cargo};
pub(crate) use self::events::Events;
pub(crate) use self::files::FileOptions;
pub(crate) use self::input::Input;
use self::progress::Progress;
pub(crate) use self::reports::{BuildReports, NamedReport, ReportRoots};

pub(crate) struct Project<'a> {
    /// The folder that the report's paths are relative to.
    root: PathBuf,
    /// The folder of the workspace.
    top: PathBuf,
    kind: ProjectKind<'a>,
    /// Holds the files for requests, answers and progress.
    scratch: TempDir,
}

enum ProjectKind<'a> {
    Package { id: String, options: &'a CargoOptions },
    Files(&'a FileOptions),
}

/// The environment variables that one run gets.
type Variables = Vec<(&'static str, PathBuf)>;

impl<'a> Project<'a> {
    pub(crate) fn package(options: &'a CargoOptions) -> Result<Self> {
        let package = options.package.find_with_kernels()?;
        let kind = ProjectKind::Package { id: package.id, options };
        Ok(Self { root: package.root, top: package.workspace, kind, scratch: scratch()? })
    }

    pub(crate) fn files(options: &'a FileOptions) -> Result<Self> {
        let root = here()?;
        let kind = ProjectKind::Files(options);
        Ok(Self { top: root.clone(), root, kind, scratch: scratch()? })
    }

    /// The loose `files` if there are any, and else the package.
    pub(crate) fn either(files: &'a FileOptions, package: &'a CargoOptions) -> Result<Self> {
        if files.files.is_empty() { Self::package(package) } else { Self::files(files) }
    }

    /// Runs the build. A denied finding is part of the result, and any other failure is an error.
    pub(crate) fn build(&self, task: Option<Task>) -> Result<BuildReports> {
        // Cargo reruns the build script when the request's path changes.
        let run = TempDir::new_in(&self.scratch)?;
        let events = run.path().join("progress");
        let mut variables = vec![
            ("KERNELSMITH_PROGRESS", events.clone()),
            // This `cargo check` is for figures, which an editor's stubs lack.
            ("KERNELSMITH_EDITOR", "0".into()),
        ];
        let request = task.map(|task| Request::new(&self.root, task));
        if let Some(request) = &request {
            let file = run.path().join("request.json");
            fs::write(&file, request.to_json())?;
            variables.push(("KERNELSMITH_REQUEST", file));
        }
        let progress = Progress::follow(&events, request.is_some())?;
        match &self.kind {
            ProjectKind::Package { id, options } => {
                let reports = options.check(id, &self.root, &variables, progress)?;
                BuildReports::read(&self.root, &self.top, &reports)
            }
            ProjectKind::Files(options) => {
                options.build(&self.root, &self.file("out"), &variables, progress)
            }
        }
    }

    /// Builds with the task that `task` makes from the path of its answer, and reads that answer.
    pub(crate) fn ask(&self, task: impl FnOnce(PathBuf) -> Task) -> Result<Report> {
        let folder = TempDir::new_in(&self.scratch)?;
        let answer = folder.path().join("answer.json");
        self.build(Some(task(answer.clone())))?;
        ensure!(
            answer.exists(),
            "the build gave no answer: use the same version of kernelsmith and of this command"
        );
        Ok(tool::read_report(answer)?)
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// The path for a temporary file, which is removed when the project is dropped.
    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }
}

/// Calls `ask` with a build that has the `kernelsmith.toml` of the enclosing crate, if any.
pub(crate) fn with_settings<T>(ask: impl FnOnce(&Build) -> Result<T>) -> Result<T> {
    let here = here()?;
    let out = scratch()?;
    let marks = ["kernelsmith.toml", "Cargo.toml"];
    let is_root = |folder: &&Path| marks.iter().any(|mark| folder.join(mark).exists());
    ask(Build::new().standalone(here.ancestors().find(is_root).unwrap_or(&here), out.path()))
}

pub(crate) fn scratch() -> Result<TempDir> {
    TempDir::with_prefix("kernelsmith-").context("cannot make a temporary folder")
}

fn here() -> Result<PathBuf> {
    std::env::current_dir().context("cannot find the current folder")
}

fn is_same_folder(a: &Path, b: &Path) -> bool {
    a == b || a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}
