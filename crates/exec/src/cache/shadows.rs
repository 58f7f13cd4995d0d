//! Files that could be included in place of those that were.
//!
//! A compiler says which headers it read, but not how each `#include` spelt them. Any tail of the
//! path may have been the spelling, so a file at any tail, in any folder that is searched, is a
//! namesake. When the set of namesakes changes, the job is done again.

use std::collections::HashSet;
use std::fs;
use std::sync::Arc;

use kernelsmith_context::Workspace;
use kernelsmith_context::sync::Memo;
use kernelsmith_model::SortedSet;

/// The names in a folder, in lower case for the sake of file systems that ignore case.
type Listing = Arc<HashSet<String>>;

/// Lists each folder once.
pub struct Listings<'a> {
    workspace: &'a Workspace,
    listed: Memo<String, Listing>,
}

impl<'a> Listings<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, listed: Memo::default() }
    }

    /// The files that exist at a tail of one of `files`, in one of `folders`.
    pub fn namesakes<'f>(
        &self,
        files: impl Iterator<Item = &'f str>,
        folders: impl Iterator<Item = &'f str>,
    ) -> SortedSet<String> {
        let folders: Vec<_> = folders.map(|folder| (folder, self.listing(folder))).collect();
        let files: Vec<_> =
            files.map(|file| file.split_at(file.rfind('/').map_or(0, |at| at + 1))).collect();
        let mut candidates = Vec::new();
        // Hundreds of headers are in a few folders, and one look at a folder rules out most tails.
        for siblings in files.chunk_by(|a, b| a.0 == b.0) {
            for place in self.places(siblings[0].0, &folders) {
                candidates.extend(siblings.iter().map(|(_, name)| format!("{place}{name}")));
            }
        }
        for (_, name) in files {
            let entry = name.to_ascii_lowercase();
            for (folder, listing) in &folders {
                if listing.contains(&entry) {
                    candidates.push(format!("{folder}/{name}"));
                }
            }
        }
        let mut namesakes = SortedSet::from_iter(candidates);
        namesakes.retain(|path| self.workspace.resolve(path).is_file());
        namesakes
    }

    /// The folders that exist at a tail of `parent`, in one of `folders`. Like `parent`, they end in
    /// a slash.
    fn places(&self, parent: &str, folders: &[(&str, Listing)]) -> Vec<String> {
        let mut places = Vec::new();
        for tail in tails(parent) {
            match tail.split_once('/') {
                None => {}
                // An absolute name is found whatever the folders are.
                Some(("", _)) => places.push(tail.to_owned()),
                Some((head, _)) => {
                    let head = head.to_ascii_lowercase();
                    let having = folders.iter().filter(|(_, listing)| listing.contains(&head));
                    places.extend(having.map(|(folder, _)| format!("{folder}/{tail}")));
                }
            }
        }
        places.retain(|place| self.workspace.resolve(place).is_dir());
        places
    }

    fn listing(&self, folder: &str) -> Listing {
        self.listed.get(folder.to_owned(), || {
            let entries =
                fs::read_dir(self.workspace.resolve(folder)).into_iter().flatten().flatten();
            let names =
                entries.map(|entry| entry.file_name().to_string_lossy().to_ascii_lowercase());
            Arc::new(names.chain([".", ".."].map(String::from)).collect())
        })
    }
}

/// `a/b/c.h`, `b/c.h` and `c.h`.
pub(super) fn tails(file: &str) -> impl Iterator<Item = &str> {
    let below = file.match_indices('/').map(|(slash, _)| &file[slash + 1..]);
    std::iter::once(file).chain(below)
}
