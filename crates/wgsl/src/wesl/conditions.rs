//! `@if`, `@elif` and `@else`, decided in the text.
//!
//! In current WESL, a condition may guard a block of declarations or statements, whose braces are
//! no scope. Our version of wesl does not know that, so it is given the text without such blocks.

use std::ops::Range;

use kernelsmith_model::{SortedMap, sorted};
use wesl::syntax::{BinaryOperator, Expression, LiteralExpression, UnaryOperator};

use crate::tokens::{Token, Tokens};

type Defines = SortedMap<String, String>;

/// Which conditions to decide.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// Those of blocks, and the branches that follow them. wesl decides the others.
    Blocks,
    /// So that a condition stays only as `@if(false)`.
    All,
}

/// An `@if` and the branches after it so far.
#[derive(Clone, Copy, Default)]
struct Chain {
    is_taken: bool,
    /// If so, wesl cannot tell what a later branch follows.
    has_block: bool,
    /// Whether what the last branch guards has ended.
    is_complete: bool,
}

/// One `@if(…)`, `@elif(…)` or `@else`.
struct Branch {
    starts_chain: bool,
    holds: bool,
    /// The index of its last token.
    last: usize,
}

/// Replaces `bytes` with `text`, and as many blanks as keep the later text in its place.
struct Edit {
    bytes: Range<usize>,
    text: &'static str,
}

pub(super) fn is_on(define: &str) -> bool {
    define != "0" && define != "false"
}

/// Every line keeps its number. What is malformed stays, for wesl to report.
pub(super) fn decided(text: &str, defines: &Defines, reach: Reach) -> String {
    let tokens = Tokens::of(text);
    let tokens = tokens.as_slice();
    let blank = |first: usize, last: usize| Edit {
        bytes: tokens[first].start..tokens[last].end(),
        text: "",
    };
    let mut edits = Vec::new();
    let mut chain = None::<Chain>;
    let mut outer_chains = Vec::new();
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        match token.text {
            "{" | "(" => outer_chains.push(chain.take()),
            "}" | ")" => chain = outer_chains.pop().flatten(),
            ";" => match &mut chain {
                Some(open) if !open.is_complete => open.is_complete = true,
                _ => chain = None,
            },
            _ => {}
        }
        if let Some(branch) = Branch::at(at, tokens, text, defines)
            && let Some(before) = if branch.starts_chain { Some(Chain::default()) } else { chain }
        {
            let is_chosen = branch.holds && !before.is_taken;
            let block_end = closing(tokens, branch.last + 1, "{", "}");
            let mut last = branch.last;
            match block_end {
                Some(end) if is_chosen => edits.extend([blank(at, last + 1), blank(end, end)]),
                Some(end) => {
                    edits.push(blank(at, end));
                    last = end;
                }
                None if reach == Reach::Blocks && !before.has_block => {}
                None if is_chosen => edits.push(blank(at, last)),
                None => edits.push(Edit { text: "@if(false)", ..blank(at, last) }),
            }
            chain = Some(Chain {
                is_taken: before.is_taken || is_chosen,
                has_block: before.has_block || block_end.is_some(),
                is_complete: block_end.is_some(),
            });
            at = last;
        }
        at += 1;
    }
    edited(text, edits)
}

impl Branch {
    fn at(at: usize, tokens: &[Token<'_>], text: &str, defines: &Defines) -> Option<Self> {
        if tokens[at].text != "@" {
            return None;
        }
        match tokens.get(at + 1)?.text {
            "else" => Some(Self { starts_chain: false, holds: true, last: at + 1 }),
            keyword @ ("if" | "elif") => {
                let last = closing(tokens, at + 2, "(", ")")?;
                let condition = &text[tokens[at + 2].end()..tokens[last].start];
                let condition = condition.trim_end().trim_end_matches(',').parse().ok()?;
                let holds = holds(&condition, defines)?;
                Some(Self { starts_chain: keyword == "if", holds, last })
            }
            _ => None,
        }
    }
}

/// `None` for what is no condition.
fn holds(condition: &Expression, defines: &Defines) -> Option<bool> {
    match condition {
        Expression::Literal(LiteralExpression::Bool(value)) => Some(*value),
        Expression::TypeOrIdentifier(name) => {
            Some(defines.get(&name.to_string()).is_some_and(|value| is_on(value)))
        }
        Expression::Parenthesized(inner) => holds(&inner.expression, defines),
        Expression::Unary(not) if not.operator == UnaryOperator::LogicalNegation => {
            Some(!holds(&not.operand, defines)?)
        }
        Expression::Binary(binary) => {
            let left = holds(&binary.left, defines)?;
            let right = holds(&binary.right, defines)?;
            match binary.operator {
                BinaryOperator::ShortCircuitAnd => Some(left && right),
                BinaryOperator::ShortCircuitOr => Some(left || right),
                _ => None,
            }
        }
        _ => None,
    }
}

/// The index of the token that closes the one at `first`, if that is an `open`.
fn closing(tokens: &[Token<'_>], first: usize, open: &str, close: &str) -> Option<usize> {
    if tokens.get(first)?.text != open {
        return None;
    }
    let mut depth = 0;
    for (offset, token) in tokens[first..].iter().enumerate() {
        depth += i64::from(token.text == open) - i64::from(token.text == close);
        if depth == 0 {
            return Some(first + offset);
        }
    }
    None
}

fn edited(text: &str, mut edits: Vec<Edit>) -> String {
    sorted::sort_by_key(&mut edits, |edit| edit.bytes.start);
    let mut output = String::with_capacity(text.len());
    let mut done = 0;
    for edit in edits {
        // Edits overlap only where brackets do not match.
        let Some(kept) = text.get(done..edit.bytes.start) else { continue };
        output.push_str(kept);
        output.push_str(edit.text);
        done = edit.bytes.end;
        for (offset, byte) in text[edit.bytes].bytes().enumerate() {
            if byte == b'\n' {
                output.push('\n');
            } else if offset >= edit.text.len() {
                output.push(' ');
            }
        }
    }
    output + &text[done..]
}
