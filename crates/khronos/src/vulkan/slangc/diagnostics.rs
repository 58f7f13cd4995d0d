//! slangc's messages. It draws them as rustc does, and older versions print them as MSVC does.

use std::fmt::Write;

use kernelsmith_backend::messages;
use kernelsmith_context::Workspace;
use kernelsmith_model::Error;

/// Points slangc's `failure` at its first error, and adds what to do about those that are ours.
pub(super) fn explain(failure: Error, workspace: &Workspace) -> Error {
    let output = failure.diagnostics().first().and_then(|first| first.output.as_deref());
    let output = output.unwrap_or_default();
    let help = if output.contains("no exported symbols") {
        "mark each entry point with `[shader(\"compute\")]` or the like, or `exclude` a file that has none"
    } else if output.contains("no function found matching entry point") {
        "name its entry point with `entry_point` in a [[source]] entry"
    } else {
        return messages::at_first_error(failure, workspace, in_clangs_form);
    };
    failure.help(help)
}

/// Each drawn message as one line: `k.slang:3:1: error: title: label [E30015]`.
pub(super) fn in_clangs_form(output: &str) -> String {
    let mut rewritten = String::new();
    let mut lines = output.lines().peekable();
    while let Some(line) = lines.next() {
        let Some(Heading { level, code, title }) = Heading::of(line) else {
            writeln!(rewritten, "{line}").ok();
            continue;
        };
        let mut label = None;
        while let Some(drawn) = lines.next_if(|line| is_drawing(line)) {
            if let Some(place) = drawn.trim_start().strip_prefix("--> ") {
                write!(rewritten, "{place}: ").ok();
            } else if let Some(marks) = drawn.trim_start().strip_prefix('|')
                && let Some((_, text)) = marks.split_once("^ ")
            {
                label = label.or(Some(text));
            }
        }
        write!(rewritten, "{level}: {title}").ok();
        if let Some(label) = label {
            write!(rewritten, ": {label}").ok();
        }
        writeln!(rewritten, " [{code}]").ok();
    }
    rewritten
}

/// The first line of a drawn message: `error[E30015]: title`.
struct Heading<'a> {
    level: &'a str,
    code: &'a str,
    title: &'a str,
}

impl<'a> Heading<'a> {
    fn of(line: &'a str) -> Option<Self> {
        let (head, title) = line.split_once("]: ")?;
        let (level, code) = head.split_once('[')?;
        let is_level = matches!(level, "error" | "fatal error" | "warning" | "note");
        is_level.then_some(Self { level, code, title })
    }
}

/// Whether `line` goes on with a message: a place, a quote, marks, or a note with its own of those.
fn is_drawing(line: &str) -> bool {
    line.is_empty()
        || line.starts_with("note: ")
        || line.starts_with(|first: char| matches!(first, ' ' | '-') || first.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drawn_message_becomes_one_line_and_any_other_stays() {
        let output = "warning[E1]: overlap\n --> k.slang:2:4\n  |\n2 | a ^ b;\n  |   ^^ of `a`\n--'\n\n\
                      note: see `b`\n --- k.slang:1:1\n  |\n1 | b\n  | -\n--'\n\
                      warning[E2]: too old\nk.slang(3): warning 30081: older\n";
        assert_eq!(
            in_clangs_form(output),
            "k.slang:2:4: warning: overlap: of `a` [E1]\nwarning: too old [E2]\n\
             k.slang(3): warning 30081: older\n"
        );
    }
}
