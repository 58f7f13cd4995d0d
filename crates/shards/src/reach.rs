//! Groups the functions by the kernels that need them.

use std::cmp::Reverse;

use kernelsmith_model::sorted;

use crate::graph::Graph;
use crate::unshardable::Unshardable;

/// A source of kernels: a kernel, or a host function that launches some. Several that share a kernel
/// or a `static` variable count as one root.
#[derive(Clone, Default)]
pub struct Root<'a> {
    pub(crate) name: &'a str,
    /// The functions that the root needs beyond the common ones, as indices of items.
    pub(crate) items: Vec<usize>,
    /// The names of the kernels among them.
    pub(crate) kernels: Vec<&'a str>,
    /// Its device code has a `static` variable, of which the optimiser must see every use.
    pub(crate) has_state: bool,
}

#[derive(Default)]
pub struct Reach<'a> {
    /// The functions that the code outside of functions needs, which every shard has.
    pub(crate) common: Root<'a>,
    pub(crate) roots: Vec<Root<'a>>,
    /// The functions that no root needs. They may still define variables, so one shard has them.
    pub(crate) rest: Vec<usize>,
}

impl<'a> Reach<'a> {
    pub fn new(graph: &Graph<'a>) -> Result<Self, Unshardable> {
        let nodes = &graph.nodes;
        let mut is_common = vec![false; nodes.len()];
        let common = graph.closure(graph.named_outside_functions(), &is_common);
        for &at in &common {
            is_common[at] = true;
        }
        for (at, node) in nodes.iter().enumerate() {
            if is_common[at] && node.has_device_state {
                let (item, _) = node.functions[0];
                return Err(graph.tokens.common_state(graph.items[item].tokens.start));
            }
        }

        let mut groups = Groups { all: Vec::new(), latest: vec![None; nodes.len()] };
        for candidate in candidates(graph, &is_common) {
            groups.add(graph, candidate);
        }
        let mut roots = Vec::new();
        for group in groups.all {
            if !group.nodes.is_empty() {
                roots.push(Root::new(graph, nodes[group.first].name, group.nodes));
            }
        }
        let mut unneeded = Vec::new();
        for (at, node) in nodes.iter().enumerate() {
            if node.gives_code && groups.latest[at].is_none() {
                unneeded.push(at);
            }
        }
        let rest = Root::new(graph, "", graph.closure(unneeded, &is_common)).items;
        Ok(Self { common: Root::new(graph, "", common), roots, rest })
    }

    /// The whole file as one root.
    pub fn joined(&self) -> Root<'a> {
        let mut all = self.common.clone();
        for root in &self.roots {
            all.items.extend_from_slice(&root.items);
            all.kernels.extend_from_slice(&root.kernels);
            all.has_state |= root.has_state;
        }
        all
    }
}

impl<'a> Root<'a> {
    fn new(graph: &Graph<'a>, name: &'a str, mut nodes: Vec<usize>) -> Self {
        sorted::sort(&mut nodes);
        let mut root = Self { name, ..Self::default() };
        for &at in &nodes {
            let node = &graph.nodes[at];
            for &(item, _) in &node.functions {
                root.items.push(item);
            }
            if node.has_kernel {
                root.kernels.push(node.name);
            }
            root.has_state |= node.has_device_state;
        }
        root
    }
}

/// The nodes of what may become a root.
struct Group {
    /// The node that the root is named after.
    first: usize,
    /// Empty once the group is part of a later one.
    nodes: Vec<usize>,
}

/// Each node that gives code and leads to a kernel, with all that it reaches. The largest come first,
/// so that a kernel that another root names comes with that root.
fn candidates(graph: &Graph<'_>, is_common: &[bool]) -> Vec<Group> {
    let mut candidates = Vec::new();
    for (first, node) in graph.nodes.iter().enumerate() {
        if !node.gives_code {
            continue;
        }
        let nodes = graph.closure(vec![first], is_common);
        if nodes.iter().any(|&at| graph.nodes[at].has_kernel) {
            candidates.push(Group { first, nodes });
        }
    }
    sorted::sort_by_key(&mut candidates, |group| Reverse(group.nodes.len()));
    candidates
}

struct Groups {
    all: Vec<Group>,
    /// By node, the index of the last group that has it.
    latest: Vec<Option<usize>>,
}

impl Groups {
    /// Adds a candidate that no group covers yet. It takes in the groups that it shares a kernel or a
    /// `static` variable with: two roots with one template would each compile the instances that both
    /// use.
    fn add(&mut self, graph: &Graph<'_>, candidate: Group) {
        let Group { mut first, mut nodes } = candidate;
        if self.latest[first].is_some() {
            return;
        }
        let mut taken_in = Vec::new();
        for &at in &nodes {
            if let Some(other) = self.latest[at]
                && (graph.nodes[at].has_kernel || graph.nodes[at].has_device_state)
            {
                first = first.min(self.all[other].first);
                taken_in.append(&mut std::mem::take(&mut self.all[other].nodes));
            }
        }
        let index = Some(self.all.len());
        for &at in &nodes {
            self.latest[at] = index;
        }
        for &at in &taken_in {
            if self.latest[at] != index {
                self.latest[at] = index;
                nodes.push(at);
            }
        }
        self.all.push(Group { first, nodes });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::with_graph;

    fn roots(text: &str) -> usize {
        with_graph(text, |graph| Reach::new(graph).unwrap().roots.len())
    }

    #[test]
    fn kernels_that_share_a_static_on_the_device_are_one_root_and_the_host_s_join_none() {
        let with = |space: &str| {
            roots(&format!(
                "{space} int count(); int count() {{ static int n; return n++; }}
                 GLOBAL void a() {{}} GLOBAL void b() {{}} GLOBAL void c() {{}}
                 void first() {{ count(); a(); }} void second() {{ count(); b(); }}"
            ))
        };
        assert_eq!([with(""), with("__attribute__((device))")], [3, 2]);
    }

    #[test]
    fn host_functions_that_launch_the_same_template_are_one_root() {
        let text = "template <int N> GLOBAL void a() {} GLOBAL void b() {}
                    void first() { a<1>(); } void second() { a<1>(); a<2>(); }";
        assert_eq!(roots(text), 2);
    }
}
