//! `report`: every kernel, also when the build is refused.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::Status;
use crate::format::View;
use crate::project::{CargoOptions, Outcome, Project};

#[derive(Args)]
pub(crate) struct Report {
    /// A report that was kept as JSON, in place of a build
    #[arg(value_name = "REPORT")]
    saved: Option<PathBuf>,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    cargo: CargoOptions,
}

impl Report {
    pub(super) fn run(self) -> Result<Status> {
        let outcome = match &self.saved {
            Some(file) => Outcome::saved(file)?,
            None => Project::package(&self.cargo)?.build(None)?,
        };
        self.view.show(&outcome)
    }
}
