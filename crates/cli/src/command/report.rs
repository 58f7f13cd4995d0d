//! `report`: shows every kernel, even when the policy fails the build.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::Status;
use crate::format::View;
use crate::project::{BuildReports, CargoOptions, Project};

#[derive(Args)]
pub(crate) struct Report {
    /// A saved JSON report, to show in place of a build
    #[arg(value_name = "REPORT")]
    saved: Option<PathBuf>,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    cargo: CargoOptions,
}

impl Report {
    pub(super) fn run(self) -> Result<Status> {
        let built = match &self.saved {
            Some(file) => BuildReports::saved(file)?,
            None => Project::package(&self.cargo)?.build(None)?,
        };
        self.view.show(&built)
    }
}
