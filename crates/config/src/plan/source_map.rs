//! Where the lines of a generated source came from.
//!
//! A preprocessor says so with marks in its text: `#line 12 "shared/a.wgsl"`, or the same after `//`.
//! As comments they pass through other preprocessors, so any chain of hooks keeps them.

use std::fmt::Write;

use kernelsmith_context::{Workspace, files};
use kernelsmith_model::diagnostic::Diagnostic;
use kernelsmith_model::text::{self, without_bom};
use kernelsmith_model::{Error, Location, limits};

/// Text that says where its lines came from, for a [`transform`](kernelsmith_ROOT::Build::transform) hook to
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
        match from {
            Some(Location { file, line }) => {
                writeln!(self.0, "//#line {line} \"{}\"", file.replace('\n', " "))
            }
            None => writeln!(self.0, "//#line default"),
        }
        .ok();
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
    for (line, from) in lines(text, start, file, false) {
        if is_continued {
            marked.0.push_str(line);
        } else {
            marked.push_marked(line, from.as_ref());
        }
        is_continued = line.trim_end().ends_with('\\');
    }
    marked.0
}

/// Each line of `text` that is no mark, with where it came from. A mark with no file goes on in the
/// file of the one before, or else in `file`.
fn lines<'t>(
    text: &'t str,
    mut next: Option<Location>,
    file: &'t str,
    takes_directives: bool,
) -> impl Iterator<Item = (&'t str, Option<Location>)> {
    text.split_inclusive('\n').filter_map(move |line| {
        let trimmed = line.trim_ascii();
        let code = trimmed.strip_prefix("//").or(takes_directives.then_some(trimmed));
        let mark = code.and_then(|code| code.strip_prefix("#line "));
        let current = next.as_ref().map_or(file, |it| &it.file);
        match mark.map(str::trim_ascii) {
            Some("default") => next = None,
            Some(mark) if parse_mark(mark, current).is_some() => next = parse_mark(mark, current),
            _ => {
                let from = next.clone();
                if let Some(Location { line, .. }) = &mut next {
                    *line = line.saturating_add(1);
                }
                return Some((line, from));
            }
        }
        None
    })
}

/// `12` or `12 "a.wgsl"`.
fn parse_mark(mark: &str, current: &str) -> Option<Location> {
    let (line, file) = match mark.split_once(' ') {
        Some((line, file)) => (line, file.trim_ascii().strip_prefix('"')?.strip_suffix('"')?),
        None => (mark, current),
    };
    Some(Location::new(file, line.parse().ok()?))
}

/// The text of a line, if its file can be read.
pub(super) fn text_at(Location { file, line }: &Location, workspace: &Workspace) -> Option<String> {
    let text = text::lossy(files::read(&workspace.resolve(file), limits::SOURCE_BYTES).ok()?);
    text.lines().nth(line.checked_sub(1)? as usize).map(str::to_owned)
}

/// The default maps nothing.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    /// The name by which messages know the generated text.
    pub generated: String,
    /// Each generated line at which the numbering jumps, with where that line came from.
    jumps: Vec<(u32, Option<Location>)>,
}

impl SourceMap {
    /// Takes the marks out of `text`, which was made from the file `origin`. A bare `#line` is left
    /// for the compiler unless `takes_directives`.
    pub fn extract(
        text: &str,
        origin: &str,
        takes_directives: bool,
        workspace: &Workspace,
    ) -> (String, Self) {
        if !text.contains("#line ") {
            return (text.to_owned(), Self::default());
        }
        let mut plain = String::with_capacity(text.len());
        let mut map = Self::default();
        let mut last: Option<Location> = None;
        for (number, (line, from)) in (1..).zip(lines(text, None, origin, takes_directives)) {
            plain.push_str(line);
            let follows = match (&last, &from) {
                (Some(last), Some(from)) => {
                    last.line.checked_add(1) == Some(from.line) && last.file == from.file
                }
                (last, from) => last.is_none() && from.is_none(),
            };
            if !follows {
                let tidy = from.as_ref().map(|it| Location::new(workspace.tidy(&it.file), it.line));
                map.jumps.push((number, tidy));
            }
            last = from;
        }
        (plain, map)
    }

    fn locate(&self, file: &str, line: u32) -> Option<Location> {
        let jumps = self.jumps.partition_point(|(start, _)| *start <= line);
        let (start, from) = &self.jumps[jumps.checked_sub(1).filter(|_| file == self.generated)?];
        from.as_ref().map(|it| Location::new(&it.file, it.line.saturating_add(line - start)))
    }

    pub fn relocate<'l>(&self, locations: impl Iterator<Item = &'l mut Location>) {
        for location in locations.take_while(|_| !self.jumps.is_empty()) {
            if let Some(authored) = self.locate(&location.file, location.line) {
                *location = authored;
            }
        }
    }

    /// Moves the error's location, and those in its notes and in what the compiler printed.
    pub fn relocate_error(&self, error: Error, workspace: &Workspace) -> Error {
        if self.jumps.is_empty() {
            return error;
        }
        error.map_diagnostics(|mut diagnostic| {
            for text in diagnostic.output.iter_mut().chain(&mut diagnostic.notes) {
                let local =
                    self.relocate_text(text, &workspace.resolve(&self.generated).to_string_lossy());
                *text = self.relocate_text(&local, &self.generated);
            }
            let Diagnostic { location, excerpt, .. } = &mut diagnostic;
            if let Some(authored) = location.as_ref().and_then(|it| self.locate(&it.file, it.line))
            {
                if let Some(line) = text_at(&authored, workspace) {
                    *excerpt = excerpt.as_ref().map(|it| it.moved_to(&line));
                }
                *location = Some(authored);
            }
            diagnostic
        })
    }

    /// Rewrites each `path:12` and `path(12)`, where `path` is a spelling of the generated file.
    fn relocate_text(&self, text: &str, path: &str) -> String {
        let mut pieces = text.split(path);
        let mut moved = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let rewritten = piece.strip_prefix([':', '(']).and_then(|rest| {
                let after = rest.trim_start_matches(|it: char| it.is_ascii_digit());
                let line = rest[..rest.len() - after.len()].parse().ok()?;
                let Location { file, line } = self.locate(&self.generated, line)?;
                Some(format!("{file}{}{line}{after}", &piece[..1]))
            });
            moved.push_str(&rewritten.unwrap_or_else(|| format!("{path}{piece}")));
        }
        moved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text without its marks, and where each of its lines is from.
    fn extracted(text: &str, takes_directives: bool) -> (String, String) {
        let workspace = Workspace::new("/app".into(), "/out".into());
        let (plain, map) = SourceMap::extract(text, "k.wgsl", takes_directives, &workspace);
        let places = (1..).zip(plain.lines()).map(|(line, _)| map.locate("", line));
        let places: Vec<_> =
            places.map(|it| it.map_or("-".to_owned(), |it| it.to_string())).collect();
        (plain, places.join(" "))
    }

    #[test]
    fn marks_give_the_lines_after_them_their_places() {
        let text = "a\n#line 5\nb\r\nc\n  //#line 9 \"/app/x/../s.wgsl\"\r\nd\n#line 2\ne\n#line default\nf\n#line x\n#line 1 2";
        let (plain, places) = extracted(text, true);
        assert_eq!(plain, "a\nb\r\nc\nd\ne\nf\n#line x\n#line 1 2");
        assert_eq!(places, "- k.wgsl:5 k.wgsl:6 s.wgsl:9 s.wgsl:2 - - -");
        assert_eq!(extracted("#line 5\nb\n", false), ("#line 5\nb\n".to_owned(), "- -".to_owned()));
    }

    #[test]
    fn marking_every_line_keeps_earlier_marks_and_continued_lines() {
        let marked = with_every_line_marked("a \\\nb\n//#line 7 \"s\"\nc\nd", "k.wgsl");
        assert!(marked.contains("a \\\nb\n"));
        let without_c = marked.replace("c\n", "");
        assert_eq!(
            extracted(&without_c, false),
            ("a \\\nb\nd".to_owned(), "k.wgsl:1 k.wgsl:2 s:8".to_owned())
        );
    }
}
