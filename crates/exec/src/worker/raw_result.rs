//! What a [reusable](super::Reusable) command wrote and printed, as the lasting cache keeps it.

use kernelsmith_model::{Blob, impl_binary};

use crate::aliases::Aliases;

/// A change to [`RawResult`], or to what its key covers, needs another number here.
pub(super) const FORMAT: &str = "raw result 2";

pub(super) struct RawResult {
    /// With aliases for the folders that have one.
    pub(super) printed: String,
    pub(super) working_directory: String,
    pub(super) aliases: Aliases,
    pub(super) files: Vec<Blob>,
}

impl_binary!(RawResult { printed, working_directory, aliases, files });

impl RawResult {
    /// An output may name a header by its real path, as line tables and `assert` do.
    pub(super) fn is_valid_with(&self, now: &Aliases) -> bool {
        for folder in &self.aliases.moved(now) {
            if self.files.iter().any(|file| String::from_utf8_lossy(file).contains(*folder)) {
                return false;
            }
        }
        true
    }
}
