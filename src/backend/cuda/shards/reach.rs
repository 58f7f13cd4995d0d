//! Finds the functions that each kernel needs, by name alone: a word brings in all the overloads,
//! specialisations and declarations of that name, in every namespace.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::Unshardable;
use super::items::{FunctionForm, Item, ItemRole};
use super::tokens::{TokenKind, Tokens};

/// The fixed compile cost of a kernel, in tokens.
const KERNEL_WEIGHT: u64 = 300;

/// A source of kernels: a kernel, an instantiation, or a host function that launches one. Several
/// that share a `static` variable count as one root.
pub(super) struct Root {
    pub(super) name: String,
    /// The functions that the root needs beyond the common ones, as indices of items.
    pub(super) items: Vec<usize>,
    /// An estimate of the root's compile time.
    pub(super) weight: u64,
}

pub(super) struct Reach {
    /// The functions that the code outside of functions needs, which every shard has.
    pub(super) common: Root,
    pub(super) roots: Vec<Root>,
    /// The functions that no root needs. They may still define variables, so one shard has them.
    pub(super) rest: Vec<usize>,
}

/// The functions of one name, or one instantiation of a kernel.
#[derive(Default)]
struct Node {
    name: String,
    items: Vec<usize>,
    names: BTreeSet<usize>,
    /// How many of `items` are kernels.
    kernels: usize,
    gives_code: bool,
    has_state: bool,
    is_for_device: bool,
    tokens: u64,
    loops: u64,
}

impl Node {
    /// One declaration may say `__device__` for another that defines the function.
    fn has_device_state(&self) -> bool {
        self.has_state && self.is_for_device
    }
}

struct Graph<'a> {
    tokens: &'a Tokens<'a>,
    nodes: Vec<Node>,
    by_name: HashMap<&'a str, usize>,
    /// A filter by [`shape`], which saves hashing most of the toolkit's words.
    shapes: Vec<bool>,
}

pub(super) fn analyse<'a>(
    tokens: &'a Tokens<'a>,
    items: &[Item<'a>],
) -> Result<Reach, Unshardable> {
    let graph = Graph::new(tokens, items);
    let common = graph.closure(graph.named_outside_functions(items), &BTreeSet::new());
    if let Some(node) =
        common.iter().map(|&at| &graph.nodes[at]).find(|node| node.has_device_state())
    {
        return Err(Unshardable::common_state(tokens, items[node.items[0]].tokens.start));
    }
    let concrete = || (0..graph.nodes.len()).filter(|&at| graph.nodes[at].gives_code);
    let mut candidates: Vec<_> = concrete()
        .map(|at| (at, graph.closure(vec![at], &common)))
        .filter(|(_, nodes)| graph.has_kernel(nodes))
        .collect();
    // A kernel that another root names comes with that root.
    candidates.sort_by_key(|(_, nodes)| std::cmp::Reverse(nodes.len()));
    let (mut roots, mut covered) = (Vec::<(usize, BTreeSet<_>)>::new(), BTreeSet::<usize>::new());
    for (mut at, mut nodes) in candidates {
        if covered.contains(&at) {
            continue;
        }
        // All roots that may use a `static` variable must be compiled together.
        let is_shared =
            |node: &usize| graph.nodes[*node].has_device_state() && covered.contains(node);
        for state in nodes.iter().copied().filter(is_shared).collect::<Vec<_>>() {
            for (other, reached) in roots.extract_if(.., |(_, reached)| reached.contains(&state)) {
                at = at.min(other);
                nodes.extend(reached);
            }
        }
        covered.extend(&nodes);
        roots.push((at, nodes));
    }
    let rest = graph.closure(concrete().filter(|at| !covered.contains(at)).collect(), &common);
    Ok(Reach {
        common: graph.root("", &common),
        roots: roots.iter().map(|(at, nodes)| graph.root(&graph.nodes[*at].name, nodes)).collect(),
        rest: graph.root("", &rest).items,
    })
}

impl<'a> Graph<'a> {
    fn new(tokens: &'a Tokens<'a>, items: &[Item<'a>]) -> Self {
        let shapes = vec![false; SHAPES];
        let mut graph = Self { tokens, nodes: Vec::new(), by_name: HashMap::new(), shapes };
        for (index, item) in items.iter().enumerate() {
            let ItemRole::Function(function) = &item.role else { continue };
            let spellings = || item.tokens.clone().map(|at| tokens.spelling(at));
            let next = graph.nodes.len();
            let (at, name) = if function.is_kernel && function.form == FunctionForm::Instantiation {
                (next, spellings().collect())
            } else {
                graph.shapes[shape(function.name.as_bytes(), 0, function.name.len())] = true;
                (*graph.by_name.entry(function.name).or_insert(next), function.name.to_owned())
            };
            if at == next {
                graph.nodes.push(Node { name, ..Node::default() });
            }
            let node = &mut graph.nodes[at];
            node.items.push(index);
            node.kernels += usize::from(function.is_kernel);
            node.has_state |= function.has_state;
            node.is_for_device |= function.is_for_device;
            node.gives_code |= function.form != FunctionForm::Template;
            node.tokens += item.tokens.len() as u64;
            node.loops += spellings().filter(|it| matches!(*it, "for" | "while")).count() as u64;
        }
        for at in 0..graph.nodes.len() {
            let own = graph.nodes[at].items.iter();
            graph.nodes[at].names = own.flat_map(|&it| graph.named(&items[it].tokens)).collect();
        }
        graph
    }

    fn named(&self, range: &Range<usize>) -> Vec<usize> {
        let (list, text, shapes) = (&*self.tokens.list, self.tokens.text, &*self.shapes);
        let (mut named, mut at, bytes) = (Vec::new(), range.start, text.as_bytes());
        while at < range.end {
            let token = &list[at];
            if matches!(token.kind, TokenKind::Word) && shapes[shape(bytes, token.start, token.end)]
            {
                named.extend(self.by_name.get(&text[token.start..token.end]));
            }
            at += 1;
        }
        named
    }

    /// The toolkit's templates can find a helper by argument-dependent lookup, but cannot call a
    /// kernel.
    fn named_outside_functions(&self, items: &[Item<'_>]) -> Vec<usize> {
        let named = |item: &Item<'_>| match item.role {
            ItemRole::Function(_) => Vec::new(),
            ItemRole::Common => self.named(&item.tokens),
            ItemRole::Toolkit => self
                .named(&item.tokens)
                .into_iter()
                .filter(|&at| self.nodes[at].kernels < self.nodes[at].items.len())
                .collect(),
        };
        items.iter().flat_map(named).collect()
    }

    /// All nodes that are reachable from `pending`, except the `known` ones.
    fn closure(&self, mut pending: Vec<usize>, known: &BTreeSet<usize>) -> BTreeSet<usize> {
        let mut reached = BTreeSet::new();
        while let Some(at) = pending.pop() {
            if !known.contains(&at) && reached.insert(at) {
                pending.extend(&self.nodes[at].names);
            }
        }
        reached
    }

    fn has_kernel(&self, nodes: &BTreeSet<usize>) -> bool {
        nodes.iter().any(|&at| self.nodes[at].kernels > 0)
    }

    fn root(&self, name: &str, reached: &BTreeSet<usize>) -> Root {
        let nodes = || reached.iter().map(|&at| &self.nodes[at]);
        let tokens: u64 = nodes().map(|node| node.tokens).sum();
        let loops: u64 = nodes().map(|node| node.loops).sum();
        // Loops add weight, because the compiler unrolls them by default.
        let weight = KERNEL_WEIGHT + tokens * (4 + loops) / 4;
        Root {
            name: name.to_owned(),
            items: nodes().flat_map(|node| node.items.iter().copied()).collect(),
            weight: if self.has_kernel(reached) { weight } else { 0 },
        }
    }
}

const SHAPES: usize = 1 << 20;

/// A word's length, first byte and last byte.
fn shape(bytes: &[u8], start: usize, end: usize) -> usize {
    ((end - start) << 16 | (bytes[start] as usize) << 8 | bytes[end - 1] as usize) % SHAPES
}

#[cfg(test)]
mod tests {
    use super::super::items;
    use super::*;

    #[test]
    fn kernels_that_share_a_static_on_the_device_are_one_root_and_the_host_s_join_none() {
        let roots = |space: &str| {
            let text = format!(
                "{space} int count(); int count() {{ static int n; return n++; }}
                 GLOBAL void a() {{}} GLOBAL void b() {{}} GLOBAL void c() {{}}
                 void first() {{ count(); a(); }} void second() {{ count(); b(); }}"
            );
            let text = text.replace("GLOBAL", "__attribute__((global))");
            let tokens = Tokens::read(&text, &|_| false).unwrap();
            analyse(&tokens, &items::find(&tokens).unwrap()).unwrap().roots.len()
        };
        assert_eq!([roots(""), roots("__attribute__((device))")], [3, 2]);
    }
}
