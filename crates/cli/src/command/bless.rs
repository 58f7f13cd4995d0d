//! `bless`: writes the baseline of one package, or the records of some files.

use anyhow::{Context, Result};
use clap::Args;
use kernelsmith_model::protocol::Task;

use crate::Status;
use crate::format::{Top, text};
use crate::project::{CargoOptions, FileOptions, NamedReport, Project};
use crate::terminal::{self, counted};

#[derive(Args)]
pub(crate) struct Bless {
    #[command(flatten)]
    files: FileOptions,
    #[command(flatten)]
    cargo: CargoOptions,
}

impl Bless {
    pub(super) fn run(self) -> Result<Status> {
        let mut built = Project::either(&self.files, &self.cargo)?.build(Some(Task::Bless))?;
        for NamedReport { report, .. } in &built.builds {
            let file = report.baseline.as_ref().context("the build wrote no baseline")?;
            let kernels = counted(report.kernels().count(), "kernel");
            terminal::status("Blessed", format_args!("{kernels} in {file}"));
        }
        // A baseline cannot suppress findings about unread figures or unused overrides, so show
        // what is left.
        let report = built.merge();
        for finding in report.findings.iter().take(Top::Auto.of(report.findings.len())) {
            terminal::print(text::finding(finding))?;
        }
        Ok(Status::of(&report))
    }
}
