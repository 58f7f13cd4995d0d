//! Which value a register holds at each instruction.

use std::ops::Range;

use kernelsmith_model::SortedMap;

use super::instructions::{Part, makes_double, moves_data};
use crate::listing::{Function, Instruction};
use crate::operand::{FIRST_VECTOR, REGISTERS};

/// The registers that hold the arguments and the result of a call.
const HANDED: Range<usize> = FIRST_VECTOR..FIRST_VECTOR + 32;

/// Each is known by the index of an instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Value {
    /// An operation on doubles, and its result if that is one.
    Operation(usize),
    /// What any other instruction writes to a register.
    Written { at: usize, register: usize },
    /// What a register holds at the start of a block.
    Arriving { start: usize, register: usize },
}

/// The instructions of several functions, end to end.
pub(super) struct Code<'a> {
    pub(super) instructions: Vec<&'a Instruction<'a>>,
    /// By instruction, how a thread gets there. There is one more for the end.
    entries: Vec<Entry>,
    /// By instruction, the start of its block.
    block_starts: Vec<usize>,
    /// By register, the instructions that write it, in order.
    writes: Vec<Vec<usize>>,
}

#[derive(Clone, Default)]
struct Entry {
    starts_block: bool,
    /// At the start of a block, the instructions of its function that may run just before it.
    predecessors: Vec<usize>,
    /// At the start of a function, its calls. After a call, the returns of its callees.
    handovers: Vec<usize>,
}

impl<'a> Code<'a> {
    pub(super) fn new(functions: &[&'a Function<'a>]) -> Self {
        let mut code = Self {
            instructions: Vec::new(),
            entries: Vec::new(),
            block_starts: Vec::new(),
            writes: vec![Vec::new(); REGISTERS],
        };
        let mut spans = SortedMap::new();
        for function in functions {
            let start = code.instructions.len();
            code.add(function);
            spans.insert(function.symbol, start..code.instructions.len());
        }
        for caller in functions {
            for &symbol in &caller.references {
                if let Some(callee) = spans.get(symbol) {
                    code.connect(spans[caller.symbol].clone(), callee.clone());
                }
            }
        }
        let mut start = 0;
        for (at, entry) in code.entries.iter().enumerate() {
            if entry.starts_block {
                start = at;
            }
            code.block_starts.push(start);
        }
        code
    }

    fn add(&mut self, function: &'a Function<'a>) {
        let start = self.instructions.len();
        let count = function.instructions.len();
        // Nothing runs on from the end of the function before.
        self.entries.truncate(start);
        self.entries.resize(start + count + 1, Entry::default());
        self.entries[start].starts_block = true;
        let mut has_label = vec![false; count + 1];
        for &label in function.labels.values() {
            has_label[label] = true;
        }
        for (index, instruction) in function.instructions.iter().enumerate() {
            let at = start + index;
            self.instructions.push(instruction);
            for part in &Part::all(instruction) {
                for register in part.written.clone() {
                    self.writes[register].push(at);
                }
            }
            if let Some(label) = function.branch(instruction) {
                let target = &mut self.entries[start + label];
                target.starts_block = true;
                target.predecessors.push(at);
            }
            if instruction.is_call() || has_label[index + 1] {
                let next = &mut self.entries[at + 1];
                next.starts_block = true;
                if instruction.falls_through() {
                    next.predecessors.push(at);
                }
            }
        }
    }

    /// Lets each call among the instructions `from` go to `callee`, and come back from it.
    fn connect(&mut self, from: Range<usize>, callee: Range<usize>) {
        let mut returns = Vec::new();
        for at in callee.start..callee.end {
            if self.instructions[at].is_jump() {
                returns.push(at);
            }
        }
        for at in from {
            if self.instructions[at].is_call() {
                self.entries[callee.start].handovers.push(at);
                self.entries[at + 1].handovers.extend_from_slice(&returns);
            }
        }
    }

    /// What `register` holds before the instruction `end`, in the block of the instruction `at`.
    fn held(&self, at: usize, end: usize, register: usize) -> Value {
        let start = self.block_starts[at];
        let writes = &self.writes[register];
        match writes[..writes.partition_point(|&write| write < end)].last() {
            Some(&at) if at >= start && makes_double(self.instructions[at].opcode) => {
                Value::Operation(at)
            }
            Some(&at) if at >= start => Value::Written { at, register },
            _ => Value::Arriving { start, register },
        }
    }

    /// What `registers` hold when the instruction `at` reads them.
    fn read(&self, at: usize, registers: &[usize]) -> Vec<Value> {
        let mut values = Vec::new();
        for &register in registers {
            values.push(self.held(at, at, register));
        }
        values
    }

    /// The values that `value` is computed from, or may be a copy of.
    pub(super) fn sources(&self, value: Value) -> Vec<Value> {
        match value {
            Value::Operation(at) => {
                let mut registers = Vec::new();
                for part in &Part::all(self.instructions[at]) {
                    registers.append(&mut part.doubles());
                }
                self.read(at, &registers)
            }
            Value::Written { at, register } => {
                for part in &Part::all(self.instructions[at]) {
                    if part.written.contains(&register) {
                        return self.read(at, &part.copied_to(register));
                    }
                }
                Vec::new()
            }
            Value::Arriving { start, register } => self.arriving(&self.entries[start], register),
        }
    }

    fn arriving(&self, entry: &Entry, register: usize) -> Vec<Value> {
        let is_handed = HANDED.contains(&register);
        let mut values = Vec::new();
        for &at in &entry.predecessors {
            if !(is_handed && self.instructions[at].is_call()) {
                values.push(self.held(at, at + 1, register));
            }
        }
        if is_handed {
            for &at in &entry.handovers {
                values.push(self.held(at, at + 1, register));
            }
        }
        values
    }

    pub(super) fn is_loaded(&self, value: Value) -> bool {
        matches!(value, Value::Written { at, .. } if moves_data(self.instructions[at]))
    }

    /// The values that the instruction `at` writes to memory.
    pub(super) fn stored(&self, at: usize) -> Vec<Value> {
        let instruction = self.instructions[at];
        let stores = instruction.writes_memory() || instruction.opcode.starts_with("ds_");
        if !stores || !moves_data(instruction) {
            return Vec::new();
        }
        let mut registers = Vec::new();
        for part in &Part::all(instruction) {
            for source in &part.sources {
                for register in source.start.max(FIRST_VECTOR)..source.end {
                    registers.push(register);
                }
            }
        }
        self.read(at, &registers)
    }
}
