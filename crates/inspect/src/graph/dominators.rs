//! Which nodes lie on every path from the entry to another.

use kernelsmith_model::sorted;

use super::{Graph, Node};

pub struct Dominators {
    /// By node, its immediate dominator. The entry, and a node that cannot be reached, has none.
    parents: Vec<Option<Node>>,
    /// An edge from each node to those that it immediately dominates.
    pub tree: Graph,
}

impl Dominators {
    /// Iterates to a fixed point, as Cooper, Harvey and Kennedy describe.
    pub fn of(graph: &Graph) -> Self {
        let mut ranks = vec![0; graph.successors.len()];
        for (rank, &node) in graph.order.iter().enumerate() {
            ranks[node] = rank;
        }
        let mut sources = Vec::new();
        for &node in &graph.order {
            let mut ranked = Vec::new();
            for &source in &graph.predecessors[node] {
                ranked.push(ranks[source]);
            }
            // From the last to the first, a long chain of early returns is climbed only once.
            sorted::sort(&mut ranked);
            ranked.reverse();
            sources.push(ranked);
        }
        let by_rank = parents_by_rank(&sources);

        let mut parents = vec![None; ranks.len()];
        let mut children = vec![Vec::new(); ranks.len()];
        for rank in 1..graph.order.len() {
            let parent = graph.order[by_rank[rank]];
            parents[graph.order[rank]] = Some(parent);
            children[parent].push(graph.order[rank]);
        }
        Self { parents, tree: Graph::new(children) }
    }

    pub fn immediate(&self, node: Node) -> Option<Node> {
        self.parents[node]
    }

    /// A node dominates itself.
    pub fn dominates(&self, dominator: Node, node: Node) -> bool {
        self.tree.is_below(node, dominator)
    }

    /// By node, its dominance frontier: where paths from it first meet paths that avoid it.
    pub fn frontiers(&self, graph: &Graph) -> Vec<Vec<Node>> {
        let mut frontiers = vec![Vec::new(); self.parents.len()];
        for &join in &graph.order {
            for &source in &graph.predecessors[join] {
                let mut climber = Some(source);
                while let Some(node) = climber
                    && climber != self.parents[join]
                    && frontiers[node].last() != Some(&join)
                {
                    frontiers[node].push(join);
                    climber = self.parents[node];
                }
            }
        }
        frontiers
    }
}

/// `sources` are each node's predecessors. Every node is named by its place in reverse postorder.
fn parents_by_rank(sources: &[Vec<usize>]) -> Vec<usize> {
    const UNSET: usize = usize::MAX;
    let mut parents = vec![UNSET; sources.len()];
    let Some(of_entry) = parents.first_mut() else { return parents };
    *of_entry = 0;
    let mut has_changed = true;
    while has_changed {
        has_changed = false;
        for node in 1..sources.len() {
            let mut parent = UNSET;
            for &source in &sources[node] {
                if parents[source] == UNSET {
                    continue;
                }
                parent = if parent == UNSET {
                    source
                } else {
                    common_ancestor(&parents, parent, source)
                };
            }
            has_changed |= parents[node] != parent;
            parents[node] = parent;
        }
    }
    parents
}

fn common_ancestor(parents: &[usize], mut one: usize, mut other: usize) -> usize {
    while one != other {
        if one > other {
            one = parents[one];
        } else {
            other = parents[other];
        }
    }
    one
}
