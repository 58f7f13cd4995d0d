//! Groups the functions by the kernels that need them.

use kernelsmith_model::{SortedSet, sorted};

use crate::graph::Graph;
use crate::unshardable::Unshardable;

/// A source of kernels: a kernel, or a host function that launches some. Several that share a kernel
/// or a `static` variable count as one root.
#[derive(Clone, Default)]
pub struct Root<'a> {
    pub name: &'a str,
    /// The functions that the root needs beyond the common ones, as indices of items.
    pub items: Vec<usize>,
    /// The names of the kernels among them.
    pub kernels: Vec<&'a str>,
    /// Its device code has a `static` variable, of which the optimiser must see every use.
    pub(crate) has_state: bool,
}

#[derive(Default)]
pub struct Reach<'a> {
    /// The functions that the code outside of functions needs, which every shard has.
    pub common: Root<'a>,
    pub roots: Vec<Root<'a>>,
    /// The functions that no root needs. They may still define variables, so one shard has them.
    pub rest: Vec<usize>,
}

impl<'a> Reach<'a> {
    pub fn new(graph: &Graph<'a>) -> Result<Self, Unshardable> {
        let Graph { tokens, items, nodes, .. } = graph;
        let common = graph.closure(graph.named_outside_functions(), &SortedSet::new());
        if let Some(node) = common.iter().map(|&at| &nodes[at]).find(|it| it.has_device_state) {
            return Err(tokens.common_state(items[node.functions[0].0].tokens.start));
        }
        let concrete = || (0..nodes.len()).filter(|&at| nodes[at].gives_code());
        let mut candidates: Vec<_> = concrete()
            .map(|at| (at, graph.closure(vec![at], &common)))
            .filter(|(_, reached)| reached.iter().any(|&at| nodes[at].has_kernel))
            .collect();
        // A kernel that another root names comes with that root.
        sorted::sort_by_key(&mut candidates, |(_, reached)| std::cmp::Reverse(reached.len()));
        let mut roots = Vec::<(usize, SortedSet<_>)>::new();
        let mut covered = SortedSet::new();
        for (mut at, mut reached) in candidates {
            if covered.contains(&at) {
                continue;
            }
            // Two roots with one template would each compile the instances that both use.
            let binds = |at: &usize| nodes[*at].has_device_state || nodes[*at].has_kernel;
            let shared: Vec<_> = reached.intersection(&covered).copied().filter(binds).collect();
            for node in shared {
                for (other, more) in roots.extract_if(.., |(_, theirs)| theirs.contains(&node)) {
                    at = at.min(other);
                    reached.extend(more);
                }
            }
            covered.extend(reached.iter().copied());
            roots.push((at, reached));
        }
        let rest = graph.closure(concrete().filter(|at| !covered.contains(at)).collect(), &common);
        Ok(Self {
            common: Root::new(graph, "", &common),
            roots: roots.iter().map(|(at, it)| Root::new(graph, nodes[*at].name, it)).collect(),
            rest: Root::new(graph, "", &rest).items,
        })
    }

    /// The whole file as one root.
    pub fn joined(&self) -> Root<'a> {
        let mut all = self.common.clone();
        for root in &self.roots {
            all.items.extend(&root.items);
            all.kernels.extend(&root.kernels);
            all.has_state |= root.has_state;
        }
        all
    }
}

impl<'a> Root<'a> {
    fn new(graph: &Graph<'a>, name: &'a str, reached: &SortedSet<usize>) -> Self {
        let nodes = || reached.iter().map(|&at| &graph.nodes[at]);
        Self {
            name,
            items: nodes().flat_map(|node| &node.functions).map(|(item, _)| *item).collect(),
            kernels: nodes().filter(|node| node.has_kernel).map(|node| node.name).collect(),
            has_state: nodes().any(|node| node.has_device_state),
        }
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
