//! Splits a module into its top-level declarations, so that several modules can be merged.

use std::collections::HashMap;
use std::ops::Range;

use kernelsmith_inspect::Malformed;
use kernelsmith_model::impl_binary;

use super::header::Header;
use super::lex::{Statement, Statements, first_name, names, tokens};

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
        let has_body = statements.rest().starts_with('{');
        let Some((name, kind)) = classify(text, has_body) else {
            return Err(Malformed(format!("the PTX has `{text:.40}`")));
        };
        let demoted = if has_body { pass_body(ptx, &mut statements)? } else { Vec::new() };
        let range = range(ptx, text, &statements);
        parts.push(Part { name: name.to_owned(), kind, range, demoted });
    }
    Ok(parts)
}

/// The name and the kind of the part that a top-level directive starts.
fn classify(directive: &str, has_body: bool) -> Option<(&str, PartKind)> {
    let (declaration, _) = directive.split_once('=').unwrap_or((directive, ""));
    let words = tokens(declaration);
    if let [first @ (".version" | ".target" | ".address_size"), ..] = words[..] {
        return Some((first, PartKind::Directive));
    }
    if let Some(header) = Header::parse(&words) {
        let kind = if has_body { PartKind::Function } else { PartKind::Prototype };
        return Some((header.symbol, kind));
    }
    if words.iter().any(|word| matches!(*word, ".global" | ".const" | ".shared")) {
        return Some((first_name(&words)?, PartKind::Variable));
    }
    None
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
                if ptx[..range.start].ends_with(DEMOTED)
                    && let Some(name) = first_name(&tokens(text))
                {
                    let name = name.to_owned();
                    demoted.push(Part {
                        name,
                        kind: PartKind::Variable,
                        range,
                        demoted: Vec::new(),
                    });
                }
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
    if has_names { names(&tokens(initial)) } else { Vec::new() }
}

/// Whether two parts differ only in comments, and in names that hold the function's number.
pub fn are_alike(one: &str, other: &str) -> bool {
    one == other || comparable_tokens(one) == comparable_tokens(other)
}

#[derive(PartialEq)]
enum Comparable<'a> {
    /// A name that holds the function's number, as the count of such names before its first use.
    Local(usize),
    Verbatim(&'a str),
}

fn comparable_tokens(text: &str) -> Vec<Comparable<'_>> {
    let mut numbers = HashMap::new();
    let mut comparable = Vec::new();
    for token in tokens(text) {
        if token.starts_with("$L__") || token.starts_with("__local_depot") {
            let next = numbers.len();
            comparable.push(Comparable::Local(*numbers.entry(token).or_insert(next)));
        } else {
            comparable.push(Comparable::Verbatim(token));
        }
    }
    comparable
}
