//! Locations in source files.

use std::fmt;

use crate::impl_stored;

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// The path, relative to the crate's root where possible. A generated file's path starts with
    /// `$OUT_DIR/`.
    pub file: String,
    /// The line number, counted from 1.
    pub line: u32,
}

impl_stored!(Location { file, line });

impl Location {
    #[doc(hidden)]
    pub fn new(file: impl Into<String>, line: u32) -> Self {
        Self { file: file.into(), line }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
