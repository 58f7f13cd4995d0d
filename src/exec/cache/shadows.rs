//! Files that could be included in place of those that were.
//!
//! A compiler says which headers it read, but not how each `#include` spelt them. Any tail of the
//! path may have been the spelling, so a file at any tail, in any folder that is searched, is a
//! namesake. When the set of namesakes changes, the job is done again.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::sync::{Arc, Mutex};

use crate::config::Workspace;
use crate::sync::{self, lock};

/// The names in each folder, in lower case for the sake of file systems that ignore case.
pub(crate) struct Listings<'a> {
    workspace: &'a Workspace,
    listed: Mutex<HashMap<String, Arc<HashSet<String>>>>,
}

impl<'a> Listings<'a> {
    pub(crate) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, listed: Mutex::default() }
    }

    /// The files that exist at a tail of one of `files`, in one of `folders`.
    pub(crate) fn namesakes<'f>(
        &self,
        files: impl Iterator<Item = &'f str>,
        folders: impl Iterator<Item = &'f str>,
    ) -> BTreeSet<String> {
        let mut tails_by_head = HashMap::<_, Vec<_>>::new();
        for file in files {
            for tail in tails(file) {
                let head = tail.split('/').next().unwrap_or(tail);
                tails_by_head.entry(head.to_ascii_lowercase()).or_default().push(tail);
            }
        }
        // An absolute name is found whatever the folders are.
        let absolute = tails_by_head.remove("").into_iter().flatten().map(str::to_owned);
        let mut candidates: Vec<_> = absolute.collect();
        for folder in folders {
            let listing = self.listing(folder);
            let tails = tails_by_head.iter().filter(|(head, _)| listing.contains(*head));
            candidates
                .extend(tails.flat_map(|(_, tails)| tails).map(|it| format!("{folder}/{it}")));
        }
        let exist =
            sync::map_in_shares(&candidates, 128, |path| self.workspace.resolve(path).is_file());
        candidates
            .into_iter()
            .zip(exist)
            .filter_map(|(path, exists)| exists.then_some(path))
            .collect()
    }

    fn listing(&self, folder: &str) -> Arc<HashSet<String>> {
        let mut listed = lock(&self.listed);
        let list = || {
            let entries =
                fs::read_dir(self.workspace.resolve(folder)).into_iter().flatten().flatten();
            let names =
                entries.map(|entry| entry.file_name().to_string_lossy().to_ascii_lowercase());
            Arc::new(names.chain([".", ".."].map(String::from)).collect())
        };
        Arc::clone(listed.entry(folder.to_owned()).or_insert_with(list))
    }
}

/// `a/b/c.h`, `b/c.h` and `c.h`.
pub(super) fn tails(file: &str) -> impl Iterator<Item = &str> {
    let below = file.match_indices('/').map(|(slash, _)| &file[slash + 1..]);
    std::iter::once(file).chain(below)
}
