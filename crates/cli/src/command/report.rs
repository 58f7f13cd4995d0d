//! `report`: shows every kernel, even when the policy fails the build.

use anyhow::Result;
use clap::Args;

use crate::Status;
use crate::format::View;
use crate::project::{BuildReports, CargoOptions, FileOptions, Input, Project};

#[derive(Args)]
#[command(mut_arg("files", |files| files.help("A saved JSON report, or what `check` takes, to show in place of the crate")))]
pub(crate) struct Report {
    #[command(flatten)]
    files: FileOptions,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    cargo: CargoOptions,
}

impl Report {
    pub(super) fn run(self) -> Result<Status> {
        match &self.files.files[..] {
            [file] if Input::of(file) == Input::Report => {
                self.view.show(BuildReports::saved(file)?)
            }
            _ => self.view.show(Project::either(&self.files, &self.cargo)?.build(None)?),
        }
    }
}
