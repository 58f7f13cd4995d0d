//! Why a build failed.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::diagnostic::{Diagnostic, Excerpt, Severity};
use crate::secrets::Secrets;
use crate::{ErrorCode, Failure, Location, Report, sorted};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a build failed. It displays as `Build::run` would print it.
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    code: ErrorCode,
    /// Never empty.
    diagnostics: Vec<Diagnostic>,
    report: Option<Report>,
    report_file: Option<PathBuf>,
}

impl Error {
    /// What is asked for needs a Cargo feature that is off. `subject` ends in its verb: "vulkan sources need".
    #[doc(hidden)]
    pub fn feature_off(subject: impl fmt::Display, feature: &str) -> Self {
        let version = env!("CARGO_PKG_VERSION");
        let line =
            format!("kernelsmith = {{ version = \"{version}\", features = [\"{feature}\"] }}");
        Self::new(ErrorCode::FeatureOff, format!("{subject} kernelsmith's `{feature}` feature"))
            .help(format!("in Cargo.toml, under [build-dependencies], write: {line}"))
    }

    /// The kind of error. If there are several errors, the code of the first.
    pub fn code(&self) -> ErrorCode {
        self.0.code
    }

    /// The report of the failed build, if the build got far enough to have one.
    pub fn report(&self) -> Option<&Report> {
        self.0.report.as_ref()
    }

    #[doc(hidden)]
    pub fn take_report(&mut self) -> Option<Report> {
        self.0.report.take()
    }

    /// Where the [`report`](Self::report) was written.
    pub fn report_file(&self) -> Option<&Path> {
        self.0.report_file.as_deref()
    }

    #[doc(hidden)]
    pub fn new(code: ErrorCode, title: impl Into<String>) -> Self {
        let diagnostics = vec![Diagnostic::new(Severity::Error, code.as_str(), title)];
        Self(Box::new(Inner { code, diagnostics, report: None, report_file: None }))
    }

    /// For `map_err`: `action` is a verb, such as "read".
    #[doc(hidden)]
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| {
            Self::new(ErrorCode::Io, format!("cannot {action} {}: {cause}", path.display()))
        }
    }

    /// Merges `errors` into one, without duplicates, or gives `Ok` if there are none.
    #[doc(hidden)]
    pub fn all(errors: impl IntoIterator<Item = Self>) -> Result<()> {
        let mut all = None;
        for error in errors {
            error.add_to(&mut all);
        }
        all.map_or(Ok(()), Err)
    }

    /// Every value, or every error.
    #[doc(hidden)]
    pub fn gather<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let mut values = Vec::new();
        let mut all = None;
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(error) => error.add_to(&mut all),
            }
        }
        match all {
            None => Ok(values),
            Some(error) => Err(error),
        }
    }

    fn add_to(self, all: &mut Option<Self>) {
        let Some(Self(all)) = all else {
            *all = Some(self);
            return;
        };
        for diagnostic in self.0.diagnostics {
            if !all.diagnostics.iter().any(|earlier| diagnostic.repeats(earlier)) {
                all.diagnostics.push(diagnostic);
            }
        }
    }

    /// Both values, or the errors of both.
    #[doc(hidden)]
    pub fn both<A, B>(a: Result<A>, b: Result<B>) -> Result<(A, B)> {
        match (a, b) {
            (Ok(a), Ok(b)) => Ok((a, b)),
            (Err(error), Ok(_)) | (Ok(_), Err(error)) => Err(error),
            (Err(mut error), Err(other)) => {
                error.0.diagnostics.extend(other.0.diagnostics);
                Err(error)
            }
        }
    }

    #[doc(hidden)]
    pub fn sorted_by_line(mut self) -> Self {
        sorted::sort_by(&mut self.0.diagnostics, |a, b| a.location.cmp(&b.location));
        self
    }

    #[doc(hidden)]
    pub fn at(mut self, location: Location, excerpt: Option<Excerpt>) -> Self {
        self.last().location = Some(location);
        self.last().excerpt = excerpt;
        self
    }

    #[doc(hidden)]
    pub fn output(mut self, text: impl Into<String>) -> Self {
        self.last().output = Some(text.into());
        self
    }

    #[doc(hidden)]
    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.last().helps.push(text.into());
        self
    }

    #[doc(hidden)]
    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.last().notes.push(text.into());
        self
    }

    /// The same error under another code, for a caller that knows better what it means.
    #[doc(hidden)]
    pub fn recoded(mut self, code: ErrorCode) -> Self {
        self.0.code = code;
        self.last().code = code.as_str();
        self
    }

    /// Puts `details` before the error's own diagnostics, which then read as a summary.
    #[doc(hidden)]
    pub fn after(mut self, mut details: Vec<Diagnostic>) -> Self {
        details.append(&mut self.0.diagnostics);
        self.0.diagnostics = details;
        self
    }

    #[doc(hidden)]
    pub fn with_report(mut self, report: Report, file: Option<PathBuf>) -> Self {
        self.0.report = Some(report);
        self.0.report_file = file;
        self
    }

    #[doc(hidden)]
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.diagnostics
    }

    #[doc(hidden)]
    pub fn map_diagnostics(mut self, mut map: impl FnMut(Diagnostic) -> Diagnostic) -> Self {
        for diagnostic in std::mem::take(&mut self.0.diagnostics) {
            self.0.diagnostics.push(map(diagnostic));
        }
        self
    }

    #[doc(hidden)]
    pub fn hiding(mut self, secrets: &Secrets) -> Self {
        for diagnostic in &mut self.0.diagnostics {
            diagnostic.title = secrets.hide(&diagnostic.title);
            if let Some(output) = &mut diagnostic.output {
                *output = secrets.hide(output);
            }
            for help in &mut diagnostic.helps {
                *help = secrets.hide(help);
            }
            for note in &mut diagnostic.notes {
                *note = secrets.hide(note);
            }
        }
        self
    }

    /// What the first diagnostic says, in one line.
    #[doc(hidden)]
    pub fn title(&self) -> &str {
        &self.0.diagnostics[0].title
    }

    /// The error as the report holds it, without findings: the report lists those separately.
    #[doc(hidden)]
    pub fn failures(&self) -> Vec<Failure> {
        let mut failures = Vec::new();
        for diagnostic in &self.0.diagnostics {
            // The code of a finding is its rule.
            let Ok(code) = diagnostic.code.parse() else { continue };
            failures.push(Failure {
                code,
                message: diagnostic.title.clone(),
                location: diagnostic.location.clone(),
                rendered: diagnostic.to_string(),
            });
        }
        failures
    }

    fn last(&mut self) -> &mut Diagnostic {
        self.0.diagnostics.last_mut().expect("an error has a diagnostic")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rendered: Vec<_> = self.0.diagnostics.iter().map(ToString::to_string).collect();
        f.write_str(&rendered.join("\n"))
    }
}

/// As `Display`, so that `?` in a build script's `main` stays readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
