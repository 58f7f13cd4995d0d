//! The branches that give threads roles, each with barriers of its own by design.

use kernelsmith_inspect::graph::first_reaching;

use super::stops::Stops;
use crate::code::{Barrier, Statement};
use crate::flow::{Block, Flow};

pub(super) struct Roles<'a> {
    flow: &'a Flow,
    /// By block, one that it dominates and that ends with an unaligned barrier.
    unaligned: Vec<Option<Block>>,
    /// By block, one that it dominates and that is the header of a loop with a barrier.
    pipelines: Vec<Option<Block>>,
}

impl<'a> Roles<'a> {
    pub(super) fn of(flow: &'a Flow, stops: &Stops<'_>) -> Self {
        let mut unaligned = Vec::new();
        let mut pipelines = Vec::new();
        for block in 0..flow.blocks.len() {
            if let Statement::Barrier(Barrier::Unaligned) = flow.last(block).0 {
                unaligned.push(block);
            }
            if stops.in_loop[block].is_some() {
                pipelines.push(block);
            }
        }
        let upwards = &flow.dominators.tree.predecessors;
        Self {
            flow,
            unaligned: first_reaching(upwards, &unaligned),
            pipelines: first_reaching(upwards, &pipelines),
        }
    }

    /// Whether each way of a branch has unaligned barriers, or a loop that whole warps are specialised for.
    pub(super) fn are_given_by(&self, branch: Block, splits_warps: bool) -> bool {
        let is_role = |nth| {
            own_way(self.flow, branch, nth).is_some_and(|way| {
                self.unaligned[way].is_some() || !splits_warps && self.pipelines[way].is_some()
            })
        };
        is_role(0) && is_role(1)
    }
}

/// Where the `nth` way of a branch starts, if nothing else leads there and it leaves no loop.
pub(super) fn own_way(flow: &Flow, branch: Block, nth: usize) -> Option<Block> {
    let way = flow.graph.successors[branch][nth];
    let is_from_branch = |&source: &Block| source == branch || Flow::is_back_edge(source, way);
    let is_own = way > branch
        && flow.loops.left(branch, way).is_empty()
        && flow.graph.predecessors[way].iter().all(is_from_branch);
    is_own.then_some(way)
}
