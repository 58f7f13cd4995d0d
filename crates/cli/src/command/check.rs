//! `check`: compiles and lints files outside a Cargo project.

use anyhow::Result;
use clap::Args;

use crate::Status;
use crate::format::View;
use crate::project::{FileOptions, Project};

#[derive(Args)]
#[command(mut_arg("files", |files| files.required(true)))]
pub(crate) struct Check {
    #[command(flatten)]
    files: FileOptions,
    #[command(flatten)]
    view: View,
}

impl Check {
    pub(super) fn run(self) -> Result<Status> {
        let project = Project::files(&self.files)?;
        self.view.show(project.build(None)?)
    }
}
