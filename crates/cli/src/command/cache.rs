//! `cache`: shows the cache's size, or clears it.

use anyhow::Result;
use clap::Args;
use kernelsmith::for_cli::{self, CacheUsage};

use crate::terminal::{self, size};
use crate::{Status, project};

#[derive(Args)]
pub(crate) struct Cache {
    /// Remove the cache's entries and the fetched headers. Other files in its folder stay
    #[arg(long)]
    clear: bool,
}

impl Cache {
    pub(super) fn run(self) -> Result<Status> {
        project::with_settings(|build| {
            if self.clear
                && let Some(before) = for_cli::cache_usage(build)?
            {
                for_cli::clear_cache(build)?;
                terminal::status("Removed", contents(&before));
            }
            terminal::print(describe(for_cli::cache_usage(build)?))
        })?;
        Ok(Status::Passed)
    }
}

pub(super) fn describe(usage: Option<CacheUsage>) -> String {
    let Some(usage) = usage else { return "the cache is off".to_owned() };
    let folder = terminal::printable(usage.folder.display());
    format!("{folder}: {} of at most {}", contents(&usage), size(usage.max_bytes))
}

fn contents(usage: &CacheUsage) -> String {
    let noun = if usage.entries == 1 { "entry" } else { "entries" };
    format!("{} {noun}, {}", usage.entries, size(usage.bytes))
}
