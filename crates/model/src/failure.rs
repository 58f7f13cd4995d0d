//! Errors, as the report holds them.

use crate::{Location, impl_json, named_enum};

named_enum! {
    /// The kind of an [`Error`](crate::Error). The names are stable, and `docs/errors.md` explains
    /// each.
    #[non_exhaustive]
    pub enum ErrorCode as "error code" {
        /// The policy file, the builder or an environment variable has an invalid setting.
        InvalidConfig = "invalid-config",
        /// A folder, file or glob matches no source.
        NoSources = "no-sources",
        /// A source file cannot be built with its name or its settings.
        BadSource = "bad-source",
        /// Two sources would get the same name in the generated code.
        NameClash = "name-clash",
        /// A source needs a Cargo feature of kernelsmith that is off.
        FeatureOff = "feature-off",
        /// A compiler is not installed, or not at the configured path.
        CompilerNotFound = "compiler-not-found",
        /// A compiler is installed, but does not work.
        BrokenCompiler = "broken-compiler",
        /// A target is misspelt, or the compiler does not know it.
        BadTarget = "bad-target",
        /// No target is set where one is required, or `native` finds no GPU.
        NoTargets = "no-targets",
        /// The compiler refused a source, or crashed.
        CompileFailed = "compile-failed",
        /// A compiler ran past the time limit.
        TimedOut = "timed-out",
        /// A compiler's output is missing, or cannot be read.
        BadOutput = "bad-output",
        /// A kernel violates a rule that is set to `deny`.
        PolicyDenied = "policy-denied",
        /// The baseline cannot be read.
        BadBaseline = "bad-baseline",
        /// The exported kernels cannot be read, or cannot be written.
        BadExport = "bad-export",
        /// A report that a tool reads is corrupt, or has another schema version.
        BadReport = "bad-report",
        /// An input is beyond one of the documented limits.
        LimitExceeded = "limit-exceeded",
        /// A file cannot be read or written.
        Io = "io",
        /// A source's kernels cannot be given Rust types, as when a struct differs between targets.
        BadBindings = "bad-bindings",
        /// The headers of a dependency cannot be fetched, or its local copy lacks them.
        FetchFailed = "fetch-failed",
    }
}

/// One error that ended a build.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The kind of error.
    pub code: ErrorCode,
    /// What is wrong, in one line.
    pub message: String,
    /// The line to look at, if there is one.
    pub location: Option<Location>,
    /// The whole diagnostic, as it is printed.
    pub rendered: String,
}

impl_json!(Failure { code, message, location, rendered });
