//! Solves a kernel's [constraints](super::constraints), which gives each pointer's origins.
//!
//! The analysis ignores the order of instructions and the caller of a function. So it may find an
//! origin too many, but never one too few.

use kernelsmith_inspect::origins::Origins;
use kernelsmith_inspect::worklist::Worklist;

use super::constraints::{Constraint, Operation, Region};
use super::memory::{Fields, Memory, grow};
use super::pointer::Pointer;
use super::program::Value;

/// What each value may be, given what is known of it from the start.
pub(super) fn solve(values: Vec<Pointer>, constraints: &[Constraint]) -> Vec<Pointer> {
    let mut solver = Solver::new(values, constraints);
    solver.solve();
    // Memory that nothing was seen to write may hold anything.
    for constraint in constraints {
        if let Constraint::Load { to, .. } = *constraint
            && solver.values[to].origins == Origins::NONE
        {
            solver.assign(to, Origins::UNKNOWN.into());
        }
    }
    solver.solve();
    solver.values
}

struct Solver<'a> {
    constraints: &'a [Constraint],
    values: Vec<Pointer>,
    /// By value, the contents of the `.param` variable that it names. Few values name one.
    parameters: Vec<Option<Box<Fields>>>,
    memory: Memory,
    /// By value, the constraints that read the value, or the `.param` variable that it names.
    readers: Vec<Vec<usize>>,
    /// The constraints that read `memory`.
    loads: Vec<usize>,
    memory_grew: bool,
    pending: Worklist,
}

impl<'a> Solver<'a> {
    fn new(values: Vec<Pointer>, constraints: &'a [Constraint]) -> Self {
        let mut readers = vec![Vec::new(); values.len()];
        let mut loads = Vec::new();
        let mut pending = Worklist::new(constraints.len());
        for (at, constraint) in constraints.iter().enumerate() {
            let (first, second) = match *constraint {
                Constraint::Compute { left, right, .. } => (left, right),
                Constraint::Store { to, value, .. } => (value, to.value()),
                Constraint::Load { from, .. } | Constraint::CopyFields { from, .. } => {
                    if let Region::Behind(_) = from {
                        loads.push(at);
                    }
                    (from.value(), from.value())
                }
            };
            readers[first].push(at);
            if second != first {
                readers[second].push(at);
            }
            pending.insert(at);
        }
        Self {
            constraints,
            parameters: vec![None; values.len()],
            values,
            memory: Memory::new(),
            readers,
            loads,
            memory_grew: false,
            pending,
        }
    }

    /// Values and memory only grow, which bounds the work.
    fn solve(&mut self) {
        loop {
            while let Some(at) = self.pending.pop_first() {
                self.apply(self.constraints[at]);
            }
            if !self.memory_grew {
                return;
            }
            self.memory_grew = false;
            self.pending.insert_all(&self.loads);
        }
    }

    fn assign(&mut self, to: Value, value: Pointer) {
        if grow(&mut self.values[to], value) {
            self.pending.insert_all(&self.readers[to]);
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
            Constraint::Load { to, from: from @ Region::Parameter(_), extent } => {
                let value = self.fields(from).load(extent);
                self.assign(to, value);
            }
            Constraint::Store { to: Region::Behind(address), extent, value } => {
                self.memory_grew |=
                    self.memory.store(self.values[address], extent, self.values[value]);
            }
            Constraint::Store { to: to @ Region::Parameter(_), extent, value } => {
                let value = self.values[value];
                if self.fields(to).store(extent, value) {
                    self.note_growth(to);
                }
            }
            Constraint::CopyFields { to, from } => {
                let fields = self.fields(from).clone();
                if self.fields(to).absorb(&fields) {
                    self.note_growth(to);
                }
            }
        }
    }

    fn note_growth(&mut self, region: Region) {
        match region {
            Region::Parameter(name) => self.pending.insert_all(&self.readers[name]),
            Region::Behind(_) => self.memory_grew = true,
        }
    }

    fn fields(&mut self, region: Region) -> &mut Fields {
        match region {
            Region::Parameter(name) => self.parameters[name].get_or_insert_default(),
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
