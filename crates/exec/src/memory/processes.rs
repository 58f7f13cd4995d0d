//! The processes of a running command, and the memory that they hold. This is only known on Linux.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use kernelsmith_model::{SortedSet, text};

use super::system::field;

/// Some processes, with their descendants.
#[derive(Default)]
pub(crate) struct ProcessTree(SortedSet<u32>);

impl ProcessTree {
    pub(crate) fn of(roots: impl IntoIterator<Item = u32>) -> Self {
        let mut all = SortedSet::new();
        let mut unvisited = Vec::from_iter(roots);
        while let Some(id) = unvisited.pop() {
            let Ok(threads) = fs::read_dir(folder_of(id).join("task")) else { continue };
            if all.insert(id) {
                let lists = threads.flatten().map(|thread| thread.path().join("children"));
                for list in lists.filter_map(|list| fs::read_to_string(list).ok()) {
                    unvisited.extend(list.split_whitespace().flat_map(str::parse::<u32>));
                }
            }
        }
        Self(all)
    }

    /// The processes but `client` that run in `folder` or name a file in it. A compiler that a
    /// server runs for us is not our descendant, and is found by this.
    pub(crate) fn working_in(folder: &Path, client: u32) -> Self {
        let real = folder.canonicalize().ok();
        let prefix = format!("{}/", folder.display());
        let works_there = |id: &u32| {
            let names_it = |line| text::lossy(line).contains(&prefix);
            real.is_some() && fs::read_link(folder_of(*id).join("cwd")).ok() == real
                || fs::read(folder_of(*id).join("cmdline")).is_ok_and(names_it)
        };
        let all = fs::read_dir("/proc").into_iter().flatten().flatten();
        let ids = all.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        Self::of(ids.filter(|id| *id != client).filter(works_there))
    }

    /// The same processes and their present descendants, less those that have ended.
    pub(crate) fn refreshed(&self) -> Self {
        Self::of(self.0.iter().copied())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Mapped files are not counted: the system can drop them, and compilers share them.
    pub(crate) fn bytes(&self) -> u64 {
        let kibibytes = |id: &u32| {
            let status = fs::read_to_string(folder_of(*id).join("status")).ok()?;
            let resident = field(&status, "RssAnon:").or_else(|| field(&status, "VmRSS:"))?;
            Some(resident + field(&status, "VmSwap:").unwrap_or(0))
        };
        self.0.iter().filter_map(kibibytes).sum::<u64>() << 10
    }

    pub(crate) fn kill(&self) {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "kill -s KILL \"$@\"", "kill"]).args(self.0.iter().map(u32::to_string));
        shell.stderr(Stdio::null()).status().ok();
    }
}

fn folder_of(process: u32) -> PathBuf {
    format!("/proc/{process}").into()
}
