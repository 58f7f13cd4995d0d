//! The C that nvcc's front end writes. It is regular: one declarator a declaration, and constants in
//! place of expressions.

/// Adds the words, numbers and marks of `line` to `tokens`.
pub(super) fn push_tokens<'t>(line: &'t str, tokens: &mut Vec<&'t str>) {
    let mut rest = line.trim_ascii_start();
    while !rest.is_empty() {
        let word_length = rest.bytes().position(|byte| !is_word_byte(byte)).unwrap_or(rest.len());
        let (token, after) = rest.split_at(word_length.max(1));
        tokens.push(token);
        rest = after.trim_ascii_start();
    }
}

pub(super) fn tokens(line: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    push_tokens(line, &mut tokens);
    tokens
}

/// The tokens before the first that is one of `ends`.
pub(super) fn before<'a, 't>(tokens: &'a [&'t str], ends: &[&str]) -> &'a [&'t str] {
    let length = tokens.iter().position(|token| ends.contains(token)).unwrap_or(tokens.len());
    &tokens[..length]
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'\\' | 0x80..)
}

/// How a token changes the depth of brackets.
fn nesting(token: &str) -> isize {
    match token {
        "(" | "{" => 1,
        ")" | "}" => -1,
        _ => 0,
    }
}

/// The parts between those `separator`s that are outside all brackets.
pub(super) fn split<'a, 't>(tokens: &'a [&'t str], separator: &str) -> Vec<&'a [&'t str]> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (at, &token) in tokens.iter().enumerate() {
        depth += nesting(token);
        if depth == 0 && token == separator {
            if start < at {
                parts.push(&tokens[start..at]);
            }
            start = at + 1;
        }
    }
    if start < tokens.len() {
        parts.push(&tokens[start..]);
    }
    parts
}

/// What lies between the first `opening` bracket and the one that closes it.
pub(super) fn inside<'a, 't>(tokens: &'a [&'t str], opening: &str) -> Option<&'a [&'t str]> {
    let after_opening = tokens.get(before(tokens, &[opening]).len() + 1..)?;
    let mut depth = 1;
    for (at, token) in after_opening.iter().enumerate() {
        depth += nesting(token);
        if depth == 0 {
            return Some(&after_opening[..at]);
        }
    }
    None
}

pub(super) fn without_attributes<'t>(mut tokens: &[&'t str]) -> Vec<&'t str> {
    let mut kept = Vec::new();
    while let [token, rest @ ..] = tokens {
        tokens = rest;
        if matches!(*token, "__attribute__" | "__declspec") && rest.first() == Some(&"(") {
            tokens = inside(rest, "(").map_or(&[], |arguments| &rest[arguments.len() + 2..]);
        } else {
            kept.push(*token);
        }
    }
    kept
}

/// The start of a declaration, up to its name.
pub(super) struct Declarator<'t> {
    pub(super) name: &'t str,
    /// What follows `struct`, `union` or `enum`.
    pub(super) tag: Option<&'t str>,
    /// The words before the name.
    pub(super) words: Vec<&'t str>,
}

impl<'t> Declarator<'t> {
    pub(super) fn read(declaration: &[&'t str]) -> Self {
        let tokens = without_attributes(declaration);
        let mut words: Vec<&str> = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            // The name is inside the parentheses of `(*rows)[4]` and of `__val_param(it)`.
            let encloses_name = tokens.get(at + 1).is_some_and(|next| matches!(*next, "*" | "("))
                || words.last() == Some(&"__val_param");
            match *token {
                "(" if encloses_name => {}
                "(" | ")" | "[" | ":" | "{" => break,
                "*" => {}
                word => words.push(word),
            }
        }
        let keyword_at = before(&words, &["struct", "union", "enum"]).len();
        let tag = words.get(keyword_at + 1).copied();
        Self { name: words.pop().unwrap_or_default(), tag, words }
    }
}
