//! Splits PTX text into statements.
//!
//! Every byte of every module passes through here at opt-level 0, where an iterator adapter costs
//! several calls per item. Hence the plain loops.

use kernelsmith_inspect::c_text::{comment_end, line_end};

/// One unit of PTX. Comments and debug sections are passed over.
#[derive(Clone, Copy)]
pub(super) enum Statement<'a> {
    Open,
    Close,
    /// The comment with which LLVM begins (`true`) or ends inline assembly.
    Assembly(bool),
    /// A whole `.loc` line.
    Loc(&'a str),
    /// Any other directive, up to the `;`, the end of its line or the `{` of a function's body.
    Directive(&'a str),
    Label(&'a str),
    /// The predicate of the instruction that follows, without its `@`.
    Guard(&'a str),
    /// An instruction that has no operands, such as `ret`, without its guard.
    Bare(&'a str),
    /// Any other instruction without its guard. `operands` may hold comments.
    Instruction {
        opcode: &'a str,
        operands: &'a str,
    },
}

pub(super) struct Statements<'a> {
    text: &'a str,
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Statements<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, bytes: text.as_bytes(), at: 0 }
    }

    /// The text that has not been read yet.
    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn take(&mut self, end: usize) -> &'a str {
        let taken = &self.text[self.at..end];
        self.at = end;
        taken
    }

    fn directive(&mut self) -> Option<Statement<'a>> {
        let end = match &self.text[self.at..word_end(self.bytes, self.at)] {
            ".section" => {
                self.at = section_end(self.bytes, self.at);
                return None;
            }
            ".file" | ".version" | ".target" | ".address_size" => line_end(self.bytes, self.at),
            _ => self.statement_end(true),
        };
        Some(Statement::Directive(self.take(end)))
    }

    /// Reads an instruction, a label or a guard.
    fn instruction(&mut self) -> Statement<'a> {
        let opcode = self.take(word_end(self.bytes, self.at));
        self.at = blank_end(self.bytes, self.at);
        match (opcode.as_bytes(), &self.bytes[self.at..]) {
            (_, [mark @ (b':' | b';'), ..]) => {
                self.at += 1;
                if *mark == b';' { Statement::Bare(opcode) } else { Statement::Label(opcode) }
            }
            ([b'@', ..], _) => Statement::Guard(&opcode[1..]),
            _ => Statement::Instruction { opcode, operands: self.take(self.statement_end(false)) },
        }
    }

    fn statement_end(&self, mut may_have_body: bool) -> usize {
        let bytes = self.bytes;
        let length = self.bytes.len();
        let mut at = self.at;
        while at < length {
            match bytes[at] {
                b';' => return at,
                b'{' if may_have_body => return at,
                b'=' => may_have_body = false,
                b'/' => at = comment_end(bytes, at) - 1,
                _ => {}
            }
            at += 1;
        }
        length
    }
}

impl<'a> Iterator for Statements<'a> {
    type Item = Statement<'a>;

    fn next(&mut self) -> Option<Statement<'a>> {
        loop {
            self.at = blank_end(self.bytes, self.at);
            let statement = match self.bytes[self.at..] {
                [] => return None,
                [b'.', b'l', b'o', b'c', b' ' | b'\t', ..] => {
                    Some(Statement::Loc(self.take(line_end(self.bytes, self.at))))
                }
                [b'.', ..] => self.directive(),
                [b'/', ..] => match self.take(comment_end(self.bytes, self.at)).trim_ascii_end() {
                    "// begin inline asm" => Some(Statement::Assembly(true)),
                    "// end inline asm" => Some(Statement::Assembly(false)),
                    _ => None,
                },
                [mark @ (b'{' | b'}' | b';'), ..] => {
                    self.at += 1;
                    match mark {
                        b'{' => Some(Statement::Open),
                        b'}' => Some(Statement::Close),
                        _ => None,
                    }
                }
                _ => Some(self.instruction()),
            };
            if let Some(statement) = statement {
                return Some(statement);
            }
        }
    }
}

fn blank_end(bytes: &[u8], mut at: usize) -> usize {
    let length = bytes.len();
    while at < length && bytes[at] <= b' ' {
        at += 1;
    }
    at
}

/// The start of the line after the `}` of the `.section` at `at`.
pub(super) fn section_end(bytes: &[u8], mut at: usize) -> usize {
    let length = bytes.len();
    while at < length && bytes[at] != b'}' {
        at = if bytes[at] == b'/' { comment_end(bytes, at) } else { at + 1 };
    }
    line_end(bytes, at)
}

/// The end of an opcode or a label. The `::` of `ld.shared::cta` does not end it.
fn word_end(bytes: &[u8], mut at: usize) -> usize {
    let length = bytes.len();
    while at < length {
        match bytes[at] {
            b':' if bytes.get(at + 1) == Some(&b':') => at += 2,
            0..=b' ' | b':' | b';' | b'[' | b'{' | b'(' => break,
            _ => at += 1,
        }
    }
    at
}

/// Splits part of a statement into words and single marks, without blanks and comments.
pub(super) fn tokens(text: &str) -> Vec<&str> {
    let bytes = text.as_bytes();
    let length = text.len();
    let mut tokens = Vec::new();
    let mut at = blank_end(bytes, 0);
    while at < length {
        let start = at;
        while at < length
            && matches!(bytes[at], b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'%' | b'$' | b'.' | 128..)
        {
            at += 1;
        }
        if bytes[start] == b'/' {
            at = comment_end(bytes, at);
        } else {
            at += usize::from(at == start);
            tokens.push(&text[start..at]);
        }
        at = blank_end(bytes, at);
    }
    tokens
}

/// Whether a token names a register, a variable or a function.
pub(super) fn is_name(token: &str) -> bool {
    matches!(token.as_bytes(), [b'a'..=b'z' | b'A'..=b'Z' | b'%' | b'$', ..] | [b'_', _, ..])
}

pub(super) fn first_name<'a>(tokens: &[&'a str]) -> Option<&'a str> {
    tokens.iter().find(|token| is_name(token)).copied()
}

/// The tokens that [are names](is_name).
pub(super) fn names<'a>(tokens: &[&'a str]) -> Vec<&'a str> {
    let mut names = Vec::new();
    for &token in tokens {
        if is_name(token) {
            names.push(token);
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_guards_and_comments_do_not_hide_an_instruction() {
        let text =
            "again : /* st.u8 [a], 0; */ { @!p ld.shared::cta.u8 a, // b; c\n [d];L:st.u8[d],a;}";
        let found: Vec<_> = Statements::new(text)
            .filter_map(|statement| match statement {
                Statement::Instruction { opcode, operands } => {
                    Some((opcode, tokens(operands).concat()))
                }
                _ => None,
            })
            .collect();
        assert_eq!(found, [("ld.shared::cta.u8", "a,[d]".into()), ("st.u8", "[d],a".into())]);
    }
}
