//! `cargo kernelsmith`: see every kernel, find out why one spills, and review changes.

mod command;
mod database;
mod driver;
mod filter;
mod format;
mod manual;
mod project;
mod rows;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use kernelsmith::report::ErrorCode;
use kernelsmith::{Level, Report};

use self::command::Command;

/// See every GPU kernel of a crate, find out why one spills, and review changes
#[derive(Parser)]
#[command(bin_name = "cargo kernelsmith", version)]
#[command(after_help = "Exit status: 0 if all is well, 1 for findings, 2 for errors.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

/// The result of a command that ran without an error.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Passed,
    Findings,
}

impl Status {
    fn failing_if(has_findings: bool) -> Self {
        if has_findings { Self::Findings } else { Self::Passed }
    }

    fn of(report: &Report) -> Self {
        // A finding of a rule that this version does not know is only among the errors.
        let is_denied = report.errors.iter().any(|error| error.code == ErrorCode::PolicyDenied);
        Self::failing_if(
            is_denied || report.findings.iter().any(|finding| finding.level == Level::Deny),
        )
    }
}

fn main() -> ExitCode {
    // Cargo passes the subcommand's name as the first argument, and a direct call does not.
    let mut words: Vec<_> = std::env::args_os().collect();
    if words.get(1).is_some_and(|word| word == "kernelsmith") {
        words.remove(1);
    }
    match Arguments::parse_from(words).command.run() {
        Ok(Status::Passed) => ExitCode::SUCCESS,
        Ok(Status::Findings) => ExitCode::from(1),
        Err(error) => {
            terminal::error(format_args!("{error:#}"));
            ExitCode::from(2)
        }
    }
}
