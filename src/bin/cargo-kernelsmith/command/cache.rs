//! `cache`: shows the cache's size, or clears it.

use anyhow::Result;
use clap::Args;
use kernelsmith::tool::{self, CacheUsage};

use crate::{Status, project, terminal};

#[derive(Args)]
pub(crate) struct Cache {
    /// Remove the cache's entries. Other files in its folder stay
    #[arg(long)]
    clear: bool,
}

impl Cache {
    pub(super) fn run(self) -> Result<Status> {
        project::with_settings(|build| {
            if let Some(before) = tool::cache_usage(build)?.filter(|_| self.clear) {
                tool::clear_cache(build)?;
                terminal::status("Removed", contents(&before));
            }
            terminal::print(describe(tool::cache_usage(build)?))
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

fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => {
            let tenths = (u128::from(bytes) * 10) >> shift;
            format!("{}.{} {unit}", tenths / 10, tenths % 10)
        }
        None => format!("{bytes} B"),
    }
}
