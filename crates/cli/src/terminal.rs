//! Results go to standard output and messages to standard error, with colour where it is wanted.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};

pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const HEADING: Style = Style::new().bold();

/// `text` as one line, without control characters or bidirectional overrides.
pub(crate) fn printable(text: impl Display) -> String {
    let acts =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.to_string().replace('\t', "    ").replace(acts, "\u{fffd}")
}

/// As [`printable`], but keeps line breaks.
pub(crate) fn paragraph(text: impl Display) -> String {
    text.to_string().lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// Prints a result. A broken pipe, as from `head`, is not an error.
pub(crate) fn print(text: impl Display) -> Result<()> {
    match writeln!(anstream::stdout().lock(), "{text}") {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub(crate) fn error(text: impl Display) {
    let text = paragraph(text);
    // The library's errors bring their own label, with their code.
    match text.strip_prefix("error") {
        Some(rest) => anstream::eprintln!("{BAD}error{BAD:#}{rest}"),
        None => anstream::eprintln!("{BAD}error{BAD:#}: {text}"),
    }
}

pub(crate) fn warning(text: impl Display) {
    anstream::eprintln!("{WARNING}warning{WARNING:#}: {}", paragraph(text));
}

/// A line in the manner of Cargo's `Compiling …`.
pub(crate) fn status(verb: &str, text: impl Display) {
    anstream::eprintln!("{GOOD}{verb:>12}{GOOD:#} {}", printable(text));
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => {
            let tenths = (u128::from(bytes) * 10) >> shift;
            format!("{}.{} {unit}", tenths / 10, tenths % 10)
        }
        None => format!("{bytes} B"),
    }
}

/// `4.2 s`, `3 min 5 s` or `2 h 10 min`.
pub(crate) fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..60 => format!("{:.1} s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}
