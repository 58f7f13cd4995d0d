//! Maps `.file` and `.loc` directives to source lines outside the toolkit's headers.

use std::collections::HashMap;

use kernelsmith_inspect::Attribution;
use kernelsmith_inspect::preprocessed::unescape;
use kernelsmith_model::{Location, SortedMap};

use super::lex::tokens;

/// A file's number and a line in it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FileLine {
    file: u32,
    line: u32,
}

#[derive(Default)]
pub(super) struct Files(SortedMap<u32, SourceFile>);

struct SourceFile {
    path: String,
    is_toolkit: bool,
}

impl Files {
    /// Reads `.file 1 "path"` or clang's `.file 1 "folder" "name"`.
    pub(super) fn declare(&mut self, directive: &str, is_toolkit: &dyn Fn(&str) -> bool) {
        let Some((number, quoted)) = directive.split_once('"') else { return };
        let Ok(number) = number.trim_start_matches(".file").trim().parse() else { return };
        let (first, rest) = unquote(quoted);
        let path = match rest.trim_start().strip_prefix('"').map(unquote) {
            Some((name, _)) if name.starts_with('/') => name,
            Some((name, _)) => format!("{first}/{name}"),
            None => first,
        };
        self.0.insert(number, SourceFile { is_toolkit: is_toolkit(&path), path });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn location(&self, line: FileLine) -> Option<Location> {
        Some(Location::new(&self.0.get(&line.file)?.path, line.line))
    }

    /// The line that one `.loc` names, even in a toolkit header, and whether it is in one.
    pub(super) fn location_of(&self, loc: &str) -> Option<(Location, bool)> {
        let [file, line, _] = position(tokens(loc).get(1..)?)?;
        if line == 0 {
            return None;
        }
        let file = self.0.get(&file)?;
        Some((Location::new(&file.path, line), file.is_toolkit))
    }
}

/// The string up to its closing quote, and what follows.
fn unquote(text: &str) -> (String, &str) {
    let mut at = 0;
    while let Some(byte) = text.as_bytes().get(at) {
        match byte {
            b'"' => return (unescape(&text[..at]), &text[at + 1..]),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    (unescape(text), "")
}

/// File, line and column.
type Position = [u32; 3];

fn position(tokens: &[&str]) -> Option<Position> {
    let [file, line, column, ..] = tokens else { return None };
    Some([file.parse().ok()?, line.parse().ok()?, column.parse().ok()?])
}

/// Follows the `.loc` directives of one function.
pub(super) struct LocTracker<'a> {
    files: &'a Files,
    /// `inlined_at` names a position alone, and means the latest `.loc` at that position.
    latest: HashMap<Position, Option<FileLine>>,
    /// The line of the call, which is reported in place of the lines of a toolkit function.
    call_site: Option<FileLine>,
    pub(super) place: Attribution<FileLine>,
}

impl<'a> LocTracker<'a> {
    pub(super) fn new(files: &'a Files, call_site: Option<FileLine>) -> Self {
        // In a module with line information, only the libraries that the compiler links in lack it.
        let place = Attribution { line: call_site, in_toolkit: !files.is_empty() };
        Self { files, latest: HashMap::new(), call_site, place }
    }

    pub(super) fn follow(&mut self, loc: &str) {
        let tokens = tokens(loc);
        let Some(here) = tokens.get(1..).and_then(position) else { return };
        let in_toolkit = self.is_toolkit(here);
        // Line 0 marks code that was merged from several lines; the last line is near.
        let otherwise = if in_toolkit { self.call_site } else { self.place.line };
        let line = self.own_line(here).or_else(|| self.inlined_at(&tokens)).or(otherwise);
        self.latest.insert(here, line);
        self.place = Attribution { line, in_toolkit };
    }

    /// The line into which the code of the `.loc` with these tokens was inlined.
    fn inlined_at(&self, tokens: &[&str]) -> Option<FileLine> {
        let [.., "inlined_at", file, line, column] = *tokens else { return None };
        let outer = position(&[file, line, column])?;
        match self.latest.get(&outer) {
            Some(line) => *line,
            None => self.own_line(outer),
        }
    }

    fn is_toolkit(&self, [file, ..]: Position) -> bool {
        self.files.0.get(&file).is_some_and(|file| file.is_toolkit)
    }

    fn own_line(&self, position @ [file, line, _]: Position) -> Option<FileLine> {
        (line > 0 && !self.is_toolkit(position)).then_some(FileLine { file, line })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_string_ends_at_the_first_quote_that_is_not_escaped() {
        let (string, rest) = super::unquote(r#"caf\303\251 \"x\"\\" "k.cu""#);
        assert_eq!((&*string, rest), (r#"café "x"\"#, r#" "k.cu""#));
    }
}
