//! Carries origins along every path of a kernel and its callees, up to each flat access.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use kernelsmith_inspect::origins::Origins;
use kernelsmith_model::Parameter;

use crate::listing::{Function, Instruction};
use crate::operand::FIRST_VECTOR;
use crate::pointers::Pointers;
use crate::registers::{Inputs, Registers};

/// A function's symbol and the index of one of its instructions.
pub(crate) type Point<'a> = (&'a str, usize);

/// The vector registers that a callee need not preserve, among them those of its result.
const CLOBBERED: Range<usize> = FIRST_VECTOR..FIRST_VECTOR + 40;

/// The origins of the address of each flat access that the first of `reached` can get to.
pub(crate) fn addresses<'a>(
    reached: &[&'a Function<'a>],
    pointers: &Pointers<'a>,
    parameters: &[Parameter],
) -> BTreeMap<Point<'a>, Origins> {
    let mut inputs = Inputs { parameters, escaped: Origins::NONE };
    loop {
        let flow = follow(reached, pointers, inputs);
        if flow.escaped == inputs.escaped {
            return flow.addresses;
        }
        inputs.escaped = flow.escaped;
    }
}

fn follow<'a, 'b>(
    reached: &[&'a Function<'a>],
    pointers: &'b Pointers<'a>,
    inputs: Inputs<'b>,
) -> Flow<'a, 'b> {
    let mut flow = Flow {
        functions: reached.iter().map(|&it| (it.symbol, (it, joins(it)))).collect(),
        pointers,
        inputs,
        escaped: inputs.escaped,
        states: BTreeMap::new(),
        pending: BTreeSet::new(),
        addresses: BTreeMap::new(),
    };
    let kernel = reached[0];
    let mut start = Registers::new();
    start.set(0..FIRST_VECTOR, Origins::UNKNOWN);
    // The thread's index.
    start.set(FIRST_VECTOR..FIRST_VECTOR + 3, Origins::INDEX);
    if let Some(first) = kernel.arguments_register.filter(|&first| first < FIRST_VECTOR) {
        start.set(first..first + 2, Origins::ARGUMENT_BLOCK);
    }
    flow.arrive((kernel.symbol, 0), &start);
    while let Some(point) = flow.pending.pop_first() {
        flow.run(point);
    }
    flow
}

struct Flow<'a, 'b> {
    /// Each function, with the indices at which its paths can meet.
    functions: BTreeMap<&'a str, (&'a Function<'a>, BTreeSet<usize>)>,
    pointers: &'b Pointers<'a>,
    inputs: Inputs<'b>,
    /// Part of what the kernel has stored or returned, where the trace does not follow it.
    escaped: Origins,
    states: BTreeMap<Point<'a>, Registers>,
    pending: BTreeSet<Point<'a>>,
    addresses: BTreeMap<Point<'a>, Origins>,
}

impl<'a> Flow<'a, '_> {
    fn arrive(&mut self, point: Point<'a>, registers: &Registers) {
        let grew = match self.states.entry(point) {
            Entry::Occupied(mut known) => known.get_mut().absorb(registers),
            Entry::Vacant(unknown) => {
                unknown.insert(registers.clone());
                true
            }
        };
        if grew {
            self.pending.insert(point);
        }
    }

    /// Runs from `start` to the next place where paths meet.
    fn run(&mut self, (symbol, start): Point<'a>) {
        let Some((function, joins)) = self.functions.get(symbol) else { return };
        let function = *function;
        let end = joins.range(start + 1..).next().copied().unwrap_or(function.instructions.len());
        let mut registers = self.states[&(symbol, start)].clone();
        for (at, instruction) in function.instructions.iter().enumerate().take(end).skip(start) {
            if instruction.flat_access().is_some() {
                let seen = self.addresses.entry((symbol, at)).or_default();
                *seen = *seen | registers.address(instruction);
            }
            if instruction.writes_memory() {
                self.escaped = self.escaped | registers.read_by(instruction).distance();
            } else if instruction.is_jump() {
                self.escaped = self.escaped | registers.union(CLOBBERED).distance();
            }
            registers.execute(instruction, self.inputs);
            for target in jumps(function, at) {
                self.arrive((symbol, target), &registers);
            }
            if instruction.is_call() || instruction.is_jump() {
                self.call(function, &mut registers);
            }
            if matches!(instruction.opcode, "s_branch" | "s_endpgm") || instruction.is_jump() {
                return;
            }
        }
        if end < function.instructions.len() {
            self.arrive((symbol, end), &registers);
        }
    }

    /// A call, or a jump in place of one, may go to any function whose address the caller takes,
    /// and a call through a pointer to any target of one.
    fn call(&mut self, caller: &'a Function<'a>, registers: &mut Registers) {
        let Pointers { callers, targets } = self.pointers;
        let through_pointers = callers.contains(caller.symbol).then_some(targets);
        for &callee in caller.references.iter().chain(through_pointers.into_iter().flatten()) {
            self.arrive((callee, 0), registers);
        }
        registers.set(CLOBBERED, Origins::UNKNOWN | self.inputs.escaped);
    }
}

fn joins(function: &Function<'_>) -> BTreeSet<usize> {
    (0..function.instructions.len()).flat_map(|at| jumps(function, at)).collect()
}

/// Where a thread can go from an instruction, other than to the next.
fn jumps(function: &Function<'_>, at: usize) -> Vec<usize> {
    let instruction = &function.instructions[at];
    let rest = &function.instructions[at + 1..];
    if let Some(label) = function.branch(instruction) {
        return vec![label];
    } else if !writes_mask(instruction) || restores_mask(instruction) {
        return Vec::new();
    }
    // A thread that is masked off passes over what follows with no branch, until the mask changes.
    let next_change = rest.iter().position(writes_mask);
    // It stays off through nested conditions. Only around a long region is there a branch for that.
    let mut depth = 1;
    let mut region = rest.iter().take_while(|it| function.branch(it).is_none());
    let end_of_region = region.position(|it| {
        depth +=
            i32::from(it.opcode.starts_with("s_and_saveexec") || it.opcode.starts_with("v_cmpx"));
        depth -= i32::from(restores_mask(it));
        depth == 0
    });
    next_change.into_iter().chain(end_of_region).map(|distance| at + 1 + distance).collect()
}

fn restores_mask(instruction: &Instruction<'_>) -> bool {
    instruction.opcode.starts_with("s_or_b") && writes_mask(instruction)
}

fn writes_mask(instruction: &Instruction<'_>) -> bool {
    instruction.operands.starts_with("exec")
        || instruction.opcode.contains("saveexec")
        || instruction.opcode.starts_with("v_cmpx")
}
