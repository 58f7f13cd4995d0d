//! Runs the first warp of the first block through the first round of every loop.
//!
//! A number that the warp shares and that only the launch gives, such as a size or a pointer, is guessed
//! to be large and well aligned. What the lanes read from different addresses is unknown.

use crate::analysis::Analysis;
use crate::arithmetic::fold;
use crate::code::Op;
use crate::flow::{Block, Flow};
use crate::values::{Definition, UNDEFINED, Value};

/// The lanes that are run. A wavefront of 64 is served in halves.
pub(crate) const LANES: usize = 32;

/// A bit for each lane.
pub(crate) type Mask = u32;

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub lanes: [i64; LANES],
    is_guess: bool,
    /// The lanes are apart by a multiple of a guess.
    pub has_guessed_stride: bool,
    /// The least constant by which it changes from one round, block or row of threads to the next.
    pub step: Option<u64>,
}

impl Sample {
    const fn all(value: i64) -> Self {
        Self { lanes: [value; LANES], is_guess: false, has_guessed_stride: false, step: None }
    }

    /// Different values get different guesses, so that their difference is large too.
    fn guess(value: Value) -> Self {
        const GUESSES: [i64; 7] = [3, 5, 7, 11, 13, 17, 19];
        Self { is_guess: true, ..Self::all(1024 * GUESSES[value % GUESSES.len()]) }
    }

    fn is_same(&self) -> bool {
        self.lanes[1..] == self.lanes[..LANES - 1]
    }
}

pub(crate) struct Run<'a> {
    analysis: &'a Analysis<'a>,
    shape: [u32; 3],
    /// By value. `None` if it is unknown.
    pub samples: Vec<Option<Sample>>,
    /// By block, the lanes that come to it.
    pub active: Vec<Mask>,
}

impl<'a> Run<'a> {
    pub(crate) fn of(analysis: &'a Analysis<'a>, shape: [u32; 3]) -> Self {
        let Analysis { values, flow, .. } = analysis;
        let mut run = Self { analysis, shape, samples: Vec::new(), active: Vec::new() };
        for block in 0..flow.blocks.len() {
            run.enter(block);
            while let Some(definition) = values.all.get(run.samples.len())
                && definition.block == block
            {
                run.samples.push(run.evaluate(run.samples.len(), definition));
            }
        }
        run
    }

    fn enter(&mut self, block: Block) {
        let mut active = 0;
        if block == 0 {
            let [x, y, z] = self.shape;
            let threads = x.saturating_mul(y).saturating_mul(z).clamp(1, Mask::BITS);
            active = Mask::MAX >> (Mask::BITS - threads);
        }
        for &source in &self.analysis.flow.graph.predecessors[block] {
            active |= self.taking(source, block);
        }
        self.active.push(active);
    }

    fn sample(&self, value: Value) -> Option<&Sample> {
        self.samples.get(value)?.as_ref()
    }

    /// The lanes that may go along an edge. Unless the lanes can differ, some launch goes either way.
    fn taking(&self, from: Block, to: Block) -> Mask {
        let Analysis { values, flow, .. } = self.analysis;
        if Flow::is_back_edge(from, to) {
            return 0;
        }
        let mut active = self.active[from];
        if let Some(condition) = values.conditions[from]
            && !self.analysis.is_same_for_warp(condition)
            && let Some(sample) = self.sample(condition)
            // A lane that stays in a loop now leaves it later.
            && flow.loops.left(from, to).is_empty()
        {
            let jumps = flow.graph.successors[from][0] == to;
            for lane in 0..LANES {
                if (sample.lanes[lane] != 0) != jumps {
                    active &= !(1 << lane);
                }
            }
        }
        active
    }

    fn evaluate(&self, value: Value, definition: &Definition) -> Option<Sample> {
        let computed = match definition.op {
            _ if value == UNDEFINED => Some(Sample::all(0)),
            Op::Constant(constant) => Some(Sample::all(constant)),
            Op::ThreadIndex(axis) => Some(self.thread_index(axis)),
            Op::Lane => Some(Sample { lanes: lane_numbers(), ..Sample::all(0) }),
            Op::BlockSize(axis) => Some(Sample::all(self.shape[axis].into())),
            Op::BlockIndex(_) => Some(Sample { step: Some(1), ..Sample::all(0) }),
            Op::Phi => self.phi(value, definition),
            Op::Mix | Op::Combine | Op::Lookup => self.mix(value, definition),
            _ => self.arithmetic(definition),
        };
        computed.or_else(|| self.analysis.is_same_for_warp(value).then(|| Sample::guess(value)))
    }

    fn thread_index(&self, axis: usize) -> Sample {
        let [x, y, _] = self.shape;
        let lanes_per_step = [1, i64::from(x), i64::from(x) * i64::from(y)][axis].max(1);
        let mut sample = Sample { lanes: lane_numbers(), ..Sample::all(0) };
        for lane in &mut sample.lanes {
            *lane = *lane / lanes_per_step % i64::from(self.shape[axis].max(1));
        }
        Sample { step: sample.is_same().then_some(1), ..sample }
    }

    fn mix(&self, value: Value, definition: &Definition) -> Option<Sample> {
        for &operand in &definition.operands {
            if !self.sample(operand)?.is_same() {
                return None;
            }
        }
        Some(Sample::guess(value))
    }

    /// Each lane has the value of the first way that it may come by.
    fn phi(&self, phi: Value, definition: &Definition) -> Option<Sample> {
        let block = definition.block;
        let mut merged: Option<Sample> = None;
        let mut settled = 0;
        let mut step = None;
        for (position, &source) in self.analysis.flow.graph.predecessors[block].iter().enumerate() {
            let operand = definition.operands[position];
            if Flow::is_back_edge(source, block) {
                step = least(step, self.increment(phi, operand));
            }
            let lanes = self.taking(source, block) & !settled;
            if lanes == 0 || operand == UNDEFINED {
                continue;
            }
            settled |= lanes;
            let incoming = self.sample(operand)?;
            let merged = merged.get_or_insert(*incoming);
            merged.is_guess |= incoming.is_guess;
            merged.has_guessed_stride |= incoming.has_guessed_stride;
            for lane in 0..LANES {
                if lanes & 1 << lane != 0 {
                    merged.lanes[lane] = incoming.lanes[lane];
                }
            }
        }
        let merged = merged?;
        Some(Sample { step: least(merged.step, step), ..merged })
    }

    /// The constant that a loop adds to `phi` to make `next`.
    fn increment(&self, phi: Value, next: Value) -> Option<u64> {
        let values = self.analysis.values;
        let next = &values.all[next];
        if next.op != Op::Add || next.operands[0] != phi {
            return None;
        }
        Some(values.constant(next.operands[1])?.unsigned_abs())
    }

    fn arithmetic(&self, definition: &Definition) -> Option<Sample> {
        let Definition { op, bits, ref operands, .. } = *definition;
        let a = self.sample(operands[0])?;
        let b = self.sample(operands[1])?;
        let c = self.sample(operands[2])?;
        let mut result = Sample::all(fold(op, bits, a.lanes[0], b.lanes[0], c.lanes[0])?);
        if !a.is_same() || !b.is_same() || !c.is_same() {
            for lane in 1..LANES {
                result.lanes[lane] = fold(op, bits, a.lanes[lane], b.lanes[lane], c.lanes[lane])?;
            }
        }
        result.is_guess = a.is_guess || b.is_guess || c.is_guess;
        let scales_by_guess =
            op == Op::Multiply && (a.is_guess && !b.is_same() || b.is_guess && !a.is_same());
        let inherits = a.has_guessed_stride || b.has_guessed_stride || c.has_guessed_stride;
        result.has_guessed_stride = (scales_by_guess || inherits) && !result.is_same();
        result.step = step_of(op, a, b);
        Some(result)
    }
}

fn step_of(op: Op, a: &Sample, b: &Sample) -> Option<u64> {
    let constant = |factor: &Sample| {
        (!factor.is_guess && factor.step.is_none()).then_some(factor.lanes[0].unsigned_abs())
    };
    let step = match op {
        Op::Copy | Op::Truncate | Op::Extend { .. } => a.step?,
        Op::Add | Op::Subtract | Op::Or => least(a.step, b.step)?,
        Op::Multiply if a.step.is_some() => a.step?.checked_mul(constant(b)?)?,
        Op::Multiply => b.step?.checked_mul(constant(a)?)?,
        Op::ShiftLeft => a.step?.checked_shl(constant(b)?.try_into().ok()?)?,
        // The number of a row, in a flat index of all threads.
        Op::Divide(_) if b.is_guess && !a.is_same() => 1,
        _ => return None,
    };
    (step > 0).then_some(step)
}

fn least(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        _ => a.or(b),
    }
}

fn lane_numbers() -> [i64; LANES] {
    let mut lanes = [0; LANES];
    for lane in 1..LANES {
        lanes[lane] = lanes[lane - 1] + 1;
    }
    lanes
}
