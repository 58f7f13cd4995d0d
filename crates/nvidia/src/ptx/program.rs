//! One kernel and its callees as a single list of instructions over numbered values.

use std::collections::HashMap;

use kernelsmith_inspect::Attribution;

use super::calls::CallGraph;
use super::header::{Declared, Header, Storage};
use super::lex::{Statement, Statements, is_name, tokens};
use super::lines::{FileLine, LocTracker};
use super::opcode::Opcode;
use super::outline::{Call, Function, Outline};

/// A register, a parameter or a variable, as one function sees it.
pub(super) type Value = usize;

pub(super) struct Program<'a> {
    pub(super) outline: &'a Outline<'a>,
    pub(super) kernel: &'a Header<'a>,
    /// The name of each value. The kernel's parameters come first.
    pub(super) names: Vec<&'a str>,
    /// The state space of each value.
    pub(super) storage: Vec<Storage>,
    /// How many values are parameters or results of a function. They come before all others.
    pub(super) declared: usize,
    /// Callers come before their callees, recursion aside.
    pub(super) instructions: Vec<Instruction<'a>>,
}

pub(super) struct Instruction<'a> {
    pub(super) opcode: Opcode<'a>,
    /// A call's operands are its results, and then each argument.
    pub(super) operands: Vec<Operand<'a>>,
    pub(super) callees: Callees<'a>,
    /// The register that an indirect call goes through.
    pub(super) function_pointer: Option<Value>,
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
    is_negative: bool,
    pub(super) is_address: bool,
}

impl Operand<'_> {
    /// The value of `number`, if it is a decimal or hexadecimal integer.
    pub(super) fn integer(&self) -> Option<i64> {
        let digits = self.number?.trim_end_matches('U');
        let magnitude: u64 = match digits.as_bytes() {
            [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16).ok()?,
            [b'0', _, ..] => return None,
            _ => digits.parse().ok()?,
        };
        Some(if self.is_negative { magnitude.wrapping_neg() } else { magnitude }.cast_signed())
    }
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
            program: Self {
                outline,
                kernel,
                names: Vec::new(),
                storage: Vec::new(),
                declared: 0,
                instructions: Vec::new(),
            },
            graph,
            signatures: HashMap::new(),
            call_sites: HashMap::new(),
            scope: HashMap::new(),
        };
        for &function in reached {
            linker.declare(function);
        }
        linker.program.declared = linker.program.names.len();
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

    fn fresh(&mut self, name: &'a str, storage: Storage) -> Value {
        self.program.names.push(name);
        self.program.storage.push(storage);
        self.program.names.len() - 1
    }

    fn value(&mut self, name: &'a str) -> Value {
        // The elements of a vector register, such as `v.x`, are not told apart.
        let name = if let [.., b'.', _] = name.as_bytes() { &name[..name.len() - 2] } else { name };
        if let Some(&known) = self.scope.get(name) {
            return known;
        }
        let storage = self.program.outline.variables.get(name).copied();
        let value = self.fresh(name, storage.unwrap_or_default());
        self.scope.insert(name, value);
        value
    }

    /// Declares the variables of a directive, and returns the outer values that they shadow.
    fn declare_locals(&mut self, directive: &'a str) -> Vec<(&'a str, Value)> {
        let words = tokens(directive);
        let Some(storage) = Storage::declared_by(&words) else { return Vec::new() };
        let declare = |name: &'a str| {
            let value = self.fresh(name, storage);
            Some((name, self.scope.insert(name, value)?))
        };
        words.iter().copied().filter(|word| is_name(word)).filter_map(declare).collect()
    }

    fn declare(&mut self, index: usize) {
        let header = &self.function(index).header;
        let mut values = |all: &[Declared<'a>]| {
            all.iter().map(|one| self.fresh(one.name, one.storage)).collect()
        };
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
        // For each open block, the names that it shadows.
        let mut blocks = Vec::<Vec<(&str, Value)>>::new();
        for statement in Statements::new(self.function(function).body) {
            match statement {
                Statement::Loc(loc) => lines.follow(loc),
                Statement::Bare(_) | Statement::Label(_) => {}
                Statement::Assembly(inside) => in_assembly = inside,
                Statement::Open => blocks.push(Vec::new()),
                Statement::Close => self.scope.extend(blocks.pop().unwrap_or_default()),
                Statement::Directive(directive) => {
                    let shadowed = self.declare_locals(directive);
                    blocks.last_mut().into_iter().for_each(|block| block.extend(&shadowed));
                }
                Statement::Instruction { opcode, operands } => {
                    let opcode = Opcode(opcode);
                    let place = lines.place;
                    let call =
                        opcode.0.starts_with("call").then(|| Call::parse(operands)).flatten();
                    let indirect = call.as_ref().filter(|call| call.is_indirect);
                    let function_pointer = indirect.map(|call| self.value(call.callee));
                    let (operands, callees) = match call {
                        Some(call) => (self.call_operands(&call), self.callees(&call, place)),
                        None => (self.operands(operands), Callees::None),
                    };
                    let instruction = Instruction {
                        opcode,
                        operands,
                        callees,
                        function_pointer,
                        function,
                        in_assembly,
                        place,
                    };
                    self.program.instructions.push(instruction);
                }
            }
        }
    }

    fn operands(&mut self, text: &'a str) -> Vec<Operand<'a>> {
        let mut operands = Vec::new();
        let mut operand = Operand::default();
        let mut nested = false;
        for token in tokens(text) {
            match token.as_bytes() {
                [b','] if !nested => operands.push(std::mem::take(&mut operand)),
                [b'['] => (operand.is_address, nested) = (true, true),
                [b'{'] => nested = true,
                [b']' | b'}'] => nested = false,
                [b'-'] => operand.is_negative = true,
                // Of a vector's literals, one that is not zero is kept.
                [b'0'] if operand.number.is_some() => {}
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
