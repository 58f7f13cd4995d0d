//! Why a build failed.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::diagnostic::{Diagnostic, Excerpt, Severity};
use crate::secrets::Secrets;
use crate::{ErrorCode, Failure, Location, Report, sorted};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a build failed. It displays as [`Build::run`](kernelsmith_ROOT::Build::run) would print it.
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
        let mut errors = errors.into_iter();
        let Some(mut all) = errors.next() else { return Ok(()) };
        for diagnostic in errors.flat_map(|error| error.0.diagnostics) {
            let is_same = |other: &Diagnostic| match &diagnostic.output {
                Some(output) if !output.is_empty() => other.output.as_ref() == Some(output),
                // A mistake in a shared file is found once for each target and variant that uses it.
                _ if diagnostic.code == ErrorCode::CompileFailed.as_str()
                    && diagnostic.location.is_some() =>
                {
                    (&other.title, &other.location) == (&diagnostic.title, &diagnostic.location)
                }
                _ => *other == diagnostic,
            };
            if !all.0.diagnostics.iter().any(is_same) {
                all.0.diagnostics.push(diagnostic);
            }
        }
        Err(all)
    }

    /// Every value, or every error.
    #[doc(hidden)]
    pub fn gather<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let mut errors = Vec::new();
        let values = results.into_iter().filter_map(|one| one.map_err(|e| errors.push(e)).ok());
        let values = values.collect();
        Self::all(errors).map(|()| values)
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
        (self.last().location, self.last().excerpt) = (Some(location), excerpt);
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
        (self.0.code, self.last().code) = (code, code.as_str());
        self
    }

    /// Puts `details` before the error's own diagnostics, which then read as a summary.
    #[doc(hidden)]
    pub fn after(mut self, details: Vec<Diagnostic>) -> Self {
        self.0.diagnostics.splice(..0, details);
        self
    }

    #[doc(hidden)]
    pub fn with_report(mut self, report: Report, file: Option<PathBuf>) -> Self {
        (self.0.report, self.0.report_file) = (Some(report), file);
        self
    }

    #[doc(hidden)]
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.diagnostics
    }

    #[doc(hidden)]
    pub fn map_diagnostics(mut self, map: impl FnMut(Diagnostic) -> Diagnostic) -> Self {
        self.0.diagnostics = self.0.diagnostics.into_iter().map(map).collect();
        self
    }

    #[doc(hidden)]
    pub fn hiding(mut self, secrets: &Secrets) -> Self {
        for Diagnostic { title, output, helps, notes, .. } in &mut self.0.diagnostics {
            for text in output.iter_mut().chain(helps).chain(notes).chain([title]) {
                *text = secrets.hide(text);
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
        let failure = |diagnostic: &Diagnostic| {
            Some(Failure {
                code: diagnostic.code.parse().ok()?,
                message: diagnostic.title.clone(),
                location: diagnostic.location.clone(),
                rendered: diagnostic.to_string(),
            })
        };
        self.0.diagnostics.iter().filter_map(failure).collect()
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
