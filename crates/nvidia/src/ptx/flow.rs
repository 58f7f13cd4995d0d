//! Solves a kernel's [constraints](super::constraints), which gives each pointer's origins.
//!
//! The analysis ignores the order of instructions and the caller of a function. So it may find an
//! origin too many, but never one too few.

use std::collections::{BTreeSet, HashMap};

use kernelsmith_inspect::origins::Origins;

use super::constraints::{Constraint, Constraints, Operation, Region};
use super::memory::{Fields, Memory, grow};
use super::pointer::Pointer;
use super::program::{Program, Value};

pub(super) struct Solution {
    pub(super) values: Vec<Pointer>,
    /// The address of each generic access, by the instruction's index in the program.
    pub(super) addresses: HashMap<usize, Pointer>,
}

pub(super) fn solve(program: &Program) -> Solution {
    let Constraints { values, all: constraints, addresses } = Constraints::of(program);
    let mut solver = Solver::new(values, &constraints);
    solver.solve();
    // Memory that nothing was seen to write may hold anything.
    for constraint in &constraints {
        if let Constraint::Load { to, .. } = *constraint
            && solver.values[to].origins == Origins::NONE
        {
            solver.assign(to, Origins::UNKNOWN.into());
        }
    }
    solver.solve();
    let addresses = addresses.into_iter().map(|(at, address)| (at, solver.values[address]));
    Solution { addresses: addresses.collect(), values: solver.values }
}

struct Solver<'a> {
    constraints: &'a [Constraint],
    values: Vec<Pointer>,
    /// The contents of each `.param` variable.
    parameters: HashMap<Value, Fields>,
    memory: Memory,
    /// By value, the constraints that read the value, or the `.param` variable that it names.
    readers: Vec<Vec<usize>>,
    /// The constraints that read `memory`.
    loads: Vec<usize>,
    memory_grew: bool,
    /// Ordered, since the program's order takes the fewest rounds.
    pending: BTreeSet<usize>,
}

impl<'a> Solver<'a> {
    fn new(values: Vec<Pointer>, constraints: &'a [Constraint]) -> Self {
        let mut readers = vec![Vec::new(); values.len()];
        let mut loads = Vec::new();
        for (at, constraint) in constraints.iter().enumerate() {
            let (first, second) = match *constraint {
                Constraint::Compute { left, right, .. } => (left, right),
                Constraint::Store { to, value, .. } => (value, to.value()),
                Constraint::Load { from, .. } | Constraint::CopyFields { from, .. } => {
                    loads.extend(matches!(from, Region::Behind(_)).then_some(at));
                    (from.value(), from.value())
                }
            };
            readers[first].push(at);
            if second != first {
                readers[second].push(at);
            }
        }
        let pending = (0..constraints.len()).collect();
        let parameters = HashMap::new();
        let memory = Memory::new();
        Self {
            constraints,
            values,
            parameters,
            memory,
            readers,
            loads,
            memory_grew: false,
            pending,
        }
    }

    /// Values and memory only grow, which bounds the work.
    fn solve(&mut self) {
        while !self.pending.is_empty() {
            while let Some(at) = self.pending.pop_first() {
                self.apply(self.constraints[at]);
            }
            if std::mem::take(&mut self.memory_grew) {
                self.pending.extend(&self.loads);
            }
        }
    }

    fn assign(&mut self, to: Value, value: Pointer) {
        if grow(&mut self.values[to], value) {
            self.pending.extend(&self.readers[to]);
        }
    }

    fn apply(&mut self, constraint: Constraint) {
        match constraint {
            Constraint::Compute { to, operation, left, right } => {
                self.assign(to, compute(operation, self.values[left], self.values[right]));
            }
            Constraint::Load { to, from: Region::Behind(address), extent } => {
                let address = self.values[address];
                let mut value = self.memory.load(address, extent);
                value.via_buffer |= address.origins.is_traced();
                self.assign(to, value);
            }
            Constraint::Load { to, from: Region::Parameter(name), extent } => {
                let value = self.parameters.entry(name).or_default().load(extent);
                self.assign(to, value);
            }
            Constraint::Store { to: Region::Behind(address), extent, value } => {
                self.memory_grew |=
                    self.memory.store(self.values[address], extent, self.values[value]);
            }
            Constraint::Store { to: Region::Parameter(name), extent, value } => {
                if self.parameters.entry(name).or_default().store(extent, self.values[value]) {
                    self.pending.extend(&self.readers[name]);
                }
            }
            Constraint::CopyFields { to, from } => {
                let fields = self.fields(from).clone();
                match (self.fields(to).absorb(&fields), to) {
                    (true, Region::Parameter(name)) => self.pending.extend(&self.readers[name]),
                    (grew, _) => self.memory_grew |= grew,
                }
            }
        }
    }

    fn fields(&mut self, region: Region) -> &mut Fields {
        match region {
            Region::Parameter(name) => self.parameters.entry(name).or_default(),
            Region::Behind(object) => {
                &mut self.memory.objects[self.values[object].objects.trailing_zeros() as usize]
            }
        }
    }
}

fn compute(operation: Operation, left: Pointer, right: Pointer) -> Pointer {
    let a = left.origins;
    let b = right.origins;
    match operation {
        Operation::Copy => left,
        Operation::Move(bytes) => left.moved_by(bytes),
        Operation::Confine(space) => left.confined_to(space),
        Operation::Add => {
            // Beside a value that may be the pointer, a rounded one is more likely its offset.
            let is_offset = |side: Origins| side != Origins::NONE && !side.is_traced();
            let is_rounded =
                (left.is_rounded && is_offset(b)) || (right.is_rounded && is_offset(a));
            Pointer { is_rounded, ..(left | right).with(a.plus(b)) }
        }
        Operation::Subtract => (left | right).with(a.minus(b)),
        Operation::And => (left | right).with(a.and(b)),
        Operation::Xor => (left | right).with(a.xor(b)),
        Operation::Mask(mask) if u32::try_from(mask).is_ok() => a.masked(mask).into(),
        Operation::Mask(mask) => Pointer { is_rounded: a.is_traced(), ..left.with(a.masked(mask)) },
        Operation::Widen => (a | b).widened().into(),
        Operation::Scale => (left | right).as_number((a | b).scaled()),
        Operation::Scramble => left.as_number(a.scrambled()),
        Operation::CopyIfForeign if b.is_index() => Pointer::default(),
        Operation::Repack | Operation::CopyIfForeign => left.with(a),
    }
}
