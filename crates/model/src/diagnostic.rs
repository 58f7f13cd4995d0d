//! A message for the user: what is wrong, where, and what to try.

use std::fmt;
use std::ops::Range;

use annotate_snippets::renderer::DecorStyle;
use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::secrets::mask_passwords;
use crate::{ErrorCode, Location, Related};

/// The columns left in a wide terminal after the prefix that Cargo puts before each line.
const WIDTH: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Warning,
    Error,
}

/// The text of a line, and the bytes of it to point at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub(crate) text: String,
    pub(crate) span: Range<usize>,
}

impl Excerpt {
    /// The whole of `line`, without its indentation.
    pub fn of_line(line: &str) -> Self {
        let text = mask_passwords(line.trim());
        Self { span: 0..text.len(), text }
    }

    fn at<'a>(&'a self, location: &'a Location) -> Snippet<'a, Annotation<'a>> {
        Snippet::source(&self.text).path(&location.file).line_start(location.line as usize)
    }

    /// Points at the same text in `line`, which this one was generated from, or else at all of it.
    pub fn moved_to(&self, line: &str) -> Self {
        let before = &self.text[..self.span.start];
        let marked = &self.text[self.span.clone()];
        // The line may have the text several times.
        match line.match_indices(marked).nth(before.matches(marked).count()) {
            Some((start, _)) => Self { text: line.to_owned(), span: start..start + marked.len() },
            None => Self::of_line(line),
        }
    }

    /// The line of `source` on which `span` starts, with its number.
    pub fn of_span(source: &str, span: Range<usize>) -> (u32, Self) {
        let before = source.get(..span.start).unwrap_or(source);
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let text = mask_passwords(source[line_start..].lines().next().unwrap_or_default());
        let start = (before.len() - line_start).min(text.len());
        let end = span.end.saturating_sub(line_start).clamp(start, text.len());
        let end = if text.is_char_boundary(end) { end } else { text.len() };
        let number = u32::try_from(before.matches('\n').count() + 1).unwrap_or(u32::MAX);
        (number, Self { text, span: start..end })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    /// An error code or a rule.
    pub code: &'static str,
    pub title: String,
    pub location: Option<Location>,
    pub excerpt: Option<Excerpt>,
    /// A second line, with its text. It is only shown beside an `excerpt`.
    pub related: Option<(Related, Excerpt)>,
    /// What a tool printed, shown as it is.
    pub output: Option<String>,
    pub helps: Vec<String>,
    pub notes: Vec<String>,
}

impl Diagnostic {
    pub fn new(severity: Severity, code: &'static str, title: impl Into<String>) -> Self {
        Self {
            severity,
            code,
            title: title.into(),
            location: None,
            excerpt: None,
            related: None,
            output: None,
            helps: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Whether `self` tells the user nothing that `earlier` has not.
    pub(crate) fn repeats(&self, earlier: &Self) -> bool {
        if self.output.as_ref().is_some_and(|output| !output.is_empty()) {
            return self.output == earlier.output;
        }
        // A mistake in a shared file is found once for each target and variant that uses it.
        if self.code == ErrorCode::CompileFailed.as_str() && self.location.is_some() {
            return self.title == earlier.title && self.location == earlier.location;
        }
        self == earlier
    }

    fn heading(&self) -> Group<'_> {
        let level = match self.severity {
            Severity::Warning => Level::WARNING,
            Severity::Error => Level::ERROR,
        };
        let group = Group::with_title(level.primary_title(&self.title).id(self.code));
        match (&self.location, &self.excerpt) {
            (Some(at), Some(excerpt)) => {
                let primary = AnnotationKind::Primary.span(excerpt.span.clone());
                let group = group.element(excerpt.at(at).annotation(primary));
                let Some((Related { location, label }, excerpt)) = &self.related else {
                    return group;
                };
                let context = AnnotationKind::Context.span(excerpt.span.clone()).label(label);
                group.element(excerpt.at(location).annotation(context))
            }
            (Some(at), None) => group.element(Origin::path(&at.file).line(at.line as usize)),
            (None, _) => group,
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let renderer = Renderer::plain().decor_style(DecorStyle::Unicode).term_width(WIDTH);
        let heading = renderer.render(&[self.heading()]);
        // The frame's empty lines would each cost a line of Cargo's prefix.
        let mut lines = heading.lines().filter(|line| line.trim() != "│");
        f.write_str(lines.next().unwrap_or_default())?;
        for line in lines {
            write!(f, "\n{line}")?;
        }
        for line in self.output.as_deref().unwrap_or_default().trim_end().lines() {
            write!(f, "\n  │ {line}")?;
        }
        for help in &self.helps {
            write!(f, "\n  help: {help}")?;
        }
        for note in &self.notes {
            write!(f, "\n  note: {note}")?;
        }
        Ok(())
    }
}
