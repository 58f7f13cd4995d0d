//! The only module that prints. A message is escaped, so that it never becomes a Cargo directive.

use std::fmt::Display;
use std::io::{self, Write};

use kernelsmith_model::Error;
use kernelsmith_model::diagnostic::Diagnostic;

/// How many of a tool's first lines, which have the cause, an error shows.
const FIRST_LINES: usize = 80;
/// How many of its last lines, which have the outcome.
const LAST_LINES: usize = 20;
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
        self.print_directive(key, &value.to_string())
    }

    fn print_directive(self, key: &str, value: &str) -> bool {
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
        const ERROR: &str = "cargo::error=";
        let diagnostics = error.diagnostics();
        let (shown, hidden) = diagnostics.split_at(diagnostics.len().min(ERRORS_SHOWN));
        for diagnostic in shown {
            let output = diagnostic.output.as_deref().map(abridged);
            self.lines(ERROR, &Diagnostic { output, ..diagnostic.clone() }.to_string());
        }
        if !hidden.is_empty() {
            self.lines(
                ERROR,
                &format!("and {} more errors, which are in the report", hidden.len()),
            );
        }
        if let Some(report) = error.report_file() {
            self.lines(ERROR, &format!("the full report is {}", report.display()));
        }
    }

    fn lines(self, directive: &str, text: &str) {
        let prefix = if self == Self::Cargo { directive } else { "" };
        let mut all = String::with_capacity(text.len());
        for line in text.lines() {
            if line.trim().is_empty() {
                continue;
            }
            all.push_str(prefix);
            for character in line.chars().take(LINE_CHARACTERS) {
                // An escape sequence could repaint the terminal, and a carriage return hide the line.
                let is_printable = !character.is_control() || character == '\t';
                all.push(if is_printable { character } else { char::REPLACEMENT_CHARACTER });
            }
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
    let lines: Vec<_> = output.lines().collect();
    let left_out = lines.len().saturating_sub(FIRST_LINES + LAST_LINES);
    if left_out < 2 {
        return output.to_owned();
    }
    let first = lines[..FIRST_LINES].join("\n");
    let last = lines[lines.len() - LAST_LINES..].join("\n");
    format!("{first}\n[… {left_out} lines left out; KERNELSMITH_VERBOSE=1 shows them …]\n{last}")
}
