//! What follows when a branch sends threads different ways.
//!
//! Where the ways meet again, a phi has chosen by the thread. And if one way goes round a loop before
//! they meet, the threads may leave that loop in different rounds.

use kernelsmith_inspect::worklist::Worklist;

use crate::dependence::IndexBits;
use crate::flow::{Block, Flow};
use crate::values::{UNDEFINED, Value, Values};

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub from: Block,
    pub to: Block,
}

/// What has come to depend on more bits.
#[derive(Default)]
pub(super) struct Changes {
    pub phis: Vec<Value>,
    /// By their headers.
    pub loops: Vec<Block>,
}

/// How a group of threads comes to a block.
#[derive(Clone, Copy)]
enum Arrival {
    /// Along the edge from this block.
    From(Block),
    /// From any of the blocks that this one dominates.
    Through(Block),
}

pub(super) struct Control<'a> {
    flow: &'a Flow,
    values: &'a Values,
    matter: &'a [bool],
    /// By phi, the bits that choose between its operands.
    choosers: Vec<IndexBits>,
    /// By a loop's header, the bits that decide in which round a thread leaves.
    rounds: Vec<IndexBits>,
    /// By a loop's header, the edges that leave it.
    exits: Vec<Vec<Edge>>,
    /// By block, the groups that have come to it, while one branch is followed.
    arrivals: Vec<Vec<Arrival>>,
    /// The blocks that have `arrivals`, and how many those are.
    front: Worklist,
    front_size: usize,
}

impl<'a> Control<'a> {
    pub(super) fn new(flow: &'a Flow, values: &'a Values, matter: &'a [bool]) -> Self {
        let blocks = flow.blocks.len();
        let mut exits = vec![Vec::new(); blocks];
        for (from, successors) in flow.graph.successors.iter().enumerate() {
            for &to in successors {
                for header in flow.loops.left(from, to) {
                    exits[header].push(Edge { from, to });
                }
            }
        }
        Self {
            flow,
            values,
            matter,
            choosers: vec![IndexBits::NONE; values.all.len()],
            rounds: vec![IndexBits::NONE; blocks],
            exits,
            arrivals: vec![Vec::new(); blocks],
            front: Worklist::new(blocks),
            front_size: 0,
        }
    }

    pub(super) fn choosing(&self, phi: Value) -> IndexBits {
        self.choosers[phi]
    }

    /// The bits that decide when a thread leaves the loops between `from` and `to`.
    pub(super) fn between(&self, from: Block, to: Block) -> IndexBits {
        let mut bits = IndexBits::NONE;
        for header in self.flow.loops.left(from, to) {
            bits |= self.rounds[header];
        }
        bits
    }

    /// Notes that `bits` decide which of `edges` a thread takes.
    pub(super) fn separate(&mut self, edges: Vec<Edge>, bits: IndexBits) -> Changes {
        let mut changes = Changes::default();
        let mut pending = vec![edges];
        while let Some(mut edges) = pending.pop() {
            edges.retain(|edge| self.matter[edge.to]);
            if edges.len() < 2 {
                continue;
            }
            for header in self.follow(&edges, bits, &mut changes) {
                if self.rounds[header].contains(bits) {
                    continue;
                }
                self.rounds[header] |= bits;
                changes.loops.push(header);
                self.choose(header, &[Arrival::Through(header)], bits, &mut changes);
                pending.push(self.exits[header].clone());
            }
        }
        changes
    }

    /// Follows a group of threads from each of `edges` until they have all met. Returns the loops that
    /// some go round before that.
    fn follow(&mut self, edges: &[Edge], bits: IndexBits, changes: &mut Changes) -> Vec<Block> {
        let mut repeated = Vec::new();
        for &Edge { from, to } in edges {
            if Flow::is_back_edge(from, to) {
                repeated.push(to);
            } else {
                self.arrive(to, Arrival::From(from));
            }
        }
        while let Some(block) = self.front.pop_first() {
            self.front_size -= 1;
            let arrivals = std::mem::take(&mut self.arrivals[block]);
            if arrivals.len() > 1 {
                self.choose(block, &arrivals, bits, changes);
            }
            if self.front_size == 0 {
                break;
            }
            // No other group can enter what this block dominates, so that is skipped.
            for &next in &self.flow.frontiers[block] {
                if next < block {
                    repeated.push(next);
                } else if next > block && self.matter[next] {
                    self.arrive(next, Arrival::Through(block));
                }
            }
        }
        repeated
    }

    fn arrive(&mut self, block: Block, arrival: Arrival) {
        if self.arrivals[block].is_empty() {
            self.front.insert(block);
            self.front_size += 1;
        }
        self.arrivals[block].push(arrival);
    }

    /// Marks the phis of `join` that have different values for these `arrivals`. A compiler may have
    /// moved one computation into each way.
    fn choose(
        &mut self,
        join: Block,
        arrivals: &[Arrival],
        bits: IndexBits,
        changes: &mut Changes,
    ) {
        let mut positions = None;
        for phi in self.values.phis[join].clone() {
            if self.choosers[phi].contains(bits) {
                continue;
            }
            let mut first = UNDEFINED;
            for &position in &*positions.get_or_insert_with(|| self.positions(join, arrivals)) {
                let operand = self.values.all[phi].operands[position];
                if first == UNDEFINED {
                    first = operand;
                } else if operand != UNDEFINED && !self.values.are_alike(first, operand, &|_| true)
                {
                    self.choosers[phi] |= bits;
                    changes.phis.push(phi);
                    break;
                }
            }
        }
    }

    /// Which predecessors of `join` the `arrivals` come from.
    fn positions(&self, join: Block, arrivals: &[Arrival]) -> Vec<usize> {
        let mut positions = Vec::new();
        for (position, &source) in self.flow.graph.predecessors[join].iter().enumerate() {
            let is_taken = |arrival: &Arrival| match *arrival {
                Arrival::From(block) => block == source,
                Arrival::Through(block) => self.flow.dominators.dominates(block, source),
            };
            if arrivals.iter().any(is_taken) {
                positions.push(position);
            }
        }
        positions
    }
}
