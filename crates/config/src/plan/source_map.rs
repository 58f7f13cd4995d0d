//! Where the lines of a generated source came from.

use kernelsmith_context::{Workspace, files};
use kernelsmith_model::diagnostic::Diagnostic;
use kernelsmith_model::{Error, Location, limits, text};

use super::line_marks::UnmarkedLines;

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
    jumps: Vec<Jump>,
}

/// A generated line at which the numbering jumps.
#[derive(Clone, Debug)]
struct Jump {
    line: u32,
    from: Option<Location>,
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
        let lines = UnmarkedLines::new(text, None, origin, takes_directives);
        for (number, (line, from)) in (1..).zip(lines) {
            plain.push_str(line);
            let follows = match (&last, &from) {
                (Some(last), Some(from)) => {
                    last.line.checked_add(1) == Some(from.line) && last.file == from.file
                }
                (last, from) => last.is_none() && from.is_none(),
            };
            if !follows {
                let tidy = from
                    .as_ref()
                    .map(|at| Location::new(workspace.tidy(at.file.as_str()), at.line));
                map.jumps.push(Jump { line: number, from: tidy });
            }
            last = from;
        }
        (plain, map)
    }

    fn locate(&self, file: &str, line: u32) -> Option<Location> {
        if file != self.generated {
            return None;
        }
        let jumps_so_far = self.jumps.partition_point(|jump| jump.line <= line);
        let jump = &self.jumps[jumps_so_far.checked_sub(1)?];
        let from = jump.from.as_ref()?;
        Some(Location::new(from.file.as_str(), from.line.saturating_add(line - jump.line)))
    }

    pub fn relocate<'l>(&self, locations: impl Iterator<Item = &'l mut Location>) {
        if self.jumps.is_empty() {
            return;
        }
        for location in locations {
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
            self.relocate_diagnostic(&mut diagnostic, workspace);
            diagnostic
        })
    }

    fn relocate_diagnostic(&self, diagnostic: &mut Diagnostic, workspace: &Workspace) {
        let absolute = workspace.resolve(&self.generated);
        let relocate = |text: &mut String| {
            *text = self.relocate_text(text, &absolute.to_string_lossy());
            *text = self.relocate_text(text, &self.generated);
        };
        if let Some(output) = &mut diagnostic.output {
            relocate(output);
        }
        for note in &mut diagnostic.notes {
            relocate(note);
        }

        let Some(location) = &mut diagnostic.location else { return };
        let Some(authored) = self.locate(&location.file, location.line) else { return };
        if let Some(excerpt) = &mut diagnostic.excerpt
            && let Some(line) = text_at(&authored, workspace)
        {
            *excerpt = excerpt.moved_to(&line);
        }
        *location = authored;
    }

    /// Rewrites each `path:12` and `path(12)`, where `path` is a spelling of the generated file.
    fn relocate_text(&self, text: &str, path: &str) -> String {
        let mut pieces = text.split(path);
        let mut moved = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            if let Some(rewritten) = self.relocate_mention(piece) {
                moved.push_str(&rewritten);
            } else {
                moved.push_str(path);
                moved.push_str(piece);
            }
        }
        moved
    }

    /// `text` follows the generated file's name. If it starts with a line's number, this gives it
    /// with the author's file and line in front instead.
    fn relocate_mention(&self, text: &str) -> Option<String> {
        let (separator @ (":" | "("), rest) = text.split_at_checked(1)? else { return None };
        let digits = rest.as_bytes().iter().position(|byte| !byte.is_ascii_digit());
        let (number, after) = rest.split_at(digits.unwrap_or(rest.len()));
        let Location { file, line } = self.locate(&self.generated, number.parse().ok()?)?;
        Some(format!("{file}{separator}{line}{after}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::line_marks::with_every_line_marked;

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
