//! What a compiler says that it read, and where it looked.

use std::path::PathBuf;

/// Paths are as the compiler gave them: absolute, or relative to the crate's root.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    /// Every file that was read, under each name that it was asked for by. The source itself may be
    /// left out.
    pub files: Vec<PathBuf>,
    /// The folders that were searched for headers, whether or not they exist. `None` if the
    /// compiler does not say, and then the job never has a direct cache hit.
    pub search_path: Option<Vec<PathBuf>>,
    /// Headers that were looked for and not found, which was no error.
    pub missing: Vec<String>,
    /// `files` has those of the assembler's `.incbin` and `.include` too.
    pub covers_assembler: bool,
    /// The bytes contain the checkout's path, as debug information does, so other checkouts cannot
    /// reuse them.
    pub names_checkout: bool,
}

impl Reads {
    /// For a compiler that searches no folders but those of `include` and `-I`.
    pub fn of_files(files: Vec<PathBuf>) -> Self {
        Self { files, search_path: Some(Vec::new()), ..Self::default() }
    }

    /// Adds what another command of the same job read.
    pub fn add(&mut self, mut other: Self) {
        self.files.append(&mut other.files);
        self.missing.append(&mut other.missing);
        match (&mut self.search_path, &mut other.search_path) {
            (Some(ours), Some(theirs)) => ours.append(theirs),
            _ => self.search_path = None,
        }
        self.names_checkout |= other.names_checkout;
    }
}
