//! Marks in generated text that say where its lines came from.
//!
//! A preprocessor writes `#line 12 "shared/a.wgsl"`, or the same after `//`. As comments the marks
//! pass through other preprocessors, so any chain of hooks keeps them.

use std::fmt::Write;
use std::str::SplitInclusive;

use kernelsmith_model::Location;
use kernelsmith_model::text::without_bom;

/// Text that says where its lines came from, for a `Build::transform` hook to
/// return. Errors and findings then point at those lines.
///
/// ```no_run
/// use kernelsmith::{Build, MappedText};
///
/// Build::new()
///     .dir("kernels")
///     .transform("*.wgsl", |source| {
///         let mut text = MappedText::new();
///         text.push_generated("const TILE = 16u;\n");
///         text.push(&source.read("prelude.inc")?, "prelude.inc", 1);
///         text.push(source.text(), source.path(), 1);
///         Ok(text.into())
///     })
///     .run();
/// ```
#[derive(Clone, Debug, Default)]
pub struct MappedText(String);

impl MappedText {
    /// An empty text.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `text` on a new line. It starts at `line` of `file`, which is relative to Cargo.toml.
    pub fn push(&mut self, text: &str, file: &str, line: u32) -> &mut Self {
        self.push_marked(text, Some(&Location::new(file, line)))
    }

    /// Adds `text` on a new line. It is in no file that the author edits.
    pub fn push_generated(&mut self, text: &str) -> &mut Self {
        self.push_marked(text, None)
    }

    fn push_marked(&mut self, text: &str, from: Option<&Location>) -> &mut Self {
        if !self.0.is_empty() && !self.0.ends_with('\n') {
            self.0.push('\n');
        }
        if let Some(Location { file, line }) = from {
            writeln!(self.0, "//#line {line} \"{}\"", file.replace('\n', " ")).ok();
        } else {
            self.0.push_str("//#line default\n");
        }
        self.0.push_str(without_bom(text));
        self
    }
}

impl From<MappedText> for String {
    fn from(text: MappedText) -> Self {
        text.0
    }
}

/// `text`, which is `file` or has marks of its own, with a mark before every line. A preprocessor
/// may then drop any of them.
pub(super) fn with_every_line_marked(text: &str, file: &str) -> String {
    let start = Some(Location::new(file, 1));
    let mut marked = MappedText::new();
    let mut is_continued = false;
    for (line, from) in UnmarkedLines::new(text, start, file, false) {
        if is_continued {
            marked.0.push_str(line);
        } else {
            marked.push_marked(line, from.as_ref());
        }
        is_continued = line.trim_end().ends_with('\\');
    }
    marked.0
}

/// Each line of a text that is no mark, with where it came from.
pub(super) struct UnmarkedLines<'t> {
    lines: SplitInclusive<'t, char>,
    /// Where the next line came from.
    next: Option<Location>,
    file: &'t str,
    takes_directives: bool,
}

impl<'t> UnmarkedLines<'t> {
    /// The first line is from `start`. A mark with no file goes on in the file of the one before, or
    /// else in `file`. A bare `#line` is a mark only if `takes_directives`.
    pub(super) fn new(
        text: &'t str,
        start: Option<Location>,
        file: &'t str,
        takes_directives: bool,
    ) -> Self {
        Self { lines: text.split_inclusive('\n'), next: start, file, takes_directives }
    }

    /// Whether `line` is a mark, which is then followed.
    fn follow_mark(&mut self, line: &str) -> bool {
        let line = line.trim_ascii();
        let code = match line.strip_prefix("//") {
            Some(comment) => comment,
            None if self.takes_directives => line,
            None => return false,
        };
        let Some(mark) = code.strip_prefix("#line ") else { return false };
        let mark = mark.trim_ascii();
        if mark == "default" {
            self.next = None;
            return true;
        }
        let current_file = self.next.as_ref().map_or(self.file, |next| &next.file);
        let Some(location) = parse_mark(mark, current_file) else { return false };
        self.next = Some(location);
        true
    }
}

impl<'t> Iterator for UnmarkedLines<'t> {
    type Item = (&'t str, Option<Location>);

    fn next(&mut self) -> Option<Self::Item> {
        let mut line = self.lines.next()?;
        while self.follow_mark(line) {
            line = self.lines.next()?;
        }
        let from = self.next.clone();
        if let Some(next) = &mut self.next {
            next.line = next.line.saturating_add(1);
        }
        Some((line, from))
    }
}

/// `12` or `12 "a.wgsl"`.
fn parse_mark(mark: &str, current: &str) -> Option<Location> {
    let (line, file) = match mark.split_once(' ') {
        Some((line, file)) => (line, file.trim_ascii().strip_prefix('"')?.strip_suffix('"')?),
        None => (mark, current),
    };
    Some(Location::new(file, line.parse().ok()?))
}
