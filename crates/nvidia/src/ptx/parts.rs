//! Splits a module into its top-level declarations, so that several modules can be merged.

use std::collections::HashMap;
use std::ops::Range;

use kernelsmith_inspect::Malformed;
use kernelsmith_model::impl_binary;

use super::header::Header;
use super::lex::{Statement, Statements, is_name, tokens};

#[derive(Debug)]
pub struct Part {
    /// The symbol, or a directive such as `.target`.
    pub name: String,
    pub kind: PartKind,
    /// The part's text, without the comments before it.
    pub range: Range<usize>,
    /// The shared variables that were moved into this function, since no other uses them.
    pub demoted: Vec<Part>,
}

impl_binary!(Part { name, kind, range, demoted });

/// In the order in which nvcc writes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PartKind {
    Directive,
    /// A function without its body.
    Prototype,
    Variable,
    Function,
}

impl_binary!(
    enum PartKind {
        Directive,
        Prototype,
        Variable,
        Function,
    }
);

/// What stands before a [demoted](Part::demoted) variable.
pub const DEMOTED: &str = "\n\t// demoted variable\n\t";

/// The parts of a module that has no line information.
pub fn read(ptx: &str) -> Result<Vec<Part>, Malformed> {
    let mut statements = Statements::new(ptx);
    let mut parts = Vec::new();
    while let Some(statement) = statements.next() {
        let Statement::Directive(text) = statement else {
            return Err(Malformed::new("the PTX has code outside a function"));
        };
        let words = tokens(text.split_once('=').map_or(text, |(declaration, _)| declaration));
        let function = Header::parse(&words).map(|header| header.symbol);
        let is_variable = words.iter().any(|it| matches!(*it, ".global" | ".const" | ".shared"));
        let has_body = statements.rest().starts_with('{');
        let (name, kind) = match words[..] {
            [first @ (".version" | ".target" | ".address_size"), ..] => {
                (Some(first), PartKind::Directive)
            }
            _ if is_variable && function.is_none() => (variable(&words), PartKind::Variable),
            _ if has_body => (function, PartKind::Function),
            _ => (function, PartKind::Prototype),
        };
        let name = name.ok_or_else(|| Malformed(format!("the PTX has `{text:.40}`")))?.to_owned();
        let demoted = if has_body { pass_body(ptx, &mut statements)? } else { Vec::new() };
        parts.push(Part { name, kind, range: range(ptx, text, &statements), demoted });
    }
    Ok(parts)
}

fn variable<'a>(words: &[&'a str]) -> Option<&'a str> {
    words.iter().copied().find(|it| is_name(it))
}

/// From `first` to the end of the statement that was read last.
fn range(ptx: &str, first: &str, statements: &Statements<'_>) -> Range<usize> {
    let rest = statements.rest();
    let end = ptx.len() - rest.len() + usize::from(rest.starts_with(';'));
    first.as_ptr().addr() - ptx.as_ptr().addr()..end
}

/// Reads up to the `}` that ends a body, and returns its demoted variables.
fn pass_body(ptx: &str, statements: &mut Statements<'_>) -> Result<Vec<Part>, Malformed> {
    let mut depth = 0_usize;
    let mut demoted = Vec::new();
    while let Some(statement) = statements.next() {
        match statement {
            Statement::Open => depth += 1,
            Statement::Close if depth <= 1 => return Ok(demoted),
            Statement::Close => depth -= 1,
            Statement::Directive(text) if text.starts_with(".shared") => {
                let range = range(ptx, text, statements);
                let kind = PartKind::Variable;
                let name =
                    variable(&tokens(text)).filter(|_| ptx[..range.start].ends_with(DEMOTED));
                demoted.extend(name.map(|it| Part {
                    name: it.into(),
                    kind,
                    range,
                    demoted: vec![],
                }));
            }
            _ => {}
        }
    }
    Err(Malformed::new("the PTX ends in the middle of a function"))
}

/// The symbols in a variable's initial value.
pub fn named_by(variable: &str) -> Vec<&str> {
    let initial = variable.split_once('=').map_or("", |(_, initial)| initial);
    // A table of bytes can be megabytes long.
    let has_names = initial.contains(|c: char| c.is_alphabetic() || matches!(c, '_' | '$'));
    if has_names { tokens(initial).into_iter().filter(|it| is_name(it)).collect() } else { vec![] }
}

/// Whether two parts differ only in comments, and in names that hold the function's number.
pub fn are_alike(one: &str, other: &str) -> bool {
    one == other || numbered(one) == numbered(other)
}

fn numbered(text: &str) -> Vec<Result<usize, &str>> {
    let mut numbers = HashMap::new();
    let number = |token| {
        let next = numbers.len();
        let is_local = ["$L__", "__local_depot"].iter().any(|start| str::starts_with(token, start));
        if is_local { Ok(*numbers.entry(token).or_insert(next)) } else { Err(token) }
    };
    tokens(text).into_iter().map(number).collect()
}
