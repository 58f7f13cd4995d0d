//! One quick pass over a module: its functions, and which of them need data-flow analysis.

use std::collections::HashSet;

use super::header::{Header, split_list};
use super::lex::{Statement, Statements, is_name, tokens};
use super::lines::Files;
use super::opcode::{Opcode, Space};
use crate::inspect::Malformed;
use crate::model::CudaTarget;

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub(super) target: Option<CudaTarget>,
    /// The module was compiled with `-G`.
    pub(super) is_debug: bool,
    pub(super) files: Files,
    /// The functions that have a body.
    pub(super) functions: Vec<Function<'a>>,
    /// The variables in global and constant memory.
    pub(super) variables: HashSet<&'a str>,
    /// The names that those variables are initialised with.
    pub(super) initial_names: HashSet<&'a str>,
}

#[derive(Default)]
pub(super) struct Function<'a> {
    pub(super) header: Header<'a>,
    pub(super) body: &'a str,
    /// The first `.loc`, which is the line that defines the function.
    pub(super) first_loc: Option<&'a str>,
    pub(super) calls: Vec<Call<'a>>,
    pub(super) has_generic_access: bool,
    pub(super) changes_precision: bool,
    pub(super) has_alloca: bool,
}

/// The operands of a `call`.
pub(super) struct Call<'a> {
    pub(super) results: Vec<&'a str>,
    /// A function, or the register that points at one.
    pub(super) callee: &'a str,
    pub(super) arguments: Vec<&'a str>,
    pub(super) is_indirect: bool,
}

impl<'a> Call<'a> {
    pub(super) fn parse(operands: &'a str) -> Option<Self> {
        let mut tokens = tokens(operands);
        tokens.retain(|token| !matches!(*token, "," | "-"));
        let (results, rest) = split_list(&tokens);
        let (callee, rest) = rest.split_first()?;
        let (arguments, prototype) = split_list(rest);
        Some(Self {
            results: results.to_vec(),
            callee,
            arguments: arguments.to_vec(),
            is_indirect: !prototype.is_empty(),
        })
    }
}

impl<'a> Outline<'a> {
    pub(super) fn read(ptx: &'a str, is_toolkit: &dyn Fn(&str) -> bool) -> Result<Self, Malformed> {
        let mut statements = Statements::new(ptx);
        match statements.next() {
            Some(Statement::Directive(first)) if first.starts_with(".version") => {}
            _ => return Err(Malformed::new("the PTX does not start with `.version`")),
        }
        let mut outline = Self::default();
        let mut header: Option<Header> = None;
        while let Some(statement) = statements.next() {
            match statement {
                Statement::Directive(text) if text.starts_with(".file") => {
                    outline.files.declare(text, is_toolkit);
                }
                Statement::Directive(text)
                    if statements.rest().is_empty() && text.contains('(') =>
                {
                    return Err(Malformed::new("the PTX ends in the middle of a declaration"));
                }
                Statement::Directive(text) => header = outline.declare(text).or(header),
                Statement::Open => {
                    let header = header.take();
                    let header = header.ok_or_else(|| outside_a_function("{"))?;
                    outline.functions.push(Function::read(header, &mut statements)?);
                }
                Statement::Close => return Err(outside_a_function("}")),
                Statement::Instruction { opcode, .. } => return Err(outside_a_function(opcode)),
                Statement::Loc(_) | Statement::Assembly(_) => {}
            }
        }
        Ok(outline)
    }

    /// Records a top-level directive, and returns the header if the directive declares a function.
    fn declare(&mut self, directive: &'a str) -> Option<Header<'a>> {
        let (declaration, initial) = directive.split_once('=').unwrap_or((directive, ""));
        let words = tokens(declaration);
        if let [".target", options @ ..] = &words[..] {
            self.is_debug = options.contains(&"debug");
            self.target =
                options.iter().find_map(|option| option.parse().ok()).map(CudaTarget::ptx);
        } else if let Some(header) = Header::parse(&words) {
            return Some(header);
        } else if words.contains(&".global") || words.contains(&".const") {
            self.variables.extend(words.iter().find(|word| is_name(word)));
            // A table of bytes can be megabytes long, and holds a name only inside a `mask(..)`.
            if !words.contains(&".b8") || initial.contains('(') {
                self.initial_names.extend(tokens(initial).into_iter().filter(|word| is_name(word)));
            }
        }
        None
    }
}

fn outside_a_function(what: &str) -> Malformed {
    Malformed(format!("the PTX has `{what:.40}` outside a function"))
}

impl<'a> Function<'a> {
    /// Reads up to the `}` that ends the body.
    fn read(header: Header<'a>, statements: &mut Statements<'a>) -> Result<Self, Malformed> {
        let mut function = Self { header, body: statements.rest(), ..Self::default() };
        let mut depth = 0_usize;
        while let Some(statement) = statements.next() {
            match statement {
                Statement::Instruction { opcode, operands } => {
                    function.note(Opcode(opcode), operands);
                }
                Statement::Loc(text) if function.first_loc.is_none() => {
                    function.first_loc = Some(text);
                }
                Statement::Open => depth += 1,
                Statement::Close if depth > 0 => depth -= 1,
                Statement::Close => {
                    function.body = &function.body[..function.body.len() - statements.rest().len()];
                    return Ok(function);
                }
                _ => {}
            }
        }
        Err(Malformed(format!("the PTX ends in the middle of `{}`", function.header.symbol)))
    }

    fn note(&mut self, opcode: Opcode, operands: &'a str) {
        match opcode.0.as_bytes() {
            [b'c', b'a', b'l', b'l', ..] => self.calls.extend(Call::parse(operands)),
            [b'c', ..] => self.changes_precision |= opcode.changes_precision(),
            [b'a', b'l', b'l', ..] => self.has_alloca = true,
            _ if opcode.access().is_some() => {
                self.has_generic_access |= matches!(opcode.space(), Space::Generic);
            }
            _ => {}
        }
    }

    /// Whether the function is part of the maths library that the compiler links in.
    pub(super) fn is_library(&self) -> bool {
        self.first_loc.is_none()
            && ["__internal_", "__nv_"].iter().any(|start| self.header.symbol.starts_with(start))
    }
}
