//! The `#include` directives that a preprocessor leaves in its output for `-dI`.
//!
//! Line markers name only the files that were entered. These also name the ones that were skipped, and
//! say how each was spelt.

use kernelsmith_model::SortedSet;
use kernelsmith_model::text::occurrences;

use crate::preprocessed::{marker, raw_strings, unescape};

/// One directive, with its macros expanded.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Include {
    pub name: String,
    /// The file that has the directive, if the name is in quotes.
    pub beside: Option<String>,
    /// It is an `#include_next`.
    pub is_next: bool,
}

/// The directives, and the text without them. There is no text if a raw string literal has a line that
/// looks like a directive, for the two cannot be told apart.
pub fn extract(text: &str) -> (SortedSet<Include>, Option<String>) {
    let mut includes = SortedSet::new();
    let mut stripped = String::with_capacity(text.len());
    let mut copied = 0;
    // The files that are open. A `#line` renames a file, and does not move it.
    let mut open = Vec::new();
    for start in occurrences(text.as_bytes(), b"#") {
        if start > 0 && text.as_bytes()[start - 1] != b'\n' {
            continue;
        }
        let line = text[start..].split_once('\n').map_or(&text[start..], |(line, _)| line);
        if let Some(marker) = marker(line) {
            if marker.is_opened || open.is_empty() {
                open.push(marker.file);
            } else if marker.is_resumed {
                open.pop();
            }
        } else if let Some(include) = directive(line, open.last().copied()) {
            includes.insert(include);
            stripped.push_str(&text[copied..start]);
            copied = start + line.len();
        }
    }
    if raw_strings(text).any(|literal| literal.contains("\n#i")) {
        return (includes, None);
    }
    stripped.push_str(&text[copied..]);
    (includes, Some(stripped))
}

fn directive(line: &str, file: Option<&str>) -> Option<Include> {
    let (keyword, operand) = line.split_once(' ')?;
    let is_next = keyword == "#include_next";
    if !is_next && keyword != "#include" && keyword != "#import" {
        return None;
    }
    let (name, beside) = match operand.strip_prefix('"') {
        Some(rest) => (rest.split_once('"')?.0, file.map(unescape)),
        None => (operand.strip_prefix('<')?.split_once('>')?.0, None),
    };
    Some(Include { name: name.to_owned(), beside, is_next })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directives_leave_empty_lines_and_belong_to_the_file_that_is_really_open() {
        let text = "# 1 \"k.cu\"\n#include <a.h>\n# 1 \"i/a.h\" 1\n# 9 \"renamed.h\"\n#include \"b.h\"\n\
                    # 2 \"k.cu\" 2\n#include \"c.h\" /* clang -E -dI */\n#pragma once\n";
        let (includes, stripped) = extract(text);
        let found: Vec<_> = includes.iter().map(|it| (&*it.name, it.beside.as_deref())).collect();
        assert_eq!(found, [("a.h", None), ("b.h", Some("i/a.h")), ("c.h", Some("k.cu"))]);
        let stripped = stripped.unwrap();
        assert!(!stripped.contains("#include") && stripped.lines().count() == text.lines().count());
    }

    #[test]
    fn a_raw_string_is_never_stripped() {
        assert_eq!(extract("auto source = R\"(\n#include <a.h>\n)\";\n").1, None);
    }
}
