//! Carries origins along every path of a kernel and its callees, up to each flat access.

use std::ops::Range;

use kernelsmith_inspect::origins::Origins;
use kernelsmith_inspect::worklist::Worklist;
use kernelsmith_model::{Parameter, SortedMap};

use crate::listing::{Function, Instruction};
use crate::operand::FIRST_VECTOR;
use crate::pointers::Pointers;
use crate::registers::{Inputs, Registers};

/// The vector registers that a callee need not preserve, among them those of its result.
const CLOBBERED: Range<usize> = FIRST_VECTOR..FIRST_VECTOR + 40;

/// The origins of the address of each flat access that a kernel can get to.
pub(crate) struct Addresses<'a> {
    layout: Layout<'a>,
    /// By point.
    origins: Vec<Option<Origins>>,
}

impl<'a> Addresses<'a> {
    /// `reached` starts with the kernel.
    pub(crate) fn trace(
        reached: &[&'a Function<'a>],
        pointers: &Pointers<'a>,
        parameters: &[Parameter],
    ) -> Self {
        let layout = Layout::of(reached);
        let mut inputs = Inputs { parameters, escaped: Origins::NONE };
        loop {
            let mut flow = Flow::new(&layout, pointers, inputs);
            flow.follow(reached[0]);
            if flow.escaped == inputs.escaped {
                let origins = flow.addresses;
                return Self { layout, origins };
            }
            inputs.escaped = flow.escaped;
        }
    }

    /// The address of the instruction at an index of `function`.
    pub(crate) fn at(&self, function: &Function<'_>, at: usize) -> Origins {
        let first_point = self.layout.functions[function.symbol].first_point;
        self.origins[first_point + at].unwrap_or(Origins::UNKNOWN)
    }
}

/// Numbers the points of several functions: each instruction, and the end of each function.
struct Layout<'a> {
    /// Their points are in the same order.
    functions: SortedMap<&'a str, Placed<'a>>,
    /// By point, whether paths can meet there.
    is_join: Vec<bool>,
}

#[derive(Clone, Copy)]
struct Placed<'a> {
    function: &'a Function<'a>,
    first_point: usize,
}

impl<'a> Layout<'a> {
    fn of(reached: &[&'a Function<'a>]) -> Self {
        let mut functions = SortedMap::new();
        for &function in reached {
            functions.insert(function.symbol, Placed { function, first_point: 0 });
        }
        let mut is_join = Vec::new();
        for Placed { function, first_point } in functions.values_mut() {
            *first_point = is_join.len();
            is_join.resize(*first_point + function.instructions.len() + 1, false);
            for at in 0..function.instructions.len() {
                for &target in &jumps(function, at) {
                    is_join[*first_point + target] = true;
                }
            }
        }
        Self { functions, is_join }
    }

    fn function_at(&self, point: usize) -> Placed<'a> {
        let functions = self.functions.as_slice();
        let after = functions.partition_point(|(_, placed)| placed.first_point <= point);
        functions[after - 1].1
    }
}

struct Flow<'a, 'b> {
    layout: &'b Layout<'a>,
    pointers: &'b Pointers<'a>,
    inputs: Inputs<'b>,
    /// Part of what the kernel has stored or returned, where the trace does not follow it.
    escaped: Origins,
    /// By point, what has arrived at a join or at the start of a function.
    states: Vec<Option<Registers>>,
    pending: Worklist,
    /// By point.
    addresses: Vec<Option<Origins>>,
}

impl<'a, 'b> Flow<'a, 'b> {
    fn new(layout: &'b Layout<'a>, pointers: &'b Pointers<'a>, inputs: Inputs<'b>) -> Self {
        let points = layout.is_join.len();
        Self {
            layout,
            pointers,
            inputs,
            escaped: inputs.escaped,
            states: vec![None; points],
            pending: Worklist::new(points),
            addresses: vec![None; points],
        }
    }

    fn follow(&mut self, kernel: &Function<'_>) {
        let mut start = Registers::new();
        start.set(0..FIRST_VECTOR, Origins::UNKNOWN);
        // The thread's index.
        start.set(FIRST_VECTOR..FIRST_VECTOR + 3, Origins::INDEX);
        if let Some(first) = kernel.arguments_register
            && first < FIRST_VECTOR
        {
            start.set(first..first + 2, Origins::ARGUMENT_BLOCK);
        }
        self.enter(kernel.symbol, &start);
        while let Some(point) = self.pending.pop_first() {
            self.run(point);
        }
    }

    /// Does nothing for a symbol that is not one of the functions.
    fn enter(&mut self, symbol: &str, registers: &Registers) {
        if let Some(placed) = self.layout.functions.get(symbol) {
            self.arrive(placed.first_point, registers);
        }
    }

    fn arrive(&mut self, point: usize, registers: &Registers) {
        if let Some(known) = &mut self.states[point] {
            if !known.absorb(registers) {
                return;
            }
        } else {
            self.states[point] = Some(registers.clone());
        }
        self.pending.insert(point);
    }

    /// Runs from `start` to the next place where paths meet.
    fn run(&mut self, start: usize) {
        let Placed { function, first_point } = self.layout.function_at(start);
        let Some(mut registers) = self.states[start].clone() else { return };
        for at in start - first_point..function.instructions.len() {
            let point = first_point + at;
            if point > start && self.layout.is_join[point] {
                self.arrive(point, &registers);
                return;
            }
            let instruction = &function.instructions[at];
            if instruction.flat_access().is_some() {
                let seen = self.addresses[point].unwrap_or(Origins::NONE);
                self.addresses[point] = Some(seen | registers.address(instruction));
            }
            if instruction.writes_memory() {
                self.escaped = self.escaped | registers.read_by(instruction).distance();
            } else if instruction.is_jump() {
                self.escaped = self.escaped | registers.union(CLOBBERED).distance();
            }
            registers.execute(instruction, self.inputs);
            for &target in &jumps(function, at) {
                self.arrive(first_point + target, &registers);
            }
            // A jump may stand in place of a call.
            if instruction.is_call() || instruction.is_jump() {
                for callee in &self.pointers.possible_callees(function) {
                    self.enter(callee, &registers);
                }
                registers.set(CLOBBERED, Origins::UNKNOWN | self.inputs.escaped);
            }
            if !instruction.falls_through() {
                return;
            }
        }
    }
}

/// Where a thread can go from an instruction, other than to the next.
fn jumps(function: &Function<'_>, at: usize) -> Vec<usize> {
    let instruction = &function.instructions[at];
    if let Some(label) = function.branch(instruction) {
        return vec![label];
    }
    let mut targets = Vec::new();
    if !writes_mask(instruction) || restores_mask(instruction) {
        return targets;
    }
    // A thread that is masked off passes over what follows with no branch, until the mask changes.
    if let Some(distance) = function.instructions[at + 1..].iter().position(writes_mask) {
        targets.push(at + 1 + distance);
    }
    if let Some(end) = end_of_masked_region(function, at + 1) {
        targets.push(end);
    }
    targets
}

/// A thread stays masked off through nested conditions. Only around a long region is there a branch
/// for that, and then this is `None`.
fn end_of_masked_region(function: &Function<'_>, start: usize) -> Option<usize> {
    let mut depth = 1;
    for at in start..function.instructions.len() {
        let instruction = &function.instructions[at];
        let opcode = instruction.opcode;
        if function.branch(instruction).is_some() {
            return None;
        } else if opcode.starts_with("s_and_saveexec") || opcode.starts_with("v_cmpx") {
            depth += 1;
        } else if restores_mask(instruction) {
            depth -= 1;
        }
        if depth == 0 {
            return Some(at);
        }
    }
    None
}

fn restores_mask(instruction: &Instruction<'_>) -> bool {
    instruction.opcode.starts_with("s_or_b") && writes_mask(instruction)
}

fn writes_mask(instruction: &Instruction<'_>) -> bool {
    instruction.operands.starts_with("exec")
        || instruction.opcode.contains("saveexec")
        || instruction.opcode.starts_with("v_cmpx")
}
