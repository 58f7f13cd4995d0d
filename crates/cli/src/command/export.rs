//! `export`: writes the compiled kernels of one package, for shipping.

use anyhow::Result;
use clap::Args;
use kernelsmith::Level;
use kernelsmith_model::protocol::Task;

use crate::format::text;
use crate::project::{CargoOptions, Project};
use crate::{Status, terminal};

#[derive(Args)]
pub(crate) struct Export {
    #[command(flatten)]
    cargo: CargoOptions,
}

impl Export {
    pub(super) fn run(self) -> Result<Status> {
        let report = Project::package(&self.cargo)?.build(Some(Task::Export))?.merge();
        for notice in &report.notices {
            match notice.strip_prefix("exported ") {
                Some(what) => terminal::status("Exported", what),
                None => terminal::warning(notice),
            }
        }
        for finding in &report.findings {
            if finding.level == Level::Deny {
                terminal::print(text::finding(finding))?;
            }
        }
        let status = Status::of(&report);
        if status == Status::Findings {
            terminal::error("a build that the policy refuses is not exported");
        }
        Ok(status)
    }
}
