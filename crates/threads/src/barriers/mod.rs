//! Finds the branches that send the threads of a block to different barriers.
//!
//! A thread's next *stop* is a barrier, the start of another round of a loop that has one, or the
//! kernel's end, on the platforms where a thread must not leave while others wait. A branch decides
//! the stop unless its two ways meet before any. It is a fault if it also depends on the thread.

mod repeats;
mod roles;
mod stops;

use kernelsmith_model::DivergentBarrier;

use self::roles::{Roles, own_way};
use self::stops::{Stop, Stops};
use crate::Locate;
use crate::analysis::Analysis;
use crate::flow::Flow;
use crate::launch::{Launch, Platform};
use crate::values::Values;

pub(crate) fn divergent(flow: &Flow, launch: &Launch, locate: Locate<'_>) -> Vec<DivergentBarrier> {
    let stops = Stops::of(flow, launch.platform);
    let deciding = stops.deciding_branches();
    if deciding.is_empty() {
        return Vec::new();
    }
    let mut matter = Vec::new();
    for goal in flow.graph.first_goals(&stops.barriers) {
        matter.push(goal.is_some());
    }
    let values = Values::of(flow, &matter, false);
    let analysis = Analysis::of(flow, &values, launch, &matter);

    let roles = Roles::of(flow, &stops);
    let mut found = Vec::new();
    for (block, sides) in deciding {
        let Some(condition) = values.conditions[block] else { continue };
        if analysis.bits(condition).is_empty() || repeats::ways_agree(block, &stops, &analysis) {
            continue;
        }
        let splits_warps = !analysis.is_same_for_warp(condition);
        if launch.platform != Platform::Khronos && roles.are_given_by(block, splits_warps) {
            continue;
        }
        let Some((barrier, others)) = stops.blame(sides) else { continue };
        let mut location = locate(flow.last(barrier).1);
        // Of two barriers that are alike to blame, every target names the same.
        let is_own = |nth, barrier| {
            own_way(flow, block, nth).is_some_and(|way| flow.dominators.dominates(way, barrier))
        };
        if let [Stop::Barrier(one), Stop::Barrier(other)] = sides
            && is_own(0, one)
            && is_own(1, other)
        {
            location = locate(flow.last(one).1).min(locate(flow.last(other).1));
        }
        found.push(DivergentBarrier { location, branch: locate(flow.last(block).1), others });
    }
    found
}
