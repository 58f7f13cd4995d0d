//! Reads the head of a declaration in the C that nvcc's front end writes.

use crate::tokens::word_end;

/// The part of a declaration that says what is declared.
pub(crate) struct Declarator<'a> {
    pub(crate) name: &'a str,
    pub(crate) has_parameters: bool,
    /// The object itself is `const`, and not only what it points to.
    pub(crate) is_const: bool,
}

impl<'a> Declarator<'a> {
    pub(crate) fn of(head: &'a str) -> Self {
        let bytes = head.as_bytes();
        let mut found = Self { name: "", has_parameters: false, is_const: false };
        let mut at = 0;
        while at < bytes.len() {
            let end = word_end(bytes, at);
            let word = &head[at..end];
            if word.is_empty() {
                match bytes[at] {
                    b'*' => found.is_const = false,
                    b'(' if head[at + 1..].trim_ascii_start().starts_with('*') => {}
                    b'(' => return Self { has_parameters: true, ..found },
                    b')' | b'[' => return found,
                    _ => {}
                }
                at += 1;
            } else if word.starts_with("__") && word.ends_with("__") {
                at = attribute_end(bytes, end);
            } else {
                found.is_const |= word == "const";
                found.name = word;
                at = end;
            }
        }
        found
    }
}

/// Passes over the arguments of an attribute whose name ends at `at`, if it has any.
fn attribute_end(bytes: &[u8], mut at: usize) -> usize {
    let mut depth = 0_usize;
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'(' => depth += 1,
            _ if depth == 0 => break,
            b')' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    at
}
