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
    pub(crate) fn of(roots: Vec<u32>) -> Self {
        let mut all = SortedSet::new();
        let mut unvisited = roots;
        while let Some(id) = unvisited.pop() {
            let Ok(threads) = fs::read_dir(folder_of(id).join("task")) else { continue };
            if !all.insert(id) {
                continue;
            }
            for thread in threads {
                let Ok(thread) = thread else { continue };
                let children = fs::read_to_string(thread.path().join("children"));
                for child in children.unwrap_or_default().split_whitespace() {
                    if let Ok(child) = child.parse() {
                        unvisited.push(child);
                    }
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
        let runs_there =
            |id| real.is_some() && fs::read_link(folder_of(id).join("cwd")).ok() == real;
        let names_file_there = |id| {
            let command_line = fs::read(folder_of(id).join("cmdline")).unwrap_or_default();
            text::lossy(command_line).contains(prefix.as_str())
        };
        let Ok(entries) = fs::read_dir("/proc") else { return Self::default() };
        let mut roots = Vec::new();
        for entry in entries {
            if let Ok(entry) = entry
                && let Ok(id) = entry.file_name().to_string_lossy().parse()
                && id != client
                && (runs_there(id) || names_file_there(id))
            {
                roots.push(id);
            }
        }
        Self::of(roots)
    }

    /// The same processes and their present descendants, less those that have ended.
    pub(crate) fn refreshed(&self) -> Self {
        Self::of(self.0.as_slice().to_vec())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn bytes(&self) -> u64 {
        let mut kibibytes = 0;
        for id in &self.0 {
            kibibytes += kibibytes_of(*id).unwrap_or(0);
        }
        kibibytes << 10
    }

    pub(crate) fn kill(&self) {
        let mut shell = Command::new("/bin/sh");
        shell.arg("-c").arg("kill -s KILL \"$@\"").arg("kill");
        for id in &self.0 {
            shell.arg(id.to_string());
        }
        shell.stderr(Stdio::null()).status().ok();
    }
}

/// Mapped files are not counted: the system can drop them, and compilers share them.
fn kibibytes_of(process: u32) -> Option<u64> {
    let status = fs::read_to_string(folder_of(process).join("status")).ok()?;
    let resident = field(&status, "RssAnon:").or_else(|| field(&status, "VmRSS:"))?;
    Some(resident + field(&status, "VmSwap:").unwrap_or(0))
}

fn folder_of(process: u32) -> PathBuf {
    format!("/proc/{process}").into()
}
