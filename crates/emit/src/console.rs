//! The only module that prints. A message is escaped, so that it never becomes a Cargo directive.

use std::fmt::Display;
use std::io::{self, Write};

use kernelsmith_model::Error;
use kernelsmith_model::diagnostic::Diagnostic;

/// How many of a tool's first lines (the cause) and last lines (the outcome) an error shows.
const OUTPUT_LINES: (usize, usize) = (80, 20);
const LINE_CHARACTERS: usize = 4000;
const ERRORS_SHOWN: usize = 200;

/// Where messages go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Console {
    Cargo,
    /// Outside Cargo: there are no directives, and messages go to standard error.
    Terminal,
}

impl Console {
    /// `cargo:key=value`, with one colon, which a crate of any `rust-version` may print. `false` if
    /// the value cannot be put on one line.
    pub fn directive(self, key: &str, value: impl Display) -> bool {
        let value = value.to_string();
        // Unoptimised, two searches for a character are many times faster than one for either.
        let is_one_line =
            !value.contains('\n') && !value.contains('\r') && value.trim_end() == value;
        if is_one_line && self == Self::Cargo {
            writeln!(io::stdout(), "cargo:{key}={value}").ok();
        }
        is_one_line
    }

    pub fn warning(self, text: impl Display) {
        self.lines("cargo:warning=", &text.to_string());
    }

    /// Under Cargo, this fails the build.
    pub fn error(self, error: &Error) {
        let diagnostics = error.diagnostics();
        for diagnostic in diagnostics.iter().take(ERRORS_SHOWN) {
            let output = diagnostic.output.as_deref().map(abridged);
            self.lines("cargo::error=", &Diagnostic { output, ..diagnostic.clone() }.to_string());
        }
        if let Some(more @ 1..) = diagnostics.len().checked_sub(ERRORS_SHOWN) {
            self.lines(
                "cargo::error=",
                &format!("and {more} more errors, which are in the report"),
            );
        }
        if let Some(report) = error.report_file() {
            self.lines("cargo::error=", &format!("the full report is {}", report.display()));
        }
    }

    fn lines(self, directive: &str, text: &str) {
        let prefix = if self == Self::Cargo { directive } else { "" };
        let mut all = String::with_capacity(text.len());
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            all.push_str(prefix);
            // An escape sequence could repaint the terminal, and a carriage return hide the line.
            let printable =
                line.chars().map(|c| if c.is_control() && c != '\t' { '\u{fffd}' } else { c });
            all.extend(printable.take(LINE_CHARACTERS));
            all.push('\n');
        }
        // A closed stream is ignored, since there is nowhere to report it.
        match self {
            Self::Cargo => io::stdout().write_all(all.as_bytes()).ok(),
            Self::Terminal => io::stderr().write_all(all.as_bytes()).ok(),
        };
    }
}

fn abridged(output: &str) -> String {
    let (head, tail) = OUTPUT_LINES;
    let lines: Vec<_> = output.lines().collect();
    match lines.len().checked_sub(head + tail) {
        Some(left_out @ 2..) => {
            let gap = format!("[… {left_out} lines left out; KERNELSMITH_VERBOSE=1 shows them …]");
            [&lines[..head], &[&*gap], &lines[lines.len() - tail..]].concat().join("\n")
        }
        _ => output.to_owned(),
    }
}
