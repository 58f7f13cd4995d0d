//! [`Error`] as a [`miette::Diagnostic`], for build scripts that return a `miette::Result`.

use std::fmt::Display;

use miette::{LabeledSpan, MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents};

use crate::Error;
use crate::diagnostic::Diagnostic;

impl Error {
    /// The first diagnostic that points at a line.
    fn first_with_excerpt(&self) -> Option<&Diagnostic> {
        self.diagnostics().iter().find(|one| one.location.is_some() && one.excerpt.is_some())
    }
}

/// The message has all of the error. The span and the help are those of its first located part.
impl miette::Diagnostic for Error {
    fn code(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(Error::code(self)))
    }

    fn help(&self) -> Option<Box<dyn Display + '_>> {
        let diagnostic = self.first_with_excerpt().unwrap_or(&self.diagnostics()[0]);
        Some(Box::new(diagnostic.helps.first()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self.first_with_excerpt()?)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let diagnostic = self.first_with_excerpt()?;
        let span = diagnostic.excerpt.as_ref()?.span.clone();
        let label = LabeledSpan::new_primary_with_span(Some(diagnostic.title.clone()), span);
        Some(Box::new([label].into_iter()))
    }
}

/// The source is the one line of the excerpt, under its file's name and its number.
impl SourceCode for Diagnostic {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        _lines_before: usize,
        _lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let (Some(location), Some(excerpt)) = (&self.location, &self.excerpt) else {
            return Err(MietteError::OutOfBounds);
        };
        let text = excerpt.text.as_bytes();
        let line = location.line.saturating_sub(1) as usize;
        let whole = SourceSpan::from(0..text.len());
        let name = location.file.clone();
        Ok(Box::new(MietteSpanContents::new_named(name, text, whole, line, span.offset(), 1)))
    }
}

#[cfg(test)]
mod tests {
    use miette::NarratableReportHandler;

    use crate::diagnostic::Excerpt;
    use crate::{Error, ErrorCode, Location};

    #[test]
    fn miette_shows_the_code_the_file_the_line_the_span_and_the_help() {
        let (line, excerpt) = Excerpt::of_span("[cuda]\n\nflag = 1\n", 8..12);
        let error = Error::new(ErrorCode::InvalidConfig, "unknown key `flag`")
            .at(Location::new("kernelsmith.toml", line), Some(excerpt))
            .help("did you mean `flags`?");
        let report = miette::Report::from(error);
        let mut shown = String::new();
        NarratableReportHandler::new().render_report(&mut shown, report.as_ref()).unwrap();
        for expected in [
            "Begin snippet for kernelsmith.toml starting at line 3",
            "snippet line 3: flag = 1",
            "label at line 3, columns 1 to 4: unknown key `flag`",
            "diagnostic help: did you mean `flags`?",
            "diagnostic code: invalid-config",
        ] {
            assert!(shown.contains(expected), "{shown}");
        }
    }
}
