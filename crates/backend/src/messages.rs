//! Parses diagnostics in the formats of GCC, clang, MSVC and NVIDIA's tools.

use std::ops::Range;
use std::vec;

use kernelsmith_context::Workspace;
use kernelsmith_model::{CompilerWarning, Error, Location};

/// The lines that `ptxas -v` adds, by how they go on after `ptxas info : `.
const PTXAS_VERBOSE: &[&str] = &[
    "Compiling entry function",
    "Function properties for",
    "Used ",
    "Compile time",
    "Overriding ",
];

/// Parts of the lines that only introduce, continue or count other messages.
const CONTEXT: &[&str] = &[
    "In file included from ",
    ": In ",
    ": At global scope",
    ": At top level",
    "   required ",
    "   recursively required ",
    " generated.",
    " generated when compiling for ",
    "Remark: The warnings can be suppressed",
    "Remark: The remarks can be suppressed",
    OUR_REMARK,
];

/// How the remarks end that we ask clang for.
const OUR_REMARK: &str = "[-Rpass-analysis=kernel-resource-usage]";

/// Whether `line` points into the quoted source above it.
fn is_caret(line: &str) -> bool {
    line.contains('^') && line.bytes().all(|byte| matches!(byte, b' ' | b'\t' | b'~' | b'^' | b'|'))
}

fn lines_of(output: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    for line in output.lines() {
        lines.push(line);
    }
    lines
}

/// Every message in `output` that kernelsmith did not ask for, each by its first line. One that is
/// not a warning, such as a `#pragma message`, is a [note](CompilerWarning::note).
pub fn warnings(output: &str) -> Vec<CompilerWarning> {
    let lines = lines_of(output);
    let mut rest = lines.as_slice();
    let mut found = Vec::new();
    // The notes after a warning explain that warning.
    let mut is_in_warning = false;
    while let Some(&line) = rest.split_off_first() {
        // An old clang quotes source without indenting it, and may suggest a fix below the caret.
        if let [next, after @ ..] = rest
            && is_caret(next)
            && !next.contains('|')
        {
            rest = after;
            if MessageLocation::of(line).is_none() {
                if let [fix, after @ ..] = rest
                    && !fix.contains(": ")
                    && !fix.contains(" generated")
                {
                    rest = after;
                }
                continue;
            }
        }
        if let Some(warning) = warning(line).or_else(|| ptxas_info(line)) {
            found.push(warning);
            is_in_warning = true;
            continue;
        }
        let explains_warning =
            is_in_warning && line.contains(": note: ") && !line.contains("#pragma message");
        if !explains_warning && let Some(note) = note(line) {
            found.push(note);
        }
    }
    found
}

/// ptxas calls it `info` that it has made a kernel slower, as with C7510 for `wgmma`.
fn ptxas_info(line: &str) -> Option<CompilerWarning> {
    let (_, message) = line.strip_prefix("ptxas info")?.split_once(": ")?;
    if PTXAS_VERBOSE.iter().any(|&start| message.starts_with(start))
        || message.contains(" bytes gmem")
    {
        return None;
    }
    Some(CompilerWarning { location: None, message: format!("ptxas: {message}") })
}

fn note(line: &str) -> Option<CompilerWarning> {
    // MSVC and glslang print the name of the file that they are about to compile.
    let is_file_name = !line.contains(' ') && line.contains('.');
    let is_ours = line.starts_with("#$ ") || line.starts_with("ptxas info");
    let is_context =
        line.starts_with(char::is_whitespace) || CONTEXT.iter().any(|&part| line.contains(part));
    if line.is_empty() || is_file_name || is_ours || is_context {
        return None;
    }
    let Some(place) = MessageLocation::of(line) else {
        return Some(CompilerWarning::note(None, line));
    };
    let message = line[place.end..].trim_start_matches("note: ");
    Some(CompilerWarning::note(Some(Location::new(place.file, place.line)), message))
}

fn warning(line: &str) -> Option<CompilerWarning> {
    // Quoted source is indented, and may hold any word.
    if line.starts_with(char::is_whitespace) {
        return None;
    }
    if let Some(place) = MessageLocation::of(line) {
        let rest = line[place.end..].trim_start();
        let message = rest.strip_prefix("warning").or_else(|| rest.strip_prefix("Warning"))?;
        let location = Some(Location::new(place.file, place.line));
        return Some(CompilerWarning {
            location,
            message: message.trim_start_matches([' ', ':']).to_owned(),
        });
    }
    // "nvcc warning : …", "ptxas warning : …", "ptxas k.ptx, line 9; warning : …" and "Warning: …".
    let (head, message) = line.split_once(": ")?;
    if !head.trim_end().to_ascii_lowercase().ends_with("warning") {
        return None;
    }
    let tool = &head[..head.find([' ', ':']).unwrap_or(head.len())];
    let message = if tool.eq_ignore_ascii_case("warning") {
        message.to_owned()
    } else {
        format!("{tool}: {message}")
    };
    Some(CompilerWarning { location: None, message })
}

/// Points a compiler's `failure` at the first error in its output. `reword` converts the output to
/// a format that this module parses.
pub fn at_first_error(failure: Error, workspace: &Workspace, reword: fn(&str) -> String) -> Error {
    let output = failure.diagnostics().first().and_then(|first| first.output.as_deref());
    for line in reword(output.unwrap_or_default()).lines() {
        if let Some(place) = MessageLocation::of(line)
            && line[place.end..].trim_start_matches("fatal ").starts_with("error")
        {
            return failure.at(Location::new(workspace.tidy(place.file), place.line), None);
        }
    }
    failure
}

/// clang's `failure` without the remarks that we asked for, which would bury the error.
pub fn without_our_remarks(failure: Error) -> Error {
    let output = failure.diagnostics().last().and_then(|last| last.output.as_deref());
    match output.map(strip_our_remarks) {
        Some(output) => failure.output(output),
        None => failure,
    }
}

/// Drops each remark with the includes that lead to it and the source that it quotes.
fn strip_our_remarks(output: &str) -> String {
    let lines = lines_of(output);
    let mut rest = lines.as_slice();
    let mut kept = Vec::<&str>::new();
    while let Some(line) = rest.split_off_first() {
        if !line.ends_with(OUR_REMARK) {
            kept.push(line);
            continue;
        }
        while let [.., last] = kept[..]
            && last.starts_with("In file included from ")
        {
            kept.pop();
        }
        if let [_source, caret, after @ ..] = rest
            && is_caret(caret)
        {
            rest = after;
        }
    }
    kept.join("\n")
}

/// The first dotted number in what `--version` printed.
pub fn version(banner: &str) -> Option<&str> {
    let is_dotted = |word: &&str| {
        word.contains('.') && !word.starts_with('.') && !word.ends_with('.') && !word.contains("..")
    };
    banner.split(|c: char| !c.is_ascii_digit() && c != '.').find(is_dotted)
}

/// clang's remarks in `output`, each with the line that it is about.
pub fn remarks(output: &str) -> vec::IntoIter<(Location, &str)> {
    let mut remarks = Vec::new();
    for line in output.lines() {
        if let Some(place) = MessageLocation::of(line)
            && let Some(remark) = line[place.end..].strip_prefix("remark: ")
        {
            remarks.push((Location::new(place.file, place.line), remark));
        }
    }
    remarks.into_iter()
}

/// `output` with the line number of each message replaced by `new_line(file, old_line)`.
pub fn renumbered(output: &str, new_line: impl Fn(&str, u32) -> u32) -> String {
    let mut result = String::with_capacity(output.len());
    // A template's backtrace reads "instantiation of "f" at line 7 of k.cu", or omits its own file.
    let mut last_file = "";
    for line in output.split_inclusive('\n') {
        let mut place = MessageLocation::of(line);
        match &place {
            Some(place) => last_file = place.file,
            None => place = MessageLocation::in_prose(line, last_file),
        }
        let Some(place) = place else {
            result.push_str(line);
            continue;
        };
        result.push_str(&line[..place.digits.start]);
        result.push_str(&new_line(place.file, place.line).to_string());
        result.push_str(&line[place.digits.end..]);
    }
    result
}

/// A file and a line that a message names.
struct MessageLocation<'a> {
    file: &'a str,
    line: u32,
    digits: Range<usize>,
    /// Where the rest of the message starts.
    end: usize,
}

impl<'a> MessageLocation<'a> {
    /// `k.cu(12): ` as NVIDIA's front end and MSVC start a line, or `k.cu:12:5: ` as GCC does.
    fn of(line: &'a str) -> Option<Self> {
        if line.starts_with(char::is_whitespace) {
            return None;
        }
        let end = line.find(": ")?;
        let head = &line[..end];
        let (file, number) = if let Some(head) = head.strip_suffix(')') {
            head.rsplit_once('(')?
        } else {
            let (rest, last) = head.rsplit_once(':')?;
            match rest.rsplit_once(':') {
                // `last` is a column.
                Some((file, number)) if number.parse::<u32>().is_ok() => (file, number),
                _ => (rest, last),
            }
        };
        let start = file.len() + 1;
        Some(Self {
            file,
            line: number.parse().ok()?,
            digits: start..start + number.len(),
            end: end + 2,
        })
    }

    fn in_prose(line: &'a str, own_file: &'a str) -> Option<Self> {
        let start = line.rfind(" at line ")? + " at line ".len();
        let end = line.len() - line[start..].trim_start_matches(|c: char| c.is_ascii_digit()).len();
        let file = match line[end..].strip_prefix(" of ") {
            Some(file) => file.trim_end().trim_end_matches(')'),
            None => own_file,
        };
        Some(Self { file, line: line[start..end].parse().ok()?, digits: start..end, end })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_warnings_of_every_tool_are_read_and_quoted_source_is_not() {
        let output = "k (1).cu(5): warning #177-D: variable \"x\" was declared but never referenced\n\
                      \x20 puts(\"warning: no\");\n\
                      h.cuh:3:2: warning: #warning old [-Wcpp]\n\
                      ptxas /tmp/0/module.ptx, line 9; warning : Instruction is deprecated\n\
                      ptxas info    : Used 24 registers\n\
                      Remark: The warnings can be suppressed with \"-diag-suppress <warning-number>\"\n";
        let found: Vec<_> = warnings(output)
            .into_iter()
            .map(|w| (w.location.map(|at| at.to_string()), w.message))
            .collect();
        assert_eq!(
            found,
            [
                (
                    Some("k (1).cu:5".into()),
                    "#177-D: variable \"x\" was declared but never referenced".into()
                ),
                (Some("h.cuh:3".into()), "#warning old [-Wcpp]".into()),
                (None, "ptxas: Instruction is deprecated".into()),
            ]
        );
    }

    #[test]
    fn whatever_else_is_printed_unasked_is_kept_and_the_context_of_a_warning_is_not() {
        for (output, expected) in [
            (
                "ptxas info    : (C7510) Potential Performance Loss: x",
                &["ptxas: (C7510) Potential Performance Loss: x"][..],
            ),
            ("ptxas info    : 10 bytes gmem\nptxas info    : Compile time = 1 ms", &[]),
            (
                "k.cu(1): remark #20200-D: #pragma message: hi\n  #pragma message hi",
                &["note: remark #20200-D: #pragma message: hi"],
            ),
            ("k.cu:1:9: note: '#pragma message: hi'", &["note: '#pragma message: hi'"]),
            ("a wrapper script says hello", &["note: a wrapper script says hello"]),
            (
                "In file included from k.cu:1:\nh.h: In function 'f':\nh.h:2:1: warning: w\nh.h:1:1: note: here",
                &["w"],
            ),
            (
                "k.hip:2:5: warning: w\nint x = y;\n    ^~~\n1 warning generated when compiling for gfx90a.",
                &["w"],
            ),
            ("k.cu\n#$ rm a b", &[]),
        ] {
            let found: Vec<_> = warnings(output).into_iter().map(|it| it.message).collect();
            assert_eq!(found, expected, "{output}");
        }
    }

    #[test]
    fn messages_and_their_backtraces_are_renumbered() {
        let output = "h.cuh(5): warning #177-D: unused\n   detected during instantiation of \"f\" at line 7 of k.cu\n";
        let moved =
            renumbered(output, |file, line| if file == "k.cu" { line + 100 } else { line + 1 });
        assert_eq!(moved, output.replace("(5)", "(6)").replace("line 7", "line 107"));
    }

    #[test]
    fn our_remarks_are_dropped_with_their_context_and_an_error_keeps_its_own() {
        let error = "In file included from k.hip:2:\ng.h:3:1: error: no\nint x;\n^";
        let output = format!(
            "In file included from k.hip:1:\nh.h:8:1: remark: Function Name: f {OUR_REMARK}\n{{\n^\n\
             k.hip:5:1: remark: Function Name: k {OUR_REMARK}\n    5 | void k() {{}}\n      | ^\n\
             remark:     VGPRs: 2 {OUR_REMARK}\n{error}"
        );
        assert_eq!(strip_our_remarks(&output), error);
    }
}
