//! Comments, directives and include guards in C source, a line at a time.

/// `("include", "<a.h>")` for `# include <a.h>`. Both are empty if the line is not a directive.
pub fn directive(code: &str) -> (&str, &str) {
    let text = code.trim().strip_prefix('#').unwrap_or_default().trim_start();
    let (word, rest) = text
        .split_at(text.find(|c: char| !c.is_ascii_alphabetic() && c != '_').unwrap_or(text.len()));
    (word, rest.trim_start())
}

/// Whether all of a file is inside `#ifndef X`, `#define X` and their `#endif`.
pub fn has_guard(code: &[String]) -> bool {
    let mut lines = code.iter().filter(|line| !line.trim().is_empty()).map(|line| directive(line));
    let (Some(("ifndef", tested)), Some(("define", defined))) = (lines.next(), lines.next()) else {
        return false;
    };
    let mut depth = 1;
    let end = lines.find(|(word, _)| {
        depth += i64::from(word.starts_with("if")) - i64::from(*word == "endif");
        depth == 0 || depth == 1 && word.starts_with("el")
    });
    defined.split_whitespace().next() == Some(tested)
        && end.is_some_and(|it| it.0 == "endif")
        && lines.next().is_none()
}

/// What a replaced directive must keep of `line`, so that a comment which it opens still closes.
pub fn opened_comment(line: &str) -> &'static str {
    let mut comments = Comments::default();
    comments.strip(line);
    if comments.is_open { " /*" } else { "" }
}

/// Strips C comments, line by line.
#[derive(Default)]
pub struct Comments {
    is_open: bool,
}

impl Comments {
    pub fn strip(&mut self, line: &str) -> String {
        let mut code = String::new();
        let mut quote = None;
        let mut rest = line.chars().peekable();
        while let Some(c) = rest.next() {
            match (c, rest.peek()) {
                ('*', Some('/')) if self.is_open => self.is_open = rest.next().is_none(),
                _ if self.is_open => {}
                ('\\', _) => code.extend([c].into_iter().chain(rest.next())),
                ('/', Some('/')) if quote.is_none() => break,
                ('/', Some('*')) if quote.is_none() => {
                    self.is_open = rest.next().is_some();
                    code.push(' ');
                }
                ('"' | '\'', _) if quote.is_none_or(|open| open == c) => {
                    quote = quote.xor(Some(c));
                    code.push(c);
                }
                _ => code.push(c),
            }
        }
        code
    }
}
