//! Comments, literals, directives and include guards in C source. PTX has the same comments.
//!
//! Megabytes pass through here at opt-level 0, hence the plain loops.

use std::io::BufRead;

use kernelsmith_model::text;

/// The start of the line after the one that `at` is in.
pub fn line_end(bytes: &[u8], at: usize) -> usize {
    // This search is compiled into the standard library, with optimisation. It cannot fail.
    at + (&bytes[at..]).skip_until(b'\n').unwrap_or(bytes.len() - at)
}

/// The end of the comment at `at`, or of the lone `/` there.
pub fn comment_end(bytes: &[u8], at: usize) -> usize {
    match &bytes[at..] {
        [b'/', b'/', ..] => line_end(bytes, at),
        [b'/', b'*', ..] => block_comment_end(bytes, at + 2).unwrap_or(bytes.len()),
        _ => at + 1,
    }
}

/// The end of the `*/` that closes the comment which `inside` is in.
fn block_comment_end(bytes: &[u8], inside: usize) -> Option<usize> {
    Some(inside + text::find(&bytes[inside..], b"*/")? + 2)
}

/// The end of the string or character literal at `start`. `None` if its line ends first.
pub fn quoted_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        match *bytes.get(at)? {
            b'\n' => return None,
            b'\\' => at += 2,
            byte if byte == bytes[start] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// Whether all of `line` is a `//` comment.
pub(crate) fn is_line_comment(line: &str) -> bool {
    line.trim_start().starts_with("//")
}

/// `line` without the comments that it starts with. A line that starts with `* ` is taken to go on
/// with a block comment.
///
/// No other line is looked at. So unlike [`Comments`], this cannot be led by a `/*` in a raw string
/// to pass over the code below.
pub(crate) fn after_leading_comments(line: &str) -> &str {
    let mut rest = line.trim_start();
    while rest.starts_with("/*") || rest.starts_with("* ") {
        let Some(end) = block_comment_end(rest.as_bytes(), 2) else { return "" };
        rest = rest[end..].trim_start();
    }
    if is_line_comment(rest) { "" } else { rest }
}

/// Strips C comments, line by line.
#[derive(Default)]
pub struct Comments {
    is_open: bool,
}

impl Comments {
    /// The code of the next line. A block comment leaves a space where it starts.
    pub fn strip(&mut self, line: &str) -> String {
        let bytes = line.as_bytes();
        let mut code = String::new();
        let mut quote = None;
        let mut copied = 0;
        let mut at = 0;
        loop {
            if self.is_open {
                let Some(end) = block_comment_end(bytes, at) else { return code };
                self.is_open = false;
                copied = end;
                at = end;
            }
            if at >= bytes.len() {
                return code + &line[copied..];
            }
            match bytes[at..] {
                [b'\\', ..] => at += 1,
                [b'/', b'/', ..] if quote.is_none() => return code + &line[copied..at],
                [b'/', b'*', ..] if quote.is_none() => {
                    code.push_str(&line[copied..at]);
                    code.push(' ');
                    self.is_open = true;
                    at += 1;
                }
                [mark @ (b'"' | b'\''), ..] if quote.is_none() => quote = Some(mark),
                [mark, ..] if quote == Some(mark) => quote = None,
                _ => {}
            }
            at += 1;
        }
    }
}

/// What a replaced directive must keep of `line`, so that a comment which it opens still closes.
pub fn opened_comment(line: &str) -> &'static str {
    let mut comments = Comments::default();
    comments.strip(line);
    if comments.is_open { " /*" } else { "" }
}

/// `("include", "<a.h>")` for `# include <a.h>`. Both are empty if the line is not a directive.
pub fn directive(code: &str) -> (&str, &str) {
    let text = code.trim().strip_prefix('#').unwrap_or_default().trim_start();
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_');
    (&text[..text.len() - rest.len()], rest.trim_start())
}

/// Each directive of `text` without its `#`, with continued lines joined. Only a line that starts
/// with `//` counts as a comment, so there may be too many.
pub(crate) fn directives(text: &str) -> Vec<String> {
    let mut directives = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('#') {
        let mut directive = String::new();
        rest = after;
        loop {
            let (line, next) = rest.split_once('\n').unwrap_or((rest, ""));
            rest = next;
            let Some(continued) = line.trim_end().strip_suffix('\\') else {
                directive.push_str(line);
                break;
            };
            directive.push_str(continued);
        }
        let line_start = before.rsplit_once('\n').map_or(before, |(_, start)| start);
        if !is_line_comment(line_start) {
            directives.push(directive.trim_start().to_owned());
        }
    }
    directives
}

/// Whether all of a file is inside `#ifndef X`, `#define X` and their `#endif`.
pub fn has_guard(code: &[String]) -> bool {
    let mut lines = Vec::new();
    for line in code {
        if !line.trim().is_empty() {
            lines.push(directive(line));
        }
    }
    let [("ifndef", tested), ("define", defined), ref inside @ .., ("endif", _)] = lines[..] else {
        return false;
    };
    let mut depth = 0_usize;
    for &(word, _) in inside {
        if word.starts_with("if") {
            depth += 1;
        } else if depth == 0 && (word == "endif" || word.starts_with("el")) {
            return false;
        } else if word == "endif" {
            depth -= 1;
        }
    }
    depth == 0 && defined.split_whitespace().next() == Some(tested)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_span_lines_and_literals_hide_them() {
        let mut comments = Comments::default();
        for (line, code) in [
            ("a /* b */ c // d", "a   c "),
            (r#"f("/*\"//", '"') /*/ open"#, r#"f("/*\"//", '"')  "#),
            ("// still open", ""),
            ("*/ é\\é\\", " é\\é\\"),
        ] {
            assert_eq!(comments.strip(line), code, "{line}");
        }
    }

    #[test]
    fn a_guard_has_no_other_branch_and_nothing_after_it() {
        let is_guarded = |rest: &str| {
            let text = format!("\n#ifndef A\n#define A 1\n{rest}");
            has_guard(&text.lines().map(String::from).collect::<Vec<_>>())
        };
        assert!(is_guarded("#if B\n#else\n#endif\nint a;\n#endif\n\n"));
        for rest in ["#else\n#endif", "#endif\nint a;", "#endif\n#if B\n#endif", "#if B\n#endif"] {
            assert!(!is_guarded(rest), "{rest}");
        }
    }
}
