//! Builds loose files in this process, with no Cargo.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use kernelsmith::report::ErrorCode;
use kernelsmith::{Backend, Build, Options, Report, Target};
use kernelsmith_config::plan::Language;

use super::progress::Progress;
use super::{BuildReports, Input, Variables};
use crate::database::{Database, is_same_program};

#[derive(Args, Default)]
#[command(next_help_heading = "Without Cargo")]
pub(crate) struct FileOptions {
    /// Sources, binaries or folders of them; objects, archives, libraries or programs; or a
    /// `compile_commands.json`
    #[arg(value_name = "FILES", help_heading = None)]
    pub(crate) files: Vec<PathBuf>,
    /// The policy and settings [default: kernelsmith.toml, if it is here]
    #[arg(long, value_name = "FILE", requires = "files")]
    policy: Option<PathBuf>,
    /// What to compile for, such as `sm_90,gfx90a`
    #[arg(long, value_delimiter = ',', requires = "files")]
    targets: Vec<Target>,
    /// A folder to search for headers
    #[arg(short = 'I', long, value_name = "FOLDER", requires = "files")]
    include: Vec<PathBuf>,
    /// A macro to define
    #[arg(short = 'D', long, value_name = "NAME[=VALUE]", requires = "files")]
    define: Vec<String>,
    /// An argument for the compiler
    #[arg(long, allow_hyphen_values = true, requires = "files")]
    flag: Vec<String>,
    /// Keep the binaries and the report in this folder
    #[arg(long, value_name = "FOLDER", requires = "files")]
    out_dir: Option<PathBuf>,
}

impl FileOptions {
    /// One file or folder, with no options.
    pub(crate) fn only(path: &Path) -> Self {
        Self { files: vec![path.to_owned()], ..Self::default() }
    }

    pub(super) fn build(
        &self,
        root: &Path,
        temporary: &Path,
        variables: &Variables,
        progress: Progress,
    ) -> Result<BuildReports> {
        let out_dir = root.join(self.out_dir.as_deref().unwrap_or(temporary));
        let mut build = Build::new();
        build.standalone(root, &out_dir).partial(true).quiet(true);
        // That of a large library has hundreds of megabytes.
        build.keep_report(self.out_dir.is_some());
        let mut compilers = BTreeMap::new();
        for path in &self.files {
            self.add(path, root, &mut build, &mut compilers)?;
        }
        for (backend, compiler) in compilers {
            build.options(backend, Options::new().compiler(compiler));
        }
        if let Some(policy) = &self.policy {
            build.policy_file(policy);
        }
        for &backend in Backend::ALL {
            build.options(backend, self.options(backend));
        }
        for (name, value) in variables {
            build.env(*name, value);
        }
        let (report, _) = progress.during(root, |_| report_of(&build))?;
        Ok(BuildReports::of_files(root, out_dir, report?))
    }

    /// `chosen` has the compilers of the databases so far.
    fn add(
        &self,
        path: &Path,
        root: &Path,
        build: &mut Build,
        chosen: &mut BTreeMap<Backend, PathBuf>,
    ) -> Result<()> {
        let input = Input::of(path);
        ensure!(
            input != Input::Report || !path.exists(),
            "{} is no `compile_commands.json`, which is a list; `report` shows a saved report",
            path.display()
        );
        if input == Input::Database {
            let Database { commands, compilers } = Database::read(path, root, &self.targets)?;
            build.compile_commands(commands);
            for (backend, compiler) in compilers {
                let earlier = chosen.entry(backend).or_insert_with(|| compiler.clone());
                ensure!(
                    is_same_program(earlier, &compiler),
                    "{} compiles with {}, and a database before it with {}; check each by itself",
                    path.display(),
                    compiler.display(),
                    earlier.display()
                );
            }
        } else if path.is_dir() {
            build.dir(path);
        } else {
            build.file(path);
        }
        Ok(())
    }

    fn options(&self, backend: Backend) -> Options {
        let mut options = Options::new().flags(&self.flag);
        for folder in &self.include {
            options = options.include(folder);
        }
        for define in &self.define {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            options = options.define(name, value);
        }
        let own: Vec<_> =
            self.targets.iter().filter(|target| (Language::of(backend).accepts)(target)).collect();
        if own.is_empty() { options } else { options.targets(own) }
    }
}

/// A denied finding is part of the report, and any other failure is an error.
fn report_of(build: &Build) -> Result<Report, kernelsmith::Error> {
    build.try_run().or_else(|mut error| {
        let is_denial = |code| code == ErrorCode::PolicyDenied;
        match error.take_report() {
            Some(report)
                if is_denial(error.code()) && report.errors.iter().all(|it| is_denial(it.code)) =>
            {
                Ok(report)
            }
            _ => Err(error),
        }
    })
}
