//! Makes one [`Program`] of a kernel and its callees, by giving each name its value.

use kernelsmith_inspect::Attribution;
use kernelsmith_model::{SortedMap, SortedSet};

use super::calls::CallGraph;
use super::header::{Declared, Storage};
use super::lex::{Statement, Statements, is_name, names, tokens};
use super::lines::{FileLine, LocTracker};
use super::opcode::Opcode;
use super::outline::{Call, Function, Outline};
use super::program::{Callees, Instruction, Operand, Program, Signature, Value};
use super::scope::Scope;

/// `reached` starts with the kernel, and has each function after one of its callers. Without
/// `has_lines`, no instruction has a line, which is much faster.
pub(super) fn program<'a>(
    outline: &'a Outline<'a>,
    graph: &CallGraph,
    reached: &[usize],
    has_lines: bool,
) -> Program<'a> {
    let program = Program {
        outline,
        kernel: &outline.functions[reached[0]].header,
        names: Vec::new(),
        storage: Vec::new(),
        declared: 0,
        vectors: SortedSet::new(),
        branch_targets: SortedMap::new(),
        signatures: Vec::new(),
        instructions: Vec::new(),
    };
    let mut linker = Linker {
        program,
        graph,
        has_lines,
        first_calls: vec![None; reached.len()],
        places: SortedMap::new(),
        scope: Scope::default(),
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
    has_lines: bool,
    /// The place of each function's first call, in the order of the program's signatures.
    first_calls: Vec<Option<Attribution<FileLine>>>,
    /// By a function's index in the outline, the index of its signature.
    places: SortedMap<usize, usize>,
    scope: Scope<'a>,
}

/// What the statements so far say of the next instruction.
#[derive(Default)]
struct Upcoming<'a> {
    function: usize,
    labels: Vec<Value>,
    guard: Option<Operand<'a>>,
    in_assembly: bool,
}

/// A name that a block declares, and its value outside that block.
struct Shadowed<'a> {
    name: &'a str,
    outer: Option<Value>,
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
        if let Some(known) = *self.scope.slot(name) {
            return known;
        }
        if let [.., b'.', _] = name.as_bytes()
            && let Some(vector) = *self.scope.slot(&name[..name.len() - 2])
        {
            self.program.vectors.insert(vector);
            return vector;
        }
        let storage = match name.as_bytes() {
            [b'%', ..] => None,
            _ => self.program.outline.variables.get(name).copied(),
        };
        let value = self.fresh(name, storage.unwrap_or_default());
        *self.scope.slot(name) = Some(value);
        value
    }

    fn declare_targets(&mut self, table: Option<Value>, directive: &'a str) {
        let mut targets = Vec::new();
        for name in names(&tokens(directive)) {
            targets.push(self.value(name));
        }
        if let Some(table) = table {
            self.program.branch_targets.insert(table, targets);
        }
    }

    fn declare_locals(&mut self, directive: &'a str) -> Vec<Shadowed<'a>> {
        let words = tokens(directive);
        let mut shadowed = Vec::new();
        self.scope.declare_family(&words);
        let Some(storage) = Storage::declared_by(&words) else { return shadowed };
        for name in names(&words) {
            let value = self.fresh(name, storage);
            shadowed.push(Shadowed { name, outer: self.scope.slot(name).replace(value) });
        }
        shadowed
    }

    fn declare(&mut self, function: usize) {
        let header = &self.function(function).header;
        let parameters = self.fresh_values(&header.parameters);
        let results = self.fresh_values(&header.results);
        let index = self.program.signatures.len();
        self.places.insert(function, index);
        self.program.signatures.push(Signature { index, results, parameters });
    }

    fn define(&mut self, function: usize) {
        let signature = &self.program.signatures[self.places[&function]];
        self.scope = Scope::default();
        for &value in &signature.results {
            *self.scope.slot(self.program.names[value]) = Some(value);
        }
        for &value in &signature.parameters {
            *self.scope.slot(self.program.names[value]) = Some(value);
        }
        let call_site = self.first_calls[signature.index].and_then(|place| place.line);
        let mut lines = LocTracker::new(&self.program.outline.files, call_site);
        let mut next = Upcoming { function, ..Upcoming::default() };
        let mut open_blocks = Vec::<Vec<Shadowed>>::new();
        for statement in Statements::new(self.function(function).body) {
            match statement {
                Statement::Instruction { opcode, operands } => {
                    self.add(Opcode(opcode), operands, &mut next, lines.place);
                }
                Statement::Bare(opcode) => self.add(Opcode(opcode), "", &mut next, lines.place),
                Statement::Loc(loc) if self.has_lines => lines.follow(loc),
                Statement::Loc(_) => {}
                Statement::Guard(predicate) => next.guard = self.operands(predicate).pop(),
                Statement::Assembly(inside) => next.in_assembly = inside,
                Statement::Open => open_blocks.push(Vec::new()),
                Statement::Close => match open_blocks.pop() {
                    Some(block) => self.close(&block),
                    // A function also returns at its end.
                    None => self.add(Opcode("ret"), "", &mut next, lines.place),
                },
                Statement::Label(name) => {
                    next.labels.push(self.value(name));
                    if let Some(block) = open_blocks.last_mut() {
                        block.push(Shadowed { name, outer: None });
                    }
                }
                Statement::Directive(list) if list.starts_with(".branchtargets") => {
                    self.declare_targets(next.labels.pop(), list);
                }
                Statement::Directive(directive) => {
                    let mut shadowed = self.declare_locals(directive);
                    if let Some(block) = open_blocks.last_mut() {
                        block.append(&mut shadowed);
                    }
                }
            }
        }
    }

    fn close(&mut self, block: &[Shadowed<'a>]) {
        for &Shadowed { name, outer } in block {
            *self.scope.slot(name) = outer;
        }
    }

    fn add(
        &mut self,
        opcode: Opcode<'a>,
        operands: &'a str,
        next: &mut Upcoming<'a>,
        place: Attribution<FileLine>,
    ) {
        let mut instruction = Instruction {
            labels: std::mem::take(&mut next.labels),
            guard: next.guard.take(),
            opcode,
            operands: Vec::new(),
            callees: Callees::None,
            function_pointer: None,
            function: next.function,
            in_assembly: next.in_assembly,
            place,
        };
        if let [b'c', b'a', b'l', b'l', ..] = opcode.0.as_bytes()
            && let Some(call) = Call::parse(operands)
        {
            self.link_call(&call, &mut instruction);
        } else {
            instruction.operands = self.operands(operands);
        }
        self.program.instructions.push(instruction);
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
                [b'!'] => operand.is_inverted = true,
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
            let callee = self.places[target];
            self.first_calls[callee].get_or_insert(instruction.place);
            signatures.push(self.program.signatures[callee].clone());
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
