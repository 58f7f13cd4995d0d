//! The hooks of `Build::transform`: what one is given, and how it fails.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use kernelsmith_context::{Context, files};
use kernelsmith_model::{Backend, Location, SortedMap, limits};

use super::line_marks;
use super::unit::Unit;

/// A source on its way to the compiler, as a `Build::transform` hook sees it.
#[derive(Clone, Copy)]
pub struct SourceText<'a> {
    pub(super) context: &'a Context,
    pub(super) unit: &'a Unit,
    pub(super) text: &'a str,
}

impl<'a> SourceText<'a> {
    /// The file's contents, or the text that the previous hook returned.
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// As [`text`](Self::text), with a `//#line` comment before every line. If a preprocessor passes
    /// comments through, errors and findings in its output then point at the author's lines.
    pub fn marked_text(&self) -> String {
        line_marks::with_every_line_marked(self.text, self.path())
    }

    /// The file, relative to Cargo.toml, or the name of an in-memory source.
    pub fn path(&self) -> &'a str {
        &self.unit.origin
    }

    /// The backend that will compile the source.
    pub fn backend(&self) -> Backend {
        self.unit.backend
    }

    /// The module's defines, with those of its variant.
    pub fn defines(&self) -> &'a SortedMap<String, String> {
        &self.unit.options.defines
    }

    /// Reads another file, relative to Cargo.toml, and emits `rerun-if-changed` for it.
    ///
    /// # Errors
    ///
    /// If the file cannot be read as UTF-8. The error names the file.
    pub fn read(&self, file: impl AsRef<Path>) -> io::Result<String> {
        self.read_path(file.as_ref())
    }

    /// As [`read`](Self::read), with the comments of [`marked_text`](Self::marked_text).
    ///
    /// # Errors
    ///
    /// If the file cannot be read as UTF-8. The error names the file.
    pub fn read_marked(&self, file: impl AsRef<Path>) -> io::Result<String> {
        let name = self.context.workspace.portable(file.as_ref());
        Ok(line_marks::with_every_line_marked(&self.read_path(file.as_ref())?, &name))
    }

    fn read_path(&self, file: &Path) -> io::Result<String> {
        let path = self.context.workspace.root.join(file);
        self.context.watch(&path);
        let problem = match files::read(&path, limits::SOURCE_BYTES) {
            Ok(bytes) => match String::from_utf8(bytes) {
                Ok(text) => return Ok(text),
                Err(_) => format!("{} is not UTF-8", path.display()),
            },
            Err(error) => error.title().to_owned(),
        };
        Err(io::Error::other(problem))
    }
}

/// A preprocessor's own error, for a `Build::transform` hook to return. It is
/// shown at its line like a compiler's.
#[derive(Clone, Debug)]
pub struct TransformError {
    pub(super) location: Location,
    pub(super) message: String,
}

impl TransformError {
    /// `file` is relative to Cargo.toml, and `line` is counted from 1.
    pub fn at(file: impl Into<String>, line: u32, message: impl fmt::Display) -> Self {
        Self { location: Location::new(file, line), message: message.to_string() }
    }
}

impl fmt::Display for TransformError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.location, self.message)
    }
}

impl std::error::Error for TransformError {}

impl fmt::Debug for SourceText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SourceText").field("path", &self.path()).finish_non_exhaustive()
    }
}

pub(super) type Hook =
    dyn Fn(SourceText<'_>) -> Result<String, Box<dyn std::error::Error>> + Send + Sync;

#[derive(Clone)]
pub struct Transform {
    pub glob: String,
    pub hook: Arc<Hook>,
}

impl fmt::Debug for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transform").field("glob", &self.glob).finish_non_exhaustive()
    }
}
