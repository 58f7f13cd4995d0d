//! Control-flow graphs: their order, their loops and their dominators.

mod dominators;
mod loops;
#[cfg(test)]
mod tests;

pub use self::dominators::Dominators;
pub use self::loops::Loops;

/// An index of [`Graph::successors`]. Node 0 is the entry.
pub type Node = usize;

/// A directed graph, and a depth-first walk of it from its entry.
pub struct Graph {
    pub successors: Vec<Vec<Node>>,
    /// Only the predecessors that can be reached are listed.
    pub predecessors: Vec<Vec<Node>>,
    /// The nodes that can be reached, in reverse postorder: each comes before its successors, unless
    /// the edge closes a cycle.
    pub order: Vec<Node>,
    /// `None` for a node that cannot be reached.
    spans: Vec<Option<Span>>,
}

/// How many nodes the walk had entered when it arrived at one, and when it left it.
#[derive(Clone, Copy)]
struct Span {
    arrived: usize,
    left: usize,
}

/// A node that the walk has not left yet.
struct Visit {
    node: Node,
    successors_done: usize,
}

impl Graph {
    pub fn new(successors: Vec<Vec<Node>>) -> Self {
        let count = successors.len();
        let mut graph = Self {
            successors,
            predecessors: vec![Vec::new(); count],
            order: Vec::new(),
            spans: vec![None; count],
        };
        if count > 0 {
            graph.walk();
        }
        graph
    }

    fn walk(&mut self) {
        self.spans[0] = Some(Span { arrived: 0, left: 0 });
        let mut path = vec![Visit { node: 0, successors_done: 0 }];
        let mut entered = 1;
        while let Some(visit) = path.last_mut() {
            let node = visit.node;
            let Some(&next) = self.successors[node].get(visit.successors_done) else {
                if let Some(span) = &mut self.spans[node] {
                    span.left = entered;
                }
                self.order.push(node);
                path.pop();
                continue;
            };
            visit.successors_done += 1;
            self.predecessors[next].push(node);
            if self.spans[next].is_none() {
                self.spans[next] = Some(Span { arrived: entered, left: entered });
                path.push(Visit { node: next, successors_done: 0 });
                entered += 1;
            }
        }
        self.order.reverse();
    }

    pub fn is_reached(&self, node: Node) -> bool {
        self.spans[node].is_some()
    }

    /// Whether the walk came to `node` by way of `ancestor`, or they are the same.
    fn is_below(&self, node: Node, ancestor: Node) -> bool {
        let (Some(node), Some(ancestor)) = (self.spans[node], self.spans[ancestor]) else {
            return false;
        };
        ancestor.arrived <= node.arrived && node.arrived < ancestor.left
    }

    /// For each node, the first of `goals` that it is or leads to.
    pub fn first_goals(&self, goals: &[Node]) -> Vec<Option<Node>> {
        first_reaching(&self.predecessors, goals)
    }
}

/// For each node, the first of `starts` that it is, or that has a path of `edges` to it.
pub fn first_reaching(edges: &[Vec<Node>], starts: &[Node]) -> Vec<Option<Node>> {
    let mut first = vec![None; edges.len()];
    for &start in starts {
        let mut pending = vec![start];
        while let Some(node) = pending.pop() {
            if first[node].is_none() {
                first[node] = Some(start);
                pending.extend_from_slice(&edges[node]);
            }
        }
    }
    first
}
