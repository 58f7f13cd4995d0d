//! Parses dependency files: the Makefile rules in which compilers list the files that they read.

use std::path::{Path, PathBuf};

use kernelsmith_exec::Worker;
use kernelsmith_model::Result;

/// The files listed in the dependency file at `path`, which a command has just written.
pub fn read(path: &Path, worker: &Worker<'_>) -> Result<Vec<PathBuf>> {
    let text = worker.text_product(path)?;
    prerequisites(&text).ok_or_else(|| worker.bad_output("its dependency file has no rule"))
}

/// What the first rule depends on.
pub fn prerequisites(text: &str) -> Option<Vec<PathBuf>> {
    // A colon with no space after it is part of a Windows path.
    let (_, list) = text.split_once(": ")?;
    let list = list.replace('\r', "");
    let mut files = Vec::new();
    let mut name = String::new();
    let mut rest = list.chars();
    loop {
        let character = rest.next().unwrap_or('\n');
        match (character, rest.clone().next()) {
            ('\\', Some(escaped @ (' ' | '#'))) | ('$', Some(escaped @ '$')) => {
                name.push(escaped);
                rest.next();
            }
            ('\\', Some('\n')) => {
                rest.next();
            }
            (' ' | '\t' | '\n', _) => {
                if !name.is_empty() {
                    files.push(PathBuf::from(std::mem::take(&mut name)));
                }
                if character == '\n' {
                    return Some(files);
                }
            }
            _ => name.push(character),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_continued_lines_are_undone_and_windows_paths_are_kept() {
        let text = "C:\\out\\k.o: my\\ é/k.cl \\\r\n  C:\\sdk\\a.h \\#b$$.h\r\n\r\nother.h:\n";
        let expected = ["my é/k.cl", "C:\\sdk\\a.h", "#b$.h"].map(PathBuf::from);
        assert_eq!(prerequisites(text).unwrap(), expected);
        assert_eq!(prerequisites("no rule"), None);
    }
}
