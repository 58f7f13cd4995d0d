//! Sees through the copies that a compiler makes of a branch.
//!
//! After `if (thread == 0) { if (last) … }`, a second `if (last)` may be copied into each way of the
//! first. Then the ways never meet before a barrier, and still all threads come to the same one.

use super::stops::{Ahead, Stops};
use crate::analysis::Analysis;
use crate::code::Op;
use crate::flow::Block;
use crate::values::Value;

/// How many pairs of places are looked at, and how deep two conditions are compared.
const MAX_STEPS: u32 = 256;

/// Whether the two ways of `branch` lead to the same stop, for every outcome of the conditions that are
/// the same for the block.
pub(super) fn ways_agree(branch: Block, stops: &Stops<'_>, analysis: &Analysis<'_>) -> bool {
    let mut search =
        Search { branch, stops, analysis, outcomes: Vec::new(), steps_left: MAX_STEPS };
    search.agree(stops.ahead(branch, 0), stops.ahead(branch, 1))
}

/// A condition that holds, or does not.
#[derive(Clone, Copy)]
struct Outcome {
    condition: Value,
    holds: bool,
}

struct Search<'a> {
    branch: Block,
    stops: &'a Stops<'a>,
    analysis: &'a Analysis<'a>,
    /// Those that the two threads have met on their ways so far.
    outcomes: Vec<Outcome>,
    steps_left: u32,
}

impl Search<'_> {
    fn agree(&mut self, one: Option<Ahead>, other: Option<Ahead>) -> bool {
        let (Some(one), Some(other)) = (one, other) else { return true };
        // The thread that is behind goes on, so that it may catch up with the other.
        let (next, waiting) = match (one, other) {
            _ if one == other => return true,
            (Ahead::Branch(later), Ahead::Branch(earlier)) if earlier < later => (earlier, one),
            (Ahead::Branch(next), waiting) | (waiting, Ahead::Branch(next)) => (next, waiting),
            (Ahead::Stop(_), Ahead::Stop(_)) => return false,
        };
        let Some(steps_left) = self.steps_left.checked_sub(1) else { return false };
        self.steps_left = steps_left;

        for nth in 0..2 {
            let outcome = self.outcome(next, nth);
            if outcome.is_some_and(|outcome| self.contradicts(outcome)) {
                continue;
            }
            let known = self.outcomes.len();
            self.outcomes.extend(outcome);
            let agree = self.agree(self.stops.ahead(next, nth), Some(waiting));
            self.outcomes.truncate(known);
            if !agree {
                return false;
            }
        }
        true
    }

    /// What the `nth` way of a branch says of its condition, if that is the same for the block.
    fn outcome(&self, block: Block, nth: usize) -> Option<Outcome> {
        let values = self.analysis.values;
        let copy = values.conditions[block]?;
        let mut outcome = Outcome { condition: values.all[copy].operands[0], holds: nth == 0 };
        while let negation = &values.all[outcome.condition]
            && negation.op == Op::Xor
            && negation.bits == 1
            && negation.operands[0] < outcome.condition
            && values.constant(negation.operands[1]) == Some(-1)
        {
            outcome = Outcome { condition: negation.operands[0], holds: !outcome.holds };
        }
        self.analysis.bits(copy).is_empty().then_some(outcome)
    }

    fn contradicts(&self, new: Outcome) -> bool {
        let Analysis { values, flow, .. } = self.analysis;
        let is_before =
            |value: Value| flow.dominators.dominates(values.all[value].block, self.branch);
        self.outcomes.iter().any(|old| {
            old.holds != new.holds && values.are_alike(old.condition, new.condition, &is_before)
        })
    }
}
