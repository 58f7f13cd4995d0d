//! Splits preprocessed C++ into tokens.
//!
//! Megabytes of headers pass through here at opt-level 0, hence the plain loops.

use std::ops::Range;

use kernelsmith_inspect::c_text::{line_end, quoted_end};
use kernelsmith_inspect::preprocessed::{Marker, marker, unescape};

use crate::unshardable::Unshardable;

/// A shard keeps the lines of its code, but not the columns.
const COLUMN: &str = "__builtin_COLUMN";
const MUTABLE: &str = "mutable";

#[derive(Clone, Copy)]
pub(crate) enum TokenKind {
    Word,
    /// A number, a character or a string.
    Literal,
    /// One byte of punctuation.
    Mark(u8),
    /// A line that starts with `#` and is not a line marker: mostly a pragma.
    Directive,
}

#[derive(Clone, Copy)]
pub(crate) struct Token {
    pub(crate) kind: TokenKind,
    pub(crate) start: usize,
    pub(crate) end: usize,
    pub(crate) line: u32,
    /// An index into [`Tokens::origins`].
    pub(crate) origin: usize,
}

/// The file that the tokens after a line marker are from.
pub(crate) struct MarkedFile<'a> {
    /// The path, as the line marker spells it.
    pub(crate) file: &'a str,
    pub(crate) is_system: bool,
    pub(crate) is_toolkit: bool,
}

pub struct Tokens<'a> {
    pub text: &'a str,
    pub(crate) list: Vec<Token>,
    pub(crate) origins: Vec<MarkedFile<'a>>,
    /// The user's code uses `mutable`, so a `const` object may still change.
    pub(crate) has_mutable: bool,
}

impl<'a> Tokens<'a> {
    pub fn read(text: &'a str, is_toolkit: &dyn Fn(&str) -> bool) -> Result<Self, Unshardable> {
        let bytes = text.as_bytes();
        let length = text.len();
        let unmarked = MarkedFile { file: "", is_system: false, is_toolkit: false };
        let mut tokens =
            Self { text, list: Vec::new(), origins: vec![unmarked], has_mutable: false };
        let mut at = 0;
        let mut line = 1_u32;
        let mut origin = 0;
        while at < length {
            let start = at;
            at += 1;
            let kind = match bytes[start] {
                b'\n' => {
                    line = line.saturating_add(1);
                    continue;
                }
                0..=b' ' => continue,
                b'#' => {
                    at = line_end(bytes, start);
                    let directive = text[start..at].trim_ascii_end();
                    if let Some(marker) = marker(directive) {
                        line = marker.line;
                        origin = tokens.enter(&marker, is_toolkit);
                        continue;
                    }
                    at = start + directive.len();
                    TokenKind::Directive
                }
                b'"' | b'\'' => {
                    at = quoted_end(bytes, start).ok_or("a literal has no end")?;
                    TokenKind::Literal
                }
                b'0'..=b'9' => {
                    at = number_end(bytes, at);
                    TokenKind::Literal
                }
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 128.. => {
                    at = word_end(bytes, at);
                    if at < length && bytes[at] == b'"' && is_raw_prefix(&text[start..at]) {
                        at = raw_end(text, at).ok_or("a raw string has no end")?;
                        let kind = TokenKind::Literal;
                        tokens.list.push(Token { kind, start, end: at, line, origin });
                        line = line.saturating_add(count_lines(&text[start..at]));
                        continue;
                    }
                    if at - start == COLUMN.len() && text[start..at] == *COLUMN {
                        return Err("it uses `__builtin_COLUMN`".into());
                    }
                    tokens.has_mutable |= at - start == MUTABLE.len()
                        && !tokens.origins[origin].is_toolkit
                        && text[start..at] == *MUTABLE;
                    TokenKind::Word
                }
                b'/' if matches!(bytes.get(at), Some(b'/' | b'*')) => {
                    return Err("the preprocessor has kept comments".into());
                }
                b'<' | b'%' if matches!(bytes[start..], [b'<', b'%', ..] | [b'%', b'>', ..]) => {
                    return Err("it spells braces as digraphs".into());
                }
                mark => TokenKind::Mark(mark),
            };
            tokens.list.push(Token { kind, start, end: at, line, origin });
        }
        Ok(tokens)
    }

    /// Returns the index of the new origin.
    fn enter(&mut self, marker: &Marker<'a>, is_toolkit: &dyn Fn(&str) -> bool) -> usize {
        let Marker { file, is_system, .. } = *marker;
        let is_toolkit = match self.origins.last() {
            Some(last) if last.file == file => last.is_toolkit,
            _ => is_toolkit(&unescape(file)),
        };
        self.origins.push(MarkedFile { file, is_system, is_toolkit });
        self.origins.len() - 1
    }

    /// The refusal of a declaration, at token `start`, whose `static` variable every shard would have.
    pub(crate) fn common_state(&self, start: usize) -> Unshardable {
        let token = self.list[start];
        let file = self.origins[token.origin].file;
        format!("every shard would have the `static` variable below {file}:{}", token.line).into()
    }

    /// The text of the token at `index`, or an empty string past the last token.
    pub(crate) fn spelling(&self, index: usize) -> &'a str {
        self.list.get(index).map_or("", |token| &self.text[token.start..token.end])
    }

    /// Whether `range` has what CUDA's `__name__` becomes: `__attribute__((name))`, or for MSVC
    /// `__declspec(__name__)`.
    pub(crate) fn has_attribute(&self, range: Range<usize>, name: &str) -> bool {
        let is_named = |at| self.spelling(at).trim_matches('_') == name;
        for at in range {
            if matches!(self.spelling(at), "__attribute__" | "__declspec")
                && (is_named(at + 2) || is_named(at + 3))
            {
                return true;
            }
        }
        false
    }
}

pub(crate) fn word_end(bytes: &[u8], mut at: usize) -> usize {
    let length = bytes.len();
    while at < length
        && matches!(bytes[at], b'a'..=b'z' | b'_' | b'A'..=b'Z' | b'0'..=b'9' | b'$' | 128..)
    {
        at += 1;
    }
    at
}

/// The `'` in `1'000` is a digit separator, and starts no character literal.
fn number_end(bytes: &[u8], mut at: usize) -> usize {
    loop {
        at = word_end(bytes, at);
        match bytes[at..] {
            [b'.', ..] | [b'\'', b'0'..=b'9' | b'a'..=b'f' | b'A'..=b'F', ..] => at += 1,
            _ => return at,
        }
    }
}

fn count_lines(literal: &str) -> u32 {
    literal.matches('\n').count().try_into().unwrap_or(u32::MAX)
}

fn is_raw_prefix(word: &str) -> bool {
    matches!(word, "R" | "LR" | "uR" | "UR" | "u8R")
}

fn raw_end(text: &str, quote: usize) -> Option<usize> {
    let open = quote + text[quote..].find('(')?;
    let close = format!("){}\"", &text[quote + 1..open]);
    Some(open + text[open..].find(&close)? + close.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_hide_what_they_hold_and_lines_are_counted_through_them() {
        let text =
            "# 7 \"k.cu\"\n1'000 '}' \"\\\"{\" R\"x(\n# 1 \"no\"\n)\" })x\" é\n#pragma unroll\n;";
        let tokens = Tokens::read(text, &|_| false).unwrap();
        let found =
            tokens.list.iter().map(|it| (it.line, text[it.start..].chars().next().unwrap()));
        let expected = [(7, '1'), (7, '\''), (7, '"'), (7, 'R'), (9, 'é'), (10, '#'), (11, ';')];
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }

    #[test]
    fn text_that_would_hide_a_brace_or_ask_for_a_column_is_unshardable() {
        for text in ["\"open", "R\"(open", "/* { */", "void f() <% %>", "__builtin_COLUMN()"] {
            assert!(Tokens::read(text, &|_| false).is_err(), "{text}");
        }
    }
}
