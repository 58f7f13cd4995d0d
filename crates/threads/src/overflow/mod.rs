//! Finds the 32-bit indices of global memory that wrap in a large buffer.
//!
//! The search goes back from each address to where an integer was widened, and from there through the
//! sums of the index to its products and counters.

mod size;

use kernelsmith_model::{IndexOverflow, MemorySpace, OverflowCause};

use self::size::Size;
use crate::Locate;
use crate::analysis::Analysis;
use crate::code::{Op, Origin, Sign};
use crate::values::{Definition, UNDEFINED, Value, Values};

pub(crate) fn find(analysis: &Analysis<'_>, locate: Locate<'_>) -> Vec<IndexOverflow> {
    let values = analysis.values;
    let sizes = Size::of_all(analysis);
    let mut search = Search {
        analysis,
        wide_bounds: wide_bounds(analysis, &sizes),
        sizes,
        visits: vec![Visit::None; values.all.len()],
        pending: Vec::new(),
        found: vec![None; values.all.len()],
    };
    for site in &values.accesses {
        if site.access.space != Some(MemorySpace::Shared) {
            let trail =
                Trail { access: site.origin, element_bytes: Some(1), widened: None, in_loop: None };
            search.run(site.address, trail);
        }
    }

    let mut overflows = Vec::new();
    for &found in &search.found {
        let Some(Found { cause, origin, trail }) = found else { continue };
        overflows.push(IndexOverflow {
            cause,
            location: locate(origin),
            access: locate(trail.access),
            is_signed: trail.widened == Some(Sign::Signed),
            element_bytes: trail.element_bytes,
        });
    }
    overflows
}

/// The way from an access back to a part of its address.
#[derive(Clone, Copy)]
struct Trail {
    access: Origin,
    /// What the 64-bit arithmetic multiplies by, if that is a constant.
    element_bytes: Option<u32>,
    /// How the part is widened to 64 bits, if it is narrower.
    widened: Option<Sign>,
    /// The nearest narrow arithmetic that is in a loop.
    in_loop: Option<Value>,
}

#[derive(Clone, Copy)]
struct Found {
    cause: OverflowCause,
    origin: Origin,
    trail: Trail,
}

/// A value is visited again only by a trail that can give a better line.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Visit {
    None,
    Plain,
    FromLoop,
}

struct Search<'a> {
    analysis: &'a Analysis<'a>,
    /// All of these are by value.
    sizes: Vec<Size>,
    wide_bounds: Vec<Option<Origin>>,
    visits: Vec<Visit>,
    found: Vec<Option<Found>>,
    pending: Vec<(Value, Trail)>,
}

impl Search<'_> {
    fn run(&mut self, address: Value, trail: Trail) {
        self.pending.push((address, trail));
        while let Some((value, trail)) = self.pending.pop() {
            let visit = if trail.in_loop.is_some() { Visit::FromLoop } else { Visit::Plain };
            if value != UNDEFINED && visit > self.visits[value] {
                self.visits[value] = visit;
                match trail.widened {
                    None => self.visit_wide(value, trail),
                    Some(_) => self.visit_narrow(value, trail),
                }
            }
        }
    }

    fn follow(&mut self, operands: &[Value], trail: Trail) {
        for &operand in operands {
            self.pending.push((operand, trail));
        }
    }

    fn visit_wide(&mut self, value: Value, mut trail: Trail) {
        let values = self.analysis.values;
        let Definition { op, ref operands, .. } = values.all[value];
        match op {
            Op::Extend { from: 32, sign } => trail.widened = Some(sign),
            Op::Multiply | Op::ShiftLeft => {
                let factor = constant_factor(values, value);
                trail.element_bytes =
                    trail.element_bytes.and_then(|bytes| bytes.checked_mul(factor?));
            }
            Op::ShiftRight(_) | Op::Divide(_) | Op::Remainder(_) => trail.element_bytes = None,
            _ => {}
        }
        match op {
            Op::Extend { from: 32, .. } | Op::Phi | Op::Add | Op::Or | Op::Multiply => {
                self.follow(operands, trail);
            }
            // An index that is taken apart into coordinates has wrapped before that.
            Op::Subtract | Op::ShiftLeft | Op::ShiftRight(_) | Op::Divide(_) | Op::Remainder(_) => {
                self.follow(&operands[..1], trail);
            }
            Op::Select => self.follow(&operands[1..], trail),
            _ => {}
        }
    }

    fn visit_narrow(&mut self, value: Value, mut trail: Trail) {
        let Analysis { values, flow, .. } = self.analysis;
        let Definition { op, ref operands, block, origin, .. } = values.all[value];
        if let Some(origin) = self.wide_bounds[value] {
            self.found[value] = Some(Found { cause: OverflowCause::Counter, origin, trail });
            return;
        }
        if op == Op::Multiply && self.can_wrap(value) {
            // A compiler hoists a product out of a loop, and gives it the line of whatever is there.
            let mut blamed = origin;
            if let Some(user) = trail.in_loop
                && flow.loops.depth(values.all[user].block) > flow.loops.depth(block)
            {
                blamed = values.all[user].origin;
            }
            self.found[value] =
                Some(Found { cause: OverflowCause::Product, origin: blamed, trail });
            return;
        }
        if op != Op::Phi && flow.loops.depth(block) > 0 {
            trail.in_loop = Some(value);
        }
        match op {
            Op::Phi | Op::Add | Op::Or | Op::Multiply => self.follow(operands, trail),
            Op::Subtract | Op::ShiftLeft => self.follow(&operands[..1], trail),
            Op::Select => self.follow(&operands[1..], trail),
            _ => {}
        }
    }

    fn can_wrap(&self, product: Value) -> bool {
        let values = self.analysis.values;
        let [a, b] = [values.all[product].operands[0], values.all[product].operands[1]];
        let rounds_down = |quotient: Value, divisor: Value| {
            let quotient = &values.all[quotient];
            matches!(quotient.op, Op::Divide(_)) && quotient.operands[1] == divisor
        };
        let size = self.sizes[product];
        let is_scaled = values.constant(a).is_some() || values.constant(b).is_some();
        size.width > 31
            && !size.is_of_launch
            && !is_scaled
            && !rounds_down(a, b)
            && !rounds_down(b, a)
    }
}

/// The positive constant that a product or a shift multiplies by.
fn constant_factor(values: &Values, value: Value) -> Option<u32> {
    let Definition { op, operands, .. } = &values.all[value];
    let second = values.constant(operands[1]);
    let factor = match op {
        Op::ShiftLeft => 1_i64.checked_shl(second?.try_into().ok()?)?,
        _ => second.or(values.constant(operands[0]))?,
    };
    u32::try_from(factor).ok().filter(|&factor| factor > 0)
}

/// By value: where it is compared with a 64-bit bound to end a loop, if it is a 32-bit counter that the
/// grid shares out. One thread that counts from 0 by itself would not live to see it wrap.
fn wide_bounds(analysis: &Analysis<'_>, sizes: &[Size]) -> Vec<Option<Origin>> {
    let Analysis { values, flow, .. } = analysis;
    let mut bounds = vec![None; values.all.len()];
    for (block, condition) in values.conditions.iter().enumerate() {
        let (Some(condition), Some(header)) = (condition, flow.loops.innermost(block)) else {
            continue;
        };
        let stays = |&next: &usize| flow.loops.contains(header, next);
        let mut test = &values.all[values.all[*condition].operands[0]];
        if test.op == Op::Xor {
            test = &values.all[test.operands[0]];
        }
        if flow.graph.successors[block].iter().all(stays)
            || !matches!(test.op, Op::Less(_) | Op::Equal)
            || test.bits != 64
        {
            continue;
        }
        for (own, other) in [(0, 1), (1, 0)] {
            let widened = &values.all[test.operands[own]];
            let counter = widened.operands.first().copied().unwrap_or(UNDEFINED);
            if matches!(widened.op, Op::Extend { from: 32, .. })
                && flow.loops.contains(header, values.all[counter].block)
                && matches!(values.all[counter].op, Op::Add | Op::Phi)
                && sizes[counter].is_of_position
                && sizes[test.operands[other]].width > 32
            {
                bounds[counter] = Some(test.origin);
            }
        }
    }
    bounds
}
