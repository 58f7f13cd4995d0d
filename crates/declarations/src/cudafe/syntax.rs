//! The C that nvcc's front end writes. It is regular: one declarator a declaration, and constants in
//! place of expressions.

/// The words, numbers and marks of one line.
pub(super) fn tokens(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = line;
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let length = rest.bytes().position(|byte| !is_word_byte(byte)).unwrap_or(rest.len()).max(1);
        let token;
        (token, rest) = rest.split_at_checked(length)?;
        Some(token)
    })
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
    let mut depth = 0;
    let parts = tokens.split(|token| {
        depth += nesting(token);
        depth == 0 && *token == separator
    });
    parts.filter(|part| !part.is_empty()).collect()
}

/// What lies between the first `opening` bracket and the one that closes it.
pub(super) fn inside<'a, 't>(tokens: &'a [&'t str], opening: &str) -> Option<&'a [&'t str]> {
    let start = tokens.iter().position(|token| *token == opening)?;
    let mut depth = 0;
    let length = tokens[start..].iter().position(|token| {
        depth += nesting(token);
        depth == 0
    })?;
    Some(&tokens[start + 1..start + length])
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
        let keyword = words.iter().position(|word| matches!(*word, "struct" | "union" | "enum"));
        let tag = keyword.and_then(|at| words.get(at + 1)).copied();
        Self { name: words.pop().unwrap_or_default(), tag, words }
    }
}
