//! Splits a module into its top-level declarations, so that several modules can be merged.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::header::Header;
use super::lex::{Statement, Statements, is_name, tokens};
use crate::inspect::Malformed;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Part {
    /// The symbol, or a directive such as `.target`.
    pub(crate) name: String,
    /// The part is a forward declaration of a function that the same module defines.
    pub(crate) is_prototype: bool,
    /// The part's text, without the comments before it.
    pub(crate) range: Range<usize>,
}

/// The parts of a module that has no line information.
pub(crate) fn read(ptx: &str) -> Result<Vec<Part>, Malformed> {
    let (mut statements, mut parts) = (Statements::new(ptx), Vec::new());
    while let Some(statement) = statements.next() {
        let Statement::Directive(text) = statement else {
            return Err(Malformed::new("the PTX has code outside a function"));
        };
        let words = tokens(text.split_once('=').map_or(text, |(declaration, _)| declaration));
        let function = Header::parse(&words).map(|header| header.symbol);
        let is_variable = words.iter().any(|it| matches!(*it, ".global" | ".const" | ".shared"));
        let name = match words[..] {
            [first @ (".version" | ".target" | ".address_size"), ..] => Some(first),
            _ if is_variable && function.is_none() => words.iter().copied().find(|it| is_name(it)),
            _ => function,
        };
        let name = name.ok_or_else(|| Malformed(format!("the PTX has `{text:.40}`")))?;
        let has_body = statements.rest().starts_with('{');
        if has_body {
            pass_body(&mut statements)?;
        }
        let rest = statements.rest();
        let end = ptx.len() - rest.len() + usize::from(rest.starts_with(';'));
        parts.push(Part {
            name: name.to_owned(),
            is_prototype: function.is_some() && !has_body && !words.contains(&".extern"),
            range: text.as_ptr().addr() - ptx.as_ptr().addr()..end,
        });
    }
    Ok(parts)
}

/// Reads up to the `}` that ends a body.
fn pass_body(statements: &mut Statements<'_>) -> Result<(), Malformed> {
    let mut depth = 0_usize;
    for statement in statements {
        match statement {
            Statement::Open => depth += 1,
            Statement::Close if depth <= 1 => return Ok(()),
            Statement::Close => depth -= 1,
            _ => {}
        }
    }
    Err(Malformed::new("the PTX ends in the middle of a function"))
}

/// Whether two parts differ only in comments, and in names that hold the function's number.
pub(crate) fn are_alike(one: &str, other: &str) -> bool {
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
