//! Splits the text of LLVM's IR, at the marks that are outside all brackets and strings.

/// The parts of `text` between its `separator`s, trimmed, and without the empty ones.
fn split(text: &str, separator: u8) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut add = |part: &'_ str, start: usize| {
        if !part.trim_ascii().is_empty() {
            parts.push(text[start..start + part.len()].trim_ascii());
        }
    };
    let mut depth = 0_usize;
    let mut is_quoted = false;
    let mut start = 0;
    for (at, &byte) in text.as_bytes().iter().enumerate() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
            _ if byte == separator && depth == 0 => {
                add(&text[start..at], start);
                start = at + 1;
            }
            _ => {}
        }
    }
    add(&text[start..], start);
    parts
}

/// The items of a list with commas.
pub(super) fn items(text: &str) -> Vec<&str> {
    split(text, b',')
}

pub(super) fn words(text: &str) -> Vec<&str> {
    split(text, b' ')
}

/// What is between the first and the last character of a group in brackets.
pub(super) fn inside(group: &str) -> &str {
    group.get(1..group.len().saturating_sub(1)).unwrap_or_default()
}

/// The name and the items of the first word such as `@f(a, b)` or `%p(a)`, and the words before it.
pub(super) fn call<'w, 'a>(words: &'w [&'a str]) -> Option<(&'w [&'a str], &'a str, Vec<&'a str>)> {
    for (at, word) in words.iter().enumerate() {
        if word.starts_with(['@', '%', '"']) && word.ends_with(')') {
            // A name in quotes may hold a parenthesis.
            let from = match word.match_indices('"').nth(1) {
                Some((end, _)) if word.as_bytes()[..2].contains(&b'"') => end,
                _ => 0,
            };
            let (name, list) = word.split_at(from + word[from..].find('(')?);
            return Some((&words[..at], name, items(inside(list))));
        }
    }
    None
}

/// The value of a named field in `!DIThing(line: 7, scope: !3)`.
pub(super) fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    let fields = inside(&node[node.find('(')?..]);
    items(fields).into_iter().find_map(|field| field.strip_prefix(name)?.strip_prefix(": "))
}

/// The name of the metadata that says where in the source an instruction is.
pub(super) fn debug_place(instruction: &str) -> Option<&str> {
    instruction.rsplit_once("!dbg ")?.1.split(',').next()
}
