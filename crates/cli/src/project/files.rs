//! Builds loose files in this process, with no Cargo.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use kernelsmith::report::ErrorCode;
use kernelsmith::{Backend, Build, Options, Target};
use kernelsmith_config::plan::Language;

use super::Variables;
use super::progress::Progress;

#[derive(Args)]
#[command(next_help_heading = "Without Cargo")]
pub(crate) struct FileOptions {
    /// Sources, binaries, or folders of them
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
    pub(super) fn build(
        &self,
        root: &Path,
        temporary: &Path,
        variables: &Variables,
        progress: Progress,
    ) -> Result<Vec<PathBuf>> {
        let mut build = Build::new();
        build.standalone(root, self.out_dir.as_deref().unwrap_or(temporary));
        build.partial(true).quiet(true);
        for path in &self.files {
            if path.is_dir() {
                build.dir(path)
            } else {
                build.file(path)
            };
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
        match progress.during(root, |_| build.try_run())? {
            (Err(error), _) if error.code() != ErrorCode::PolicyDenied => Err(error.into()),
            (_, reports) => Ok(reports),
        }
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
