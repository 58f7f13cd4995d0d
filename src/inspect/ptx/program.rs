//! One kernel and its callees as a single list of instructions over numbered values.

use std::collections::HashMap;

use super::calls::CallGraph;
use super::header::{Declared, Header};
use super::lex::{Statement, Statements, is_name, tokens};
use super::lines::{FileLine, LocTracker};
use super::opcode::Opcode;
use super::outline::{Call, Function, Outline};
use crate::inspect::Attribution;

/// A register, a parameter or a variable, as one function sees it.
pub(super) type Value = usize;

pub(super) struct Program<'a> {
    pub(super) outline: &'a Outline<'a>,
    pub(super) kernel: &'a Header<'a>,
    /// The name of each value. The kernel's parameters come first.
    pub(super) names: Vec<&'a str>,
    /// Callers come before their callees, recursion aside.
    pub(super) instructions: Vec<Instruction<'a>>,
}

pub(super) struct Instruction<'a> {
    pub(super) opcode: Opcode<'a>,
    /// A call's operands are its results, and then each argument.
    pub(super) operands: Vec<Operand<'a>>,
    pub(super) callees: Callees<'a>,
    /// The index of its function in the outline.
    pub(super) function: usize,
    pub(super) in_assembly: bool,
    pub(super) place: Attribution<FileLine>,
}

#[derive(Default)]
pub(super) struct Operand<'a> {
    /// None for a number, and several for a vector.
    pub(super) values: Vec<Value>,
    /// The number that it is, or that it adds to an address.
    pub(super) number: Option<&'a str>,
    pub(super) is_address: bool,
}

/// What an instruction calls.
pub(super) enum Callees<'a> {
    None,
    /// Functions of this module.
    Known(Vec<Signature>),
    /// A function of the maths library, which this module holds.
    Library(Signature),
    /// A function that is not in this module.
    External(&'a str),
}

#[derive(Clone)]
pub(super) struct Signature {
    pub(super) results: Vec<Value>,
    pub(super) parameters: Vec<Value>,
}

impl Instruction<'_> {
    /// The values of one operand.
    pub(super) fn values(&self, operand: usize) -> &[Value] {
        self.operands.get(operand).map_or(&[], |operand| &operand.values)
    }

    /// The values of all operands but the first.
    pub(super) fn sources(&self) -> impl Iterator<Item = Value> {
        self.operands.iter().skip(1).flat_map(|operand| operand.values.iter().copied())
    }

    /// The values that a memory instruction reads into, its address, and the values that it writes.
    pub(super) fn transfer(&self) -> Option<(&[Value], &Operand<'_>, &[Value])> {
        let at = self.operands.iter().position(|operand| operand.is_address)?;
        let read = if at == 0 { &[] } else { self.values(0) };
        let written = self.values(at + if self.opcode.has("cas") { 2 } else { 1 });
        Some((read, &self.operands[at], written))
    }

    /// Each value that a call hands over or gets back, with the value that receives it.
    pub(super) fn handed(&self, callee: &Signature) -> Vec<(Value, Value)> {
        let arguments = self.operands.iter().skip(1).zip(&callee.parameters);
        let passed = arguments.filter_map(|(from, to)| Some((*from.values.first()?, *to)));
        passed.chain(callee.results.iter().copied().zip(self.values(0).iter().copied())).collect()
    }
}

impl<'a> Program<'a> {
    /// `reached` starts with the kernel, and has each function after one of its callers.
    pub(super) fn link(outline: &'a Outline<'a>, graph: &CallGraph, reached: &[usize]) -> Self {
        let kernel = &outline.functions[reached[0]].header;
        let mut linker = Linker {
            program: Self { outline, kernel, names: Vec::new(), instructions: Vec::new() },
            graph,
            signatures: HashMap::new(),
            call_sites: HashMap::new(),
            scope: HashMap::new(),
        };
        for &function in reached {
            linker.declare(function);
        }
        for &function in reached {
            linker.define(function);
        }
        linker.program
    }
}

struct Linker<'a, 'g> {
    program: Program<'a>,
    graph: &'g CallGraph<'g>,
    signatures: HashMap<usize, Signature>,
    /// The first line that calls each function.
    call_sites: HashMap<usize, Option<FileLine>>,
    scope: HashMap<&'a str, Value>,
}

impl<'a> Linker<'a, '_> {
    fn function(&self, index: usize) -> &'a Function<'a> {
        &self.program.outline.functions[index]
    }

    fn fresh(&mut self, name: &'a str) -> Value {
        self.program.names.push(name);
        self.program.names.len() - 1
    }

    fn value(&mut self, name: &'a str) -> Value {
        let names = &mut self.program.names;
        *self.scope.entry(name).or_insert_with(|| {
            names.push(name);
            names.len() - 1
        })
    }

    fn declare(&mut self, index: usize) {
        let header = &self.function(index).header;
        let mut values =
            |all: &[Declared<'a>]| all.iter().map(|one| self.fresh(one.name)).collect();
        let signature =
            Signature { parameters: values(&header.parameters), results: values(&header.results) };
        self.signatures.insert(index, signature);
    }

    fn define(&mut self, function: usize) {
        let Signature { results, parameters } = &self.signatures[&function];
        let declared = results.iter().chain(parameters);
        self.scope = declared.map(|&value| (self.program.names[value], value)).collect();
        let call_site = self.call_sites.get(&function).copied().flatten();
        let mut lines = LocTracker::new(&self.program.outline.files, call_site);
        let mut in_assembly = false;
        for statement in Statements::new(self.function(function).body) {
            match statement {
                Statement::Loc(loc) => lines.follow(loc),
                Statement::Assembly(inside) => in_assembly = inside,
                // Each call and each piece of assembly declares the same few names anew.
                Statement::Directive(declaration) => {
                    for name in tokens(declaration) {
                        self.scope.remove(name);
                    }
                }
                Statement::Instruction { opcode, operands } => {
                    let (opcode, place) = (Opcode(opcode), lines.place);
                    let call = opcode.0.starts_with("call").then(|| Call::parse(operands));
                    let (operands, callees) = match call.flatten() {
                        Some(call) => (self.call_operands(&call), self.callees(&call, place)),
                        None => (self.operands(operands), Callees::None),
                    };
                    let instruction =
                        Instruction { opcode, operands, callees, function, in_assembly, place };
                    self.program.instructions.push(instruction);
                }
                Statement::Open | Statement::Close => {}
            }
        }
    }

    fn operands(&mut self, text: &'a str) -> Vec<Operand<'a>> {
        let (mut operands, mut operand, mut nested) = (Vec::new(), Operand::default(), false);
        for token in tokens(text) {
            match token.as_bytes() {
                [b','] if !nested => operands.push(std::mem::take(&mut operand)),
                [b'['] => (operand.is_address, nested) = (true, true),
                [b'{'] => nested = true,
                [b']' | b'}'] => nested = false,
                [b'0'..=b'9', ..] => operand.number = Some(token),
                _ if is_name(token) => operand.values.push(self.value(token)),
                _ => {}
            }
        }
        operands.push(operand);
        operands
    }

    fn call_operands(&mut self, call: &Call<'a>) -> Vec<Operand<'a>> {
        let groups = std::iter::once(&call.results[..]).chain(call.arguments.chunks(1));
        let operand = |names: &[&'a str]| Operand {
            values: names.iter().map(|name| self.value(name)).collect(),
            ..Operand::default()
        };
        groups.map(operand).collect()
    }

    fn callees(&mut self, call: &Call<'a>, place: Attribution<FileLine>) -> Callees<'a> {
        let targets = self.graph.targets(call);
        for &target in targets {
            self.call_sites.entry(target).or_insert(place.line);
        }
        match targets {
            [] => Callees::External(call.callee),
            [one] if self.function(*one).is_library() => {
                Callees::Library(self.signatures[one].clone())
            }
            _ => Callees::Known(targets.iter().map(|one| self.signatures[one].clone()).collect()),
        }
    }
}
