//! Makes one [`Program`] of a kernel and its callees, by giving each name its value.

use std::collections::HashMap;

use kernelsmith_inspect::Attribution;
use kernelsmith_model::SortedMap;

use super::calls::CallGraph;
use super::header::{Declared, Storage};
use super::lex::{Statement, Statements, is_name, names, tokens};
use super::lines::{FileLine, LocTracker};
use super::opcode::Opcode;
use super::outline::{Call, Function, Outline};
use super::program::{Callees, Instruction, Operand, Program, Signature, Value};

/// `reached` starts with the kernel, and has each function after one of its callers.
pub(super) fn program<'a>(
    outline: &'a Outline<'a>,
    graph: &CallGraph,
    reached: &[usize],
) -> Program<'a> {
    let program = Program {
        outline,
        kernel: &outline.functions[reached[0]].header,
        names: Vec::new(),
        storage: Vec::new(),
        declared: 0,
        instructions: Vec::new(),
    };
    let mut linker = Linker {
        program,
        graph,
        linked: Vec::new(),
        places: SortedMap::new(),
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

struct Linker<'a, 'g> {
    program: Program<'a>,
    graph: &'g CallGraph<'g>,
    linked: Vec<Linked>,
    /// By a function's index in the outline, its index in `linked`.
    places: SortedMap<usize, usize>,
    scope: HashMap<&'a str, Value>,
}

/// A function of the program.
struct Linked {
    signature: Signature,
    /// The place of its first call.
    first_call: Option<Attribution<FileLine>>,
}

/// A name that a block declares anew, and its value outside that block.
struct Shadowed<'a> {
    name: &'a str,
    outer: Value,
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

    fn fresh_values(&mut self, list: &[Declared<'a>]) -> Vec<Value> {
        let mut values = Vec::new();
        for declared in list {
            values.push(self.fresh(declared.name, declared.storage));
        }
        values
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

    fn declare_locals(&mut self, directive: &'a str) -> Vec<Shadowed<'a>> {
        let words = tokens(directive);
        let mut shadowed = Vec::new();
        let Some(storage) = Storage::declared_by(&words) else { return shadowed };
        for name in names(&words) {
            let value = self.fresh(name, storage);
            if let Some(outer) = self.scope.insert(name, value) {
                shadowed.push(Shadowed { name, outer });
            }
        }
        shadowed
    }

    fn declare(&mut self, function: usize) {
        let header = &self.function(function).header;
        let parameters = self.fresh_values(&header.parameters);
        let results = self.fresh_values(&header.results);
        self.places.insert(function, self.linked.len());
        self.linked.push(Linked { signature: Signature { results, parameters }, first_call: None });
    }

    fn define(&mut self, function: usize) {
        let Linked { signature, first_call } = &self.linked[self.places[&function]];
        self.scope = HashMap::new();
        for &value in &signature.results {
            self.scope.insert(self.program.names[value], value);
        }
        for &value in &signature.parameters {
            self.scope.insert(self.program.names[value], value);
        }
        let call_site = first_call.and_then(|place| place.line);
        let mut lines = LocTracker::new(&self.program.outline.files, call_site);
        let mut in_assembly = false;
        let mut open_blocks = Vec::<Vec<Shadowed>>::new();
        for statement in Statements::new(self.function(function).body) {
            match statement {
                Statement::Loc(loc) => lines.follow(loc),
                Statement::Bare(_) | Statement::Label(_) => {}
                Statement::Assembly(inside) => in_assembly = inside,
                Statement::Open => open_blocks.push(Vec::new()),
                Statement::Close => {
                    for shadowed in &open_blocks.pop().unwrap_or_default() {
                        self.scope.insert(shadowed.name, shadowed.outer);
                    }
                }
                Statement::Directive(directive) => {
                    let mut shadowed = self.declare_locals(directive);
                    if let Some(block) = open_blocks.last_mut() {
                        block.append(&mut shadowed);
                    }
                }
                Statement::Instruction { opcode, operands } => {
                    let mut instruction = Instruction {
                        opcode: Opcode(opcode),
                        operands: Vec::new(),
                        callees: Callees::None,
                        function_pointer: None,
                        function,
                        in_assembly,
                        place: lines.place,
                    };
                    if opcode.starts_with("call")
                        && let Some(call) = Call::parse(operands)
                    {
                        self.link_call(&call, &mut instruction);
                    } else {
                        instruction.operands = self.operands(operands);
                    }
                    self.program.instructions.push(instruction);
                }
            }
        }
    }

    fn operands(&mut self, text: &'a str) -> Vec<Operand<'a>> {
        let mut operands = Vec::new();
        let mut operand = Operand::default();
        let mut is_nested = false;
        for token in tokens(text) {
            match token.as_bytes() {
                [b','] if !is_nested => operands.push(std::mem::take(&mut operand)),
                [b'['] => {
                    operand.is_address = true;
                    is_nested = true;
                }
                [b'{'] => is_nested = true,
                [b']' | b'}'] => is_nested = false,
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

    fn link_call(&mut self, call: &Call<'a>, instruction: &mut Instruction<'a>) {
        if call.is_indirect {
            instruction.function_pointer = Some(self.value(call.callee));
        }
        instruction.operands.push(self.operand_naming(&call.results));
        for &argument in &call.arguments {
            instruction.operands.push(self.operand_naming(&[argument]));
        }
        let targets = self.graph.targets(call);
        let mut signatures = Vec::new();
        for target in targets {
            let callee = &mut self.linked[self.places[target]];
            callee.first_call.get_or_insert(instruction.place);
            signatures.push(callee.signature.clone());
        }
        instruction.callees = match *targets {
            [] => Callees::External(call.callee),
            [only] if self.function(only).is_library() => Callees::Library(signatures.remove(0)),
            _ => Callees::Known(signatures),
        };
    }

    fn operand_naming(&mut self, names: &[&'a str]) -> Operand<'a> {
        let mut operand = Operand::default();
        for name in names {
            operand.values.push(self.value(name));
        }
        operand
    }
}
