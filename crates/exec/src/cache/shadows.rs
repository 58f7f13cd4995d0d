//! Files that could be included in place of those that were.
//!
//! A compiler says which headers it read, but not how each `#include` spelt them. Any tail of the
//! path may have been the spelling, so a file at any tail, in any folder that is searched, is a
//! namesake. When the set of namesakes changes, the job is done again.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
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
        mut files: impl Iterator<Item = &'f str>,
        mut folders: impl Iterator<Item = &'f str>,
    ) -> SortedSet<String> {
        self.find_namesakes(&mut files, &mut folders)
    }

    fn find_namesakes(
        &self,
        files: &mut dyn Iterator<Item = &str>,
        folders: &mut dyn Iterator<Item = &str>,
    ) -> SortedSet<String> {
        let mut searched = Vec::new();
        for path in folders {
            searched.push(Folder { path, listing: self.listing(path) });
        }
        let mut candidates = Vec::new();
        let mut last_parent = None;
        let mut places = Vec::new();
        for file in files {
            let (parent, name) = file.split_at(file.rfind('/').map_or(0, |slash| slash + 1));
            // Hundreds of headers are in a few folders, and one look at a folder rules out most tails.
            if last_parent != Some(parent) {
                last_parent = Some(parent);
                places = self.places(parent, &searched);
            }
            for place in &places {
                candidates.push(format!("{place}{name}"));
            }
            let lower_case = name.to_ascii_lowercase();
            for folder in &searched {
                if folder.listing.contains(&lower_case) {
                    candidates.push(format!("{}/{name}", folder.path));
                }
            }
        }
        let mut namesakes = SortedSet::from_iter(candidates);
        namesakes.retain(|path| self.workspace.resolve(path).is_file());
        namesakes
    }

    /// The folders that exist at a tail of `parent`, in one of `folders`. Like `parent`, they end in
    /// a slash.
    fn places(&self, parent: &str, folders: &[Folder<'_>]) -> Vec<String> {
        let mut places = Vec::new();
        let mut add_if_folder = |place: String| {
            if self.workspace.resolve(&place).is_dir() {
                places.push(place);
            }
        };
        let mut tail = parent;
        while let Some((head, shorter)) = tail.split_once('/') {
            if head.is_empty() {
                // An absolute name is found whatever the folders are.
                add_if_folder(tail.to_owned());
            } else {
                let head = head.to_ascii_lowercase();
                for folder in folders {
                    if folder.listing.contains(&head) {
                        add_if_folder(format!("{}/{tail}", folder.path));
                    }
                }
            }
            tail = shorter;
        }
        places
    }

    fn listing(&self, folder: &str) -> Listing {
        self.listed.get(folder.to_owned(), || list(&self.workspace.resolve(folder)))
    }
}

/// A folder that is searched for headers.
struct Folder<'a> {
    path: &'a str,
    listing: Listing,
}

fn list(folder: &Path) -> Listing {
    let mut names = HashSet::new();
    names.insert(".".to_owned());
    names.insert("..".to_owned());
    if let Ok(entries) = fs::read_dir(folder) {
        for entry in entries {
            let Ok(entry) = entry else { continue };
            names.insert(entry.file_name().to_string_lossy().to_ascii_lowercase());
        }
    }
    Arc::new(names)
}
