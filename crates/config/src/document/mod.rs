//! Reads TOML into typed values, with every mistake at its line.

mod node;
mod values;

use std::path::Path;

use kernelsmith_context::files;
use kernelsmith_model::{ErrorCode, Result, limits};

pub use node::{Document, Node, Read};
pub(crate) use values::MacroValue;

/// The text of a file that the user edits, which must be UTF-8.
pub fn read_text(path: &Path, code: ErrorCode) -> Result<String> {
    files::read_utf8(path, limits::SETTINGS_BYTES, code)
}
