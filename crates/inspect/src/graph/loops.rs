//! The loops of a graph, and how they nest.

use kernelsmith_model::sorted;

use super::{Graph, Node};

/// A loop is named by its header, where a depth-first walk enters it. It is all below that node which
/// leads back to it, also where a compiler has given it several entries.
pub struct Loops {
    /// By node, the innermost loop around it.
    innermost: Vec<Option<Node>>,
    /// By header, the loop around its own.
    outer: Vec<Option<Node>>,
    depths: Vec<u32>,
}

impl Loops {
    pub fn of(graph: &Graph) -> Self {
        let count = graph.successors.len();
        let mut loops =
            Self { innermost: vec![None; count], outer: vec![None; count], depths: vec![0; count] };
        let mut pending = Vec::new();
        // An outer header comes before the inner ones, which then overwrite its marks.
        for &header in &graph.order {
            loops.outer[header] = loops.innermost[header];
            pending.extend_from_slice(&graph.predecessors[header]);
            while let Some(node) = pending.pop() {
                if graph.is_below(node, header) && loops.innermost[node] != Some(header) {
                    loops.innermost[node] = Some(header);
                    loops.depths[node] += 1;
                    pending.extend_from_slice(&graph.predecessors[node]);
                }
            }
        }
        loops
    }

    /// The graph's [order](Graph::order), but with all of a loop before whatever follows it.
    pub fn nested_order(&self, graph: &Graph) -> Vec<Node> {
        // By node, the ranks of the headers around it, the outermost first, and then its own.
        let mut keys: Vec<Vec<usize>> = vec![Vec::new(); self.depths.len()];
        for (rank, &node) in graph.order.iter().enumerate() {
            let around = if self.is_header(node) { self.outer[node] } else { self.innermost[node] };
            keys[node] = around.map(|header| keys[header].clone()).unwrap_or_default();
            keys[node].push(rank);
        }
        let mut order = graph.order.clone();
        sorted::sort_by(&mut order, |&a, &b| keys[a].cmp(&keys[b]));
        order
    }

    /// How many loops lie around `node`.
    pub fn depth(&self, node: Node) -> u32 {
        self.depths[node]
    }

    pub fn innermost(&self, node: Node) -> Option<Node> {
        self.innermost[node]
    }

    pub fn outer(&self, header: Node) -> Option<Node> {
        self.outer[header]
    }

    fn is_header(&self, node: Node) -> bool {
        self.innermost[node] == Some(node)
    }

    pub fn contains(&self, header: Node, node: Node) -> bool {
        let mut around = self.innermost[node];
        while let Some(other) = around {
            if other == header {
                return true;
            }
            around = self.outer[other];
        }
        false
    }

    /// The loops around `from` that `to` is not in, the innermost first.
    pub fn left(&self, from: Node, to: Node) -> Vec<Node> {
        let mut left = Vec::new();
        let mut around = self.innermost[from];
        while let Some(header) = around
            && !self.contains(header, to)
        {
            left.push(header);
            around = self.outer[header];
        }
        left
    }
}
