//! Estimates the work that a file's kernels give the compiler: how large each is, and how many
//! instances it has. The unit of weight is about one token of straight-line code.

use kernelsmith_model::{Kernel, SortedMap};

use crate::graph::{Graph, Node};
use crate::items::{FunctionForm, ItemRole};

/// What a typical core compiles in a millisecond.
pub const PER_MILLISECOND: u64 = 40;
/// The fixed cost of a kernel.
const KERNEL: u64 = 300;
/// The most weight that one statement of instantiated code stands for.
const STATEMENT: u64 = 36;
/// How many tokens are parsed in the time that compiles a weight of one.
const PARSED_TOKENS: u64 = 20;
/// How many templates deep instances are followed.
const DEPTH: usize = 12;
/// The guess at how often a class is instantiated.
const CLASS_INSTANCES: u64 = 8;
/// Keeps the products of estimates far from overflow.
const MOST_COPIES: u64 = 1 << 16;

pub struct Work<'a> {
    kernels: SortedMap<&'a str, KernelWork>,
    /// How many kernels are not [functions](ItemRole::Function), such as CUB's.
    pub(crate) foreign: u64,
    /// What parsing the file takes, which every shard does again.
    pub(crate) parse: u64,
}

/// The kernels of one name.
struct KernelWork {
    each: u64,
    copies: u64,
    is_template: bool,
}

impl<'a> Work<'a> {
    /// Takes each mention of a template for another instance, which errs on the high side.
    pub fn estimate(graph: &Graph<'a>) -> Self {
        let mut sizes = Vec::new();
        for node in &graph.nodes {
            sizes.push(size(graph, node));
        }
        let instances = instances(graph);
        let nothing = vec![false; graph.nodes.len()];
        let mut kernels = Vec::new();
        for (at, node) in graph.nodes.iter().enumerate() {
            if !node.has_kernel {
                continue;
            }
            let mut tokens = 0;
            let mut loops = 0;
            for &reached in &graph.closure(vec![at], &nothing) {
                tokens += sizes[reached].tokens;
                loops += sizes[reached].loops;
            }
            // Loops add weight, because the compiler unrolls them by default.
            let each = KERNEL + tokens * (4 + loops) / 4;
            kernels.push((node.name, KernelWork::new(node, each, instances[at])));
        }
        let parse = graph.tokens.list.len() as u64 / PARSED_TOKENS;
        Self { kernels: SortedMap::from_iter(kernels), foreign: 0, parse }
    }

    /// Whether the estimate has guessed at any number of instances.
    pub fn is_a_guess(&self) -> bool {
        self.kernels.values().any(|kernel| kernel.is_template && kernel.copies > 1)
    }

    /// Replaces the guesses by the kernels that the compiler has found.
    pub fn count(&mut self, found: &[Kernel]) {
        for kernel in self.kernels.values_mut() {
            kernel.copies = 0;
        }
        for kernel in found {
            let name = kernel.base_name().rsplit([':', ' ']).next().unwrap_or_default();
            match self.kernels.get_mut(name) {
                Some(own) => own.copies += 1,
                None => self.foreign += 1,
            }
        }
    }

    /// Lowers the weights to what so many `statements` can cost. A template's text may be a hundred
    /// times what `if constexpr` leaves of it. They are halved, so that few edits change them.
    pub fn fit(&mut self, statements: u64) {
        let mut all = 0_u64;
        for kernel in self.kernels.values() {
            all = all.saturating_add(kernel.weight());
        }
        let excess = all.div_ceil(statements.saturating_mul(STATEMENT).max(1));
        let divisor = excess.checked_next_power_of_two().unwrap_or(u64::MAX);
        for kernel in self.kernels.values_mut() {
            kernel.each /= divisor;
        }
    }

    /// The weight of all the kernels that have these names.
    pub fn weight(&self, kernels: &[&str]) -> u64 {
        let mut sum = 0_u64;
        for &name in kernels {
            sum = sum.saturating_add(self.kernels.get(name).map_or(0, KernelWork::weight));
        }
        sum
    }

    /// How many kernels have these names.
    pub(crate) fn copies(&self, kernels: &[&str]) -> u64 {
        let mut sum = 0;
        for &name in kernels {
            sum += self.kernels.get(name).map_or(0, |kernel| kernel.copies);
        }
        sum
    }
}

impl KernelWork {
    /// `instances` counts only if one of the kernels of `node` is a template.
    fn new(node: &Node<'_>, each: u64, instances: u64) -> Self {
        let mut work = Self { each, copies: 0, is_template: false };
        for (_, function) in &node.functions {
            if function.is_kernel && function.form == FunctionForm::Template {
                work.is_template = true;
            }
            if function.is_kernel && function.form == FunctionForm::Plain && function.body.is_some()
            {
                work.copies += 1;
            }
        }
        if work.is_template {
            work.copies += instances;
        }
        work
    }

    fn weight(&self) -> u64 {
        self.each.saturating_mul(self.copies)
    }
}

struct Size {
    tokens: u64,
    loops: u64,
}

/// A call takes one of the definitions of a name, so this is their mean.
fn size(graph: &Graph<'_>, node: &Node<'_>) -> Size {
    let mut definitions = 0_u64;
    let mut tokens = 0;
    let mut loops = 0_u64;
    for &(item, function) in &node.functions {
        if function.body.is_none() {
            continue;
        }
        definitions += 1;
        for at in graph.items[item].tokens.clone() {
            tokens += 1;
            loops += u64::from(matches!(graph.tokens.spelling(at), "for" | "while"));
        }
    }
    let count = definitions.max(1);
    Size { tokens: tokens / count, loops: loops.div_ceil(count) }
}

/// For each node, how often it is named once the templates that name it are instantiated.
fn instances(graph: &Graph<'_>) -> Vec<u64> {
    let mut known = vec![0; graph.nodes.len()];
    for _ in 0..DEPTH {
        let next = one_template_deeper(graph, &known);
        if next == known {
            break;
        }
        known = next;
    }
    known
}

/// How often each node is named, if each template has the `known` number of instances.
fn one_template_deeper(graph: &Graph<'_>, known: &[u64]) -> Vec<u64> {
    let mut counts = vec![0_u64; known.len()];
    let mut add = |node: usize, times: u64| counts[node] = (counts[node] + times).min(MOST_COPIES);
    for (index, item) in graph.items.iter().enumerate() {
        if let ItemRole::Common = item.role {
            for &named in &graph.mentions[index] {
                add(named, CLASS_INSTANCES);
            }
        }
    }
    for (at, node) in graph.nodes.iter().enumerate() {
        for &(item, function) in &node.functions {
            let times = match function.form {
                FunctionForm::Plain => 1,
                FunctionForm::Template => known[at],
                FunctionForm::Instantiation => {
                    add(at, 1);
                    continue;
                }
            };
            for &named in &graph.mentions[item] {
                // Overloads that call each other would count as a recursion without end.
                if named != at {
                    add(named, times);
                }
            }
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::with_graph;

    const TEXT: &str = "template <class T, int N> GLOBAL void k(T *p) { *p = N; }
        template <class T> void by_size(T *p) { k<T, 1>(p); k<T, 2>(p); k<T, 3>(p); }
        void by_type() { by_size<int>(0); by_size<float>(0); }
        template GLOBAL void k<char, 9>(char *);
        GLOBAL void plain(); GLOBAL void plain() {}";

    #[test]
    fn instances_multiply_through_templates() {
        with_graph(TEXT, |graph| {
            let work = Work::estimate(graph);
            assert_eq!([work.copies(&["k"]), work.copies(&["plain"])], [2 * 3 + 1, 1]);
            assert!(work.is_a_guess() && work.weight(&["k"]) > 7 * KERNEL);
        });
    }

    #[test]
    fn the_compiler_s_kernels_replace_the_guess() {
        with_graph(TEXT, |graph| {
            let mut work = Work::estimate(graph);
            let names = ["void a::k<b::T, 1>(int*)", "k<int, 2>(int*)", "cub::Sort<int>()"];
            work.count(&names.map(|name| Kernel::named(name.to_owned(), name)));
            assert_eq!([work.copies(&["k"]), work.copies(&["plain"]), work.foreign], [2, 0, 1]);
        });
    }

    #[test]
    fn weights_are_halved_until_the_statements_can_account_for_them() {
        with_graph(TEXT, |graph| {
            let fitted = |statements| {
                let mut work = Work::estimate(graph);
                work.fit(statements);
                work.weight(&["k", "plain"])
            };
            assert_eq!(fitted(1_000), Work::estimate(graph).weight(&["k", "plain"]));
            assert!((5 * STATEMENT..=10 * STATEMENT).contains(&fitted(10)));
            assert_eq!(fitted(10), fitted(11));
        });
    }
}
