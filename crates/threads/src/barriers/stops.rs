//! Where a thread can next stop, from each block.

use kernelsmith_inspect::graph::{Dominators, Graph, Node, first_reaching};
use kernelsmith_model::OtherThreads;

use crate::code::Statement;
use crate::flow::{Block, Flow};
use crate::launch::Platform;

/// In the order in which they are blamed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stop {
    /// With the first barrier of the loop.
    NextRound(Block),
    Barrier(Block),
    End,
}

/// What a thread comes to, whichever way it takes at the branches before that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ahead {
    Stop(Node),
    /// A branch that decides the stop.
    Branch(Block),
}

/// The control flow backwards, from the stops up to the barriers before them. Node 0 leads to each stop.
pub(super) struct Stops<'a> {
    flow: &'a Flow,
    /// The blocks that end with a barrier.
    pub barriers: Vec<Block>,
    /// By a loop's header, its first barrier.
    pub in_loop: Vec<Option<Block>>,
    by_node: Vec<Option<Stop>>,
    backwards: Graph,
    /// A node's immediate dominator is where all ways from it meet again.
    meetings: Dominators,
}

const ROOT: Node = 0;
const END: Node = 1;

const fn start_of(block: Block) -> Node {
    2 + 2 * block
}

const fn next_round_of(header: Block) -> Node {
    3 + 2 * header
}

impl<'a> Stops<'a> {
    pub(super) fn of(flow: &'a Flow, platform: Platform) -> Self {
        let nodes = start_of(flow.blocks.len());
        let mut stops = Self {
            flow,
            barriers: Vec::new(),
            in_loop: vec![None; flow.blocks.len()],
            by_node: vec![None; nodes],
            backwards: Graph::new(Vec::new()),
            meetings: Dominators::of(&Graph::new(Vec::new())),
        };
        for block in 0..flow.blocks.len() {
            if let Statement::Barrier(_) = flow.last(block).0 {
                stops.add_barrier(block);
            }
        }
        // NVIDIA's and AMD's GPUs count a thread that has left as one that has arrived.
        if platform == Platform::Khronos {
            stops.by_node[END] = Some(Stop::End);
        }

        let mut edges = vec![Vec::new(); nodes];
        for (node, stop) in stops.by_node.iter().enumerate() {
            if stop.is_some() {
                edges[ROOT].push(node);
            }
        }
        for (block, successors) in flow.graph.successors.iter().enumerate() {
            match flow.last(block).0 {
                Statement::Barrier(_) => {}
                Statement::Exit => edges[END].push(start_of(block)),
                _ => {
                    for &next in successors {
                        edges[stops.node_after(block, next)].push(start_of(block));
                    }
                }
            }
        }
        stops.backwards = Graph::new(edges);
        stops.meetings = Dominators::of(&stops.backwards);
        stops
    }

    fn add_barrier(&mut self, block: Block) {
        self.barriers.push(block);
        self.by_node[start_of(block)] = Some(Stop::Barrier(block));
        let mut around = self.flow.loops.innermost(block);
        while let Some(header) = around
            && self.in_loop[header].is_none()
        {
            self.in_loop[header] = Some(block);
            self.by_node[next_round_of(header)] = Some(Stop::NextRound(block));
            around = self.flow.loops.outer(header);
        }
    }

    /// Where the edge between two blocks leads.
    fn node_after(&self, from: Block, to: Block) -> Node {
        if Flow::is_back_edge(from, to) && self.in_loop[to].is_some() {
            next_round_of(to)
        } else {
            start_of(to)
        }
    }

    /// Where the `nth` way of a branch is decided. `None` if it leads to no stop.
    pub(super) fn ahead(&self, branch: Block, nth: usize) -> Option<Ahead> {
        let mut node = self.node_after(branch, self.flow.graph.successors[branch][nth]);
        while let meeting = self.meetings.immediate(node)?
            && meeting != ROOT
        {
            node = meeting;
        }
        Some(match self.by_node[node] {
            Some(_) => Ahead::Stop(node),
            None => Ahead::Branch((node - start_of(0)) / 2),
        })
    }

    /// The blocks whose branch decides the next stop, each with the first stop of its two ways.
    pub(super) fn deciding_branches(&self) -> Vec<(Block, [Stop; 2])> {
        // A barrier before another round, so that a way that may skip one is blamed for it.
        let mut in_order = Vec::new();
        for &barrier in &self.barriers {
            in_order.push(start_of(barrier));
        }
        in_order.extend_from_slice(&self.backwards.successors[ROOT]);
        let first_stops = first_reaching(&self.backwards.successors, &in_order);
        let first_stop = |from, to| self.by_node[first_stops[self.node_after(from, to)]?];

        let mut deciding = Vec::new();
        for (block, successors) in self.flow.graph.successors.iter().enumerate() {
            if let [one, other] = successors[..]
                && self.meetings.immediate(start_of(block)) == Some(ROOT)
                && let Some(one) = first_stop(block, one)
                && let Some(other) = first_stop(block, other)
            {
                deciding.push((block, [one, other]));
            }
        }
        deciding
    }

    /// The barrier that only some threads reach, and what the others do.
    pub(super) fn blame(&self, [one, other]: [Stop; 2]) -> Option<(Block, OtherThreads)> {
        Some(match (one.min(other), one.max(other)) {
            (Stop::End, _) => return None,
            (Stop::NextRound(barrier) | Stop::Barrier(barrier), Stop::End) => {
                (barrier, OtherThreads::Leave)
            }
            (Stop::NextRound(first), Stop::Barrier(barrier)) => {
                let is_in_loop = self.flow.loops.depth(barrier) >= self.flow.loops.depth(first);
                (if is_in_loop { barrier } else { first }, OtherThreads::Wait)
            }
            (Stop::NextRound(barrier) | Stop::Barrier(barrier), _) => (barrier, OtherThreads::Wait),
        })
    }
}
