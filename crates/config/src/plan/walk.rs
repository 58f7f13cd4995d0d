//! Walks the folders that sources may lie in.

use std::path::Path;

use kernelsmith_context::Workspace;
use walkdir::{DirEntry, WalkDir};

use crate::glob::first_wildcard;

/// A folder and all that is [walked](is_walked) below it, in the order of their names.
pub(super) struct Walk(walkdir::IntoIter);

impl Walk {
    pub(super) fn new(folder: &Path) -> Self {
        Self(WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter())
    }

    /// The folder that holds all that the portable `glob` can match.
    pub(super) fn near(workspace: &Workspace, glob: &str) -> Self {
        Self::new(&workspace.resolve(fixed_part(glob)))
    }

    /// The portable path of the next file. What cannot be read is passed over.
    pub(super) fn next_file(&mut self, workspace: &Workspace) -> Option<String> {
        loop {
            if let Ok(entry) = self.next()?
                && !entry.file_type().is_dir()
            {
                return Some(workspace.portable(entry.path()));
            }
        }
    }
}

impl Iterator for Walk {
    type Item = walkdir::Result<DirEntry>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.0.next()? {
                Ok(entry) if entry.depth() > 0 && !is_walked(&entry) => {
                    if entry.file_type().is_dir() {
                        self.0.skip_current_dir();
                    }
                }
                other => return Some(other),
            }
        }
    }
}

/// Hidden files include editors' locks, and CACHEDIR.TAG marks Cargo's target folder.
pub(super) fn is_walked(entry: &DirEntry) -> bool {
    let is_cache = entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists();
    !is_cache && !is_hidden(entry.path())
}

pub(super) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// The folder before the first part of `glob` that has a wildcard, or else before its last part.
pub(super) fn fixed_part(glob: &str) -> &str {
    let fixed = &glob[..first_wildcard(glob).unwrap_or(glob.len())];
    fixed.rfind('/').map_or(".", |slash| &fixed[..=slash])
}
