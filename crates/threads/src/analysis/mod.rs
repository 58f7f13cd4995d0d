//! Works out the [`Dependence`] of every value.
//!
//! It starts from the hope that each value is the same for the block, and gives that up as it must.
//! A value depends on the thread through its operands, and through the [branches](control) that chose it.

mod control;

use kernelsmith_inspect::worklist::Worklist;

use self::control::{Control, Edge};
use crate::code::Op;
use crate::dependence::{Dependence, IndexBits, Linear};
use crate::flow::{Block, Flow};
use crate::launch::Launch;
use crate::values::{Definition, UNDEFINED, Value, Values};

pub(crate) struct Analysis<'a> {
    pub flow: &'a Flow,
    pub values: &'a Values,
    pub launch: &'a Launch,
    /// By value. `None` until one of its operands is known.
    dependences: Vec<Option<Dependence>>,
    control: Control<'a>,
    /// By value, those that it is an operand of.
    users: Vec<Vec<Value>>,
    /// By a loop's header, the values after the loop that have an operand in it.
    users_after: Vec<Vec<Value>>,
    pending: Worklist,
}

impl<'a> Analysis<'a> {
    /// Threads that leave the blocks that `matter` are no longer counted.
    pub(crate) fn of(
        flow: &'a Flow,
        values: &'a Values,
        launch: &'a Launch,
        matter: &'a [bool],
    ) -> Self {
        let count = values.all.len();
        let mut analysis = Self {
            flow,
            values,
            launch,
            dependences: vec![None; count],
            control: Control::new(flow, values, matter),
            users: vec![Vec::new(); count],
            users_after: vec![Vec::new(); flow.blocks.len()],
            pending: Worklist::new(count),
        };
        for (value, definition) in values.all.iter().enumerate() {
            analysis.pending.insert(value);
            for &operand in &definition.operands {
                if operand == UNDEFINED {
                    continue;
                }
                analysis.users[operand].push(value);
                for header in flow.loops.left(values.all[operand].block, definition.block) {
                    analysis.users_after[header].push(value);
                }
            }
        }
        while let Some(value) = analysis.pending.pop_first() {
            analysis.update(value);
        }
        analysis
    }

    /// The bits of the thread's index that `value` depends on.
    pub(crate) fn bits(&self, value: Value) -> IndexBits {
        match &self.dependences[value] {
            Some(dependence) => dependence.bits(),
            None => IndexBits::NONE,
        }
    }

    pub(crate) fn is_same_for_warp(&self, value: Value) -> bool {
        let lanes = self.launch.lane_bits(self.launch.warp_size);
        let bits = self.bits(value);
        bits.is_empty() || !lanes.is_empty() && !bits.overlaps(lanes)
    }

    fn update(&mut self, value: Value) {
        let definition = &self.values.all[value];
        let computed = match definition.op {
            Op::Phi => self.of_phi(value, definition),
            _ => Some(self.of_operation(definition)),
        };
        let Some(mut new) = computed else { return };
        if let Some(old) = &self.dependences[value] {
            // Only ever forgetting makes the analysis end.
            new = old.either(&new);
            if new == *old {
                return;
            }
        }
        let has_new_bits = new.bits() != self.bits(value);
        self.dependences[value] = Some(new);
        self.pending.insert_all(&self.users[value]);
        if has_new_bits && self.values.conditions[definition.block] == Some(value) {
            self.diverge(definition.block, new.bits());
        }
    }

    fn diverge(&mut self, block: Block, bits: IndexBits) {
        let mut edges = Vec::new();
        for &to in &self.flow.graph.successors[block] {
            edges.push(Edge { from: block, to });
        }
        let changes = self.control.separate(edges, bits);
        self.pending.insert_all(&changes.phis);
        for &header in &changes.loops {
            self.pending.insert_all(&self.users_after[header]);
        }
    }

    /// `operand` as `user` sees it. Threads that leave a loop apart have the values of different rounds.
    fn seen_by(&self, operand: Value, user: &Definition) -> Option<Dependence> {
        let dependence = self.dependences[operand]?;
        let from = self.values.all[operand].block;
        if self.flow.loops.depth(from) == 0 || dependence.as_constant().is_some() {
            return Some(dependence);
        }
        let apart = self.control.between(from, user.block);
        Some(if apart.is_empty() { dependence } else { Dependence::on(dependence.bits() | apart) })
    }

    fn of_phi(&self, phi: Value, definition: &Definition) -> Option<Dependence> {
        let mut merged: Option<Dependence> = None;
        for &operand in &definition.operands {
            if operand != UNDEFINED
                && let Some(incoming) = self.seen_by(operand, definition)
            {
                merged = Some(merged.map_or(incoming, |merged| merged.either(&incoming)));
            }
        }
        let chosen_by = self.control.choosing(phi);
        if chosen_by.is_empty() { merged } else { Some(Dependence::on(merged?.bits() | chosen_by)) }
    }

    fn of_operation(&self, definition: &Definition) -> Dependence {
        let launch = self.launch;
        let operand = |position: usize| {
            self.seen_by(definition.operands[position], definition).unwrap_or(Dependence::UNIFORM)
        };
        let [a, b, c] = [operand(0), operand(1), operand(2)];
        let lanes = launch.lane_bits(launch.warp_size);
        match definition.op {
            Op::Constant(constant) => Dependence::constant(constant),
            Op::ThreadIndex(axis) => Dependence::Linear(Linear::index(launch.bits_of(axis))),
            Op::BlockSize(axis) => match launch.shape[axis] {
                Some(size) => Dependence::constant(size.into()),
                None => Dependence::UNIFORM,
            },
            // What has not escaped is in variables by now, and an index into it is what counts.
            Op::BlockIndex(_) | Op::GridSize(_) | Op::Uniform | Op::Private => Dependence::UNIFORM,
            Op::Lane if !lanes.is_empty() => Dependence::Linear(Linear::index(lanes)),
            Op::Copy => a,
            Op::AcrossLanes(count) => {
                Dependence::on((a.bits() - launch.lane_bits(count)) | b.bits() | c.bits())
            }
            Op::FromXorLane | Op::FromAnyLane if a.bits().is_empty() => a,
            Op::FromXorLane if !lanes.is_empty() => Dependence::on(a.bits() | b.bits()),
            Op::FromAnyLane if !lanes.is_empty() => Dependence::on(a.bits() | lanes | b.bits()),
            Op::FromXorLane | Op::FromAnyLane | Op::Lane | Op::Varying => {
                Dependence::on(launch.all_bits())
            }
            op => match self.butterfly_bit(definition) {
                Some(bit) => Dependence::on((a.bits() | b.bits()) - bit),
                None => Dependence::of(op, definition.bits, [&a, &b, &c]),
            },
        }
    }

    /// A step of a reduction combines a value with its copy in one other lane, which does the same.
    /// Those two then agree: this gives the bit in which their indices differ.
    fn butterfly_bit(&self, step: &Definition) -> Option<IndexBits> {
        use Op::{Add, And, Combine, Maximum, Minimum, Multiply, Or, Xor};
        if !matches!(step.op, Add | And | Combine | Maximum(_) | Minimum(_) | Multiply | Or | Xor) {
            return None;
        }
        for (own, other) in [(0, 1), (1, 0)] {
            let shuffle = &self.values.all[step.operands[other]];
            if shuffle.op == Op::FromXorLane && shuffle.operands[0] == step.operands[own] {
                let distance = self.dependences[shuffle.operands[1]]?.as_constant()?;
                let distance = u32::try_from(distance).ok()?;
                let bit = self.launch.lane_bits(distance.checked_mul(2)?)
                    - self.launch.lane_bits(distance);
                return distance.is_power_of_two().then_some(bit);
            }
        }
        None
    }
}
