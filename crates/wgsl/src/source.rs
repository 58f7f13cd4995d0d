//! The text that is being compiled, and naga's errors as ours.

use std::fmt::Write;
use std::path::Path;
use std::thread;

use kernelsmith_backend::Job;
use kernelsmith_context::files;
use kernelsmith_model::diagnostic::Excerpt;
use kernelsmith_model::text::without_bom;
use kernelsmith_model::{BoundsChecks, Error, ErrorCode, Location, Result, limits};
use naga::front::wgsl::ParseError;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, Span};

use crate::tokens::Token;

/// naga recurses over expressions, in frames that are large at opt-level 0. Only the pages that
/// are touched take memory.
const STACK_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
pub(crate) struct WgslSource<'a> {
    pub job: &'a Job<'a>,
    pub text: &'a str,
    /// The text's name in messages.
    pub file: &'a str,
}

impl WgslSource<'_> {
    /// WGSL promises that no access goes out of bounds, but naga adds the checks only on request.
    pub(crate) fn bounds_checks(self) -> BoundsCheckPolicies {
        let policy = match self.job.unit.options.bounds_checks {
            None | Some(BoundsChecks::Clamp) => BoundsCheckPolicy::Restrict,
            Some(BoundsChecks::Zero) => BoundsCheckPolicy::ReadZeroSkipWrite,
            Some(BoundsChecks::None) => BoundsCheckPolicy::Unchecked,
        };
        BoundsCheckPolicies {
            index: policy,
            buffer: policy,
            image_load: policy,
            binding_array: BoundsCheckPolicy::Unchecked,
        }
    }

    /// Runs a part of naga on a deep stack, and turns a panic into an error.
    pub(crate) fn guard<T: Send>(self, mut work: impl FnMut() -> T + Send) -> Result<T> {
        let mut result = None;
        self.run_on_deep_stack(&mut || result = Some(work()))?;
        match result {
            Some(result) => Ok(result),
            None => Err(self.error("naga crashed")),
        }
    }

    /// Returns also if `work` panics. It is not generic, since each instance of a scoped thread is
    /// slow to compile.
    fn run_on_deep_stack(self, work: &mut (dyn FnMut() + Send)) -> Result<()> {
        thread::scope(|scope| {
            match thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work) {
                Ok(thread) => {
                    // The scope would pass on the panic of a thread that is not joined.
                    let _ = thread.join();
                    Ok(())
                }
                Err(why) => Err(self.failure(&why)),
            }
        })
    }

    pub(crate) fn validate(self, module: &Module, features: Capabilities) -> Result<ModuleInfo> {
        let mut validator = Validator::new(ValidationFlags::all(), features);
        self.guard(|| {
            validator.validate(module).map_err(|why| {
                let message = causes(why.as_inner());
                // The innermost span comes last.
                match why.spans().last() {
                    Some(&(span, _)) => self.error_at(&message, &[(span, "")]),
                    None => self.error(&message),
                }
            })
        })?
    }

    pub(crate) fn syntax_error(self, why: &ParseError) -> Error {
        let mut labels = Vec::new();
        for label in why.labels() {
            labels.push(label);
        }
        let mut error = self.error_at(why.message(), &labels);
        for note in why.notes() {
            error = error.help(note);
        }
        error
    }

    pub(crate) fn naga_oil_error(self, directive: Token<'_>) -> Error {
        let title =
            format!("`#{}` is a directive of naga_oil, and not WGSL or WESL", directive.text);
        let (line, excerpt) = Excerpt::of_span(self.text, directive.start..directive.end());
        Error::new(ErrorCode::CompileFailed, title)
            .at(Location::new(self.file, line), Some(excerpt))
            .help("run naga_oil, or the preprocessor that this file is for, in a `transform` hook")
            .help("or write WESL's `import` and `@if`, with the `wesl` feature")
    }

    pub(crate) fn failure(self, why: &dyn std::error::Error) -> Error {
        self.error(&causes(why))
    }

    /// An error with no place in the text.
    pub(crate) fn error(self, message: &str) -> Error {
        Error::new(ErrorCode::CompileFailed, format!("{}: {message}", self.job))
    }

    /// An error at the first of `labels`. Its title names no target or variant, so that it is shown
    /// once however many of those have it.
    fn error_at(self, message: &str, labels: &[(Span, &str)]) -> Error {
        let mut error = Error::new(ErrorCode::CompileFailed, message);
        let mut is_located = false;
        for &(span, label) in labels {
            let Some(span) = span.to_range() else { continue };
            let (line, excerpt) = Excerpt::of_span(self.text, span);
            if !is_located {
                error = error.at(Location::new(self.file, line), Some(excerpt));
                is_located = true;
            }
            if !message.contains(label) {
                error = error.note(format!("{}:{line}: {label}", self.file));
            }
        }
        if !is_located {
            return self.error(message);
        }
        error.note(format!("while compiling {}", self.job))
    }
}

/// The messages of `error` and of its sources, on one line.
fn causes(mut error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    while let Some(source) = error.source() {
        write!(text, ": {source}").ok();
        error = source;
    }
    text
}

/// The text without a byte order mark, which WGSL forbids and editors write.
pub(crate) fn read_text(path: &Path, name: &str) -> Result<String> {
    match String::from_utf8(files::read(path, limits::SOURCE_BYTES)?) {
        Ok(text) if !text.contains('\0') => Ok(without_bom(&text).to_owned()),
        _ => {
            let title = format!("{name} is not UTF-8 with no NUL, as WGSL must be");
            Err(Error::new(ErrorCode::BadSource, title))
        }
    }
}
