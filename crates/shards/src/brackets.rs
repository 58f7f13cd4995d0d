//! Skips over bracketed groups of tokens.

use std::ops::Range;

use crate::tokens::{TokenKind, Tokens};

/// Words whose parentheses are not a parameter list.
const SPECIFIERS: &[&str] = &["__attribute__", "__declspec", "alignas", "decltype", "noexcept"];

/// The tokens up to the body or the `;`, without attributes. A bracketed group is reduced to its
/// opening bracket.
pub(crate) fn outer_tokens(tokens: &Tokens<'_>, range: Range<usize>) -> Option<Vec<usize>> {
    let mut outer = Vec::new();
    let mut at = range.start;
    while at < range.end {
        match (tokens.spelling(at), tokens.spelling(at + 1)) {
            ("[", "[") => at = group_end(tokens, at..range.end)?,
            ("noexcept", next) if next != "(" => at += 1,
            (word, "(") if SPECIFIERS.contains(&word) => at = group_end(tokens, at + 1..range.end)?,
            (spelling, _) => {
                outer.push(at);
                at = match spelling {
                    "{" | ";" => return Some(outer),
                    "(" | "<" => group_end(tokens, at..range.end)?,
                    _ => at + 1,
                };
            }
        }
    }
    None
}

/// The index just after the bracket that closes the first token of `range`.
pub(crate) fn group_end(tokens: &Tokens<'_>, range: Range<usize>) -> Option<usize> {
    let mut depth = 0_usize;
    let mut angles = 0_usize;
    for at in range {
        match tokens.list[at].kind {
            TokenKind::Mark(b'(' | b'[' | b'{') => depth += 1,
            TokenKind::Mark(b')' | b']' | b'}') => depth = depth.checked_sub(1)?,
            TokenKind::Mark(b'<') if depth == 0 => angles += 1,
            TokenKind::Mark(b'>') if depth == 0 => angles = angles.checked_sub(1)?,
            _ => {}
        }
        if depth + angles == 0 {
            return Some(at + 1);
        }
    }
    None
}
