//! Tells the JSON files that commands take apart.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// What a path on the command line is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Input {
    Report,
    /// A `compile_commands.json`.
    Database,
    /// A source, a binary or a folder.
    Code,
}

impl Input {
    /// A report is an object, and a database a list. A file that is named as one and is neither goes to
    /// the reader that can say what is wrong with it.
    pub(crate) fn of(path: &Path) -> Self {
        let mut head = Vec::new();
        if path.is_file()
            && let Ok(file) = File::open(path)
        {
            file.take(256).read_to_end(&mut head).ok();
        }
        let head = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&head).trim_ascii_start();
        let is_json = path.extension().is_some_and(|extension| extension == "json");
        let is_named_database = path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"compile_commands"));
        match head.first() {
            Some(b'[') if is_json => Self::Database,
            _ if is_json && is_named_database => Self::Database,
            Some(b'{') => Self::Report,
            _ if is_json && !path.is_dir() => Self::Report,
            _ => Self::Code,
        }
    }
}
