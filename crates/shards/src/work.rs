//! Estimates the work that a file's kernels give the compiler: how large each is, and how many
//! instances it has. The unit of weight is about one token of straight-line code.

use kernelsmith_model::{Kernel, SortedMap, SortedSet};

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
    pub foreign: u64,
    /// What parsing the file takes, which every shard does again.
    pub parse: u64,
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
        let sizes: Vec<_> = graph.nodes.iter().map(|node| size(graph, node)).collect();
        let instances = instances(graph);
        let kernels = graph.nodes.iter().enumerate().filter(|(_, node)| node.has_kernel);
        let kernels = kernels.map(|(at, node)| {
            let reached = graph.closure(vec![at], &SortedSet::new());
            let tokens: u64 = reached.iter().map(|&at| sizes[at].tokens).sum();
            let loops: u64 = reached.iter().map(|&at| sizes[at].loops).sum();
            // Loops add weight, because the compiler unrolls them by default.
            let each = KERNEL + tokens * (4 + loops) / 4;
            let is_template = node.has(|it| it.is_kernel && it.form == FunctionForm::Template);
            let plain = node.functions.iter().filter(|(_, it)| {
                it.is_kernel && it.form == FunctionForm::Plain && it.body.is_some()
            });
            let copies = plain.count() as u64 + if is_template { instances[at] } else { 0 };
            (node.name, KernelWork { each, copies, is_template })
        });
        let parse = graph.tokens.list.len() as u64 / PARSED_TOKENS;
        Self { kernels: kernels.collect(), foreign: 0, parse }
    }

    /// Whether the estimate has guessed at any number of instances.
    pub fn is_a_guess(&self) -> bool {
        self.kernels.values().any(|kernel| kernel.is_template && kernel.copies > 1)
    }

    /// Replaces the guesses by the kernels that the compiler has found.
    pub fn count(&mut self, found: &[Kernel]) {
        self.kernels.values_mut().for_each(|kernel| kernel.copies = 0);
        for kernel in found {
            let name = kernel.base_name().rsplit([':', ' ']).next().unwrap_or_default();
            *self.kernels.get_mut(name).map_or(&mut self.foreign, |it| &mut it.copies) += 1;
        }
    }

    /// Lowers the weights to what so many `statements` can cost. A template's text may be a hundred
    /// times what `if constexpr` leaves of it. They are halved, so that few edits change them.
    pub fn fit(&mut self, statements: u64) {
        let all = self.weight(&self.kernels.keys().copied().collect::<Vec<_>>());
        let excess = all.div_ceil(statements.saturating_mul(STATEMENT).max(1));
        let divisor = excess.checked_next_power_of_two().unwrap_or(u64::MAX);
        self.kernels.values_mut().for_each(|kernel| kernel.each /= divisor);
    }

    pub fn weight(&self, kernels: &[&str]) -> u64 {
        self.of(kernels).fold(0, |sum, it| sum.saturating_add(it.each.saturating_mul(it.copies)))
    }

    pub fn copies(&self, kernels: &[&str]) -> u64 {
        self.of(kernels).map(|kernel| kernel.copies).sum()
    }

    fn of<'s>(&'s self, kernels: &'s [&str]) -> impl Iterator<Item = &'s KernelWork> {
        kernels.iter().filter_map(|name| self.kernels.get(name))
    }
}

struct Size {
    tokens: u64,
    loops: u64,
}

/// A call takes one of the definitions of a name, so this is their mean.
fn size(graph: &Graph<'_>, node: &Node<'_>) -> Size {
    let defined = node.functions.iter().filter(|(_, function)| function.body.is_some());
    let count = defined.clone().count().max(1) as u64;
    let tokens = defined.flat_map(|(item, _)| graph.items[*item].tokens.clone());
    let loops = tokens.clone().filter(|&at| matches!(graph.tokens.spelling(at), "for" | "while"));
    Size { loops: (loops.count() as u64).div_ceil(count), tokens: tokens.count() as u64 / count }
}

/// For each node, how often it is named once the templates that name it are instantiated.
fn instances(graph: &Graph<'_>) -> Vec<u64> {
    let mut known = vec![0; graph.nodes.len()];
    for _ in 0..DEPTH {
        let mut next = vec![0_u64; known.len()];
        let mut add = |mentions: &[usize], times: u64| {
            for &at in mentions {
                next[at] = (next[at] + times).min(MOST_COPIES);
            }
        };
        for (item, mentions) in graph.items.iter().zip(&graph.mentions) {
            if matches!(item.role, ItemRole::Common) {
                add(mentions, CLASS_INSTANCES);
            }
        }
        for (at, node) in graph.nodes.iter().enumerate() {
            for (item, function) in &node.functions {
                // Overloads that call each other would count as a recursion without end.
                let mut others = graph.mentions[*item].clone();
                others.retain(|named| *named != at);
                match function.form {
                    FunctionForm::Instantiation => add(&[at], 1),
                    FunctionForm::Plain => add(&others, 1),
                    FunctionForm::Template => add(&others, known[at]),
                }
            }
        }
        if std::mem::replace(&mut known, next) == known {
            break;
        }
    }
    known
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
