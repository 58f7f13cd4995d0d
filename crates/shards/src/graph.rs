//! Which functions name which, by name alone: a word brings in all the overloads, specialisations
//! and declarations of that name, in every namespace.

use std::collections::HashMap;

use kernelsmith_model::SortedSet;

use crate::items::{Function, FunctionForm, Item, ItemRole};
use crate::tokens::{TokenKind, Tokens};

pub struct Graph<'a> {
    pub tokens: &'a Tokens<'a>,
    pub items: &'a [Item<'a>],
    pub(crate) nodes: Vec<Node<'a>>,
    /// For each item, the node of each function name in it, with repeats.
    pub(crate) mentions: Vec<Vec<usize>>,
}

/// The functions of one name.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub(crate) struct Node<'a> {
    pub(crate) name: &'a str,
    /// With the index of each one's item.
    pub(crate) functions: Vec<(usize, &'a Function<'a>)>,
    /// The nodes that its functions name.
    named: SortedSet<usize>,
    pub(crate) has_kernel: bool,
    /// Not all of its functions are kernels.
    has_helper: bool,
    pub(crate) has_device_state: bool,
    /// Code is generated for it when nothing uses it.
    pub(crate) gives_code: bool,
}

impl Node<'_> {
    /// Sums up the functions, once all have been added.
    fn complete(&mut self, mentions: &[Vec<usize>]) {
        let mut named = Vec::new();
        let mut has_state = false;
        let mut is_for_device = false;
        for &(item, function) in &self.functions {
            named.extend_from_slice(&mentions[item]);
            self.has_kernel |= function.is_kernel;
            self.has_helper |= !function.is_kernel;
            self.gives_code |= function.form != FunctionForm::Template;
            has_state |= function.has_state;
            is_for_device |= function.is_for_device;
        }
        self.named = SortedSet::from_iter(named);
        // One declaration may say `__device__` for another that defines the function.
        self.has_device_state = has_state && is_for_device;
    }
}

impl<'a> Graph<'a> {
    pub fn new(tokens: &'a Tokens<'a>, items: &'a [Item<'a>]) -> Self {
        let mut nodes = Vec::<Node<'a>>::new();
        let mut names = Names::new();
        for (index, item) in items.iter().enumerate() {
            let ItemRole::Function(function) = &item.role else { continue };
            let at = names.add(function.name);
            if at == nodes.len() {
                nodes.push(Node { name: function.name, ..Node::default() });
            }
            nodes[at].functions.push((index, function));
        }
        let mut mentions = Vec::new();
        for item in items {
            mentions.push(names.in_item(tokens, item));
        }
        for node in &mut nodes {
            node.complete(&mentions);
        }
        Self { tokens, items, nodes, mentions }
    }

    /// The toolkit's templates can find a helper by argument-dependent lookup, but cannot call a
    /// kernel.
    pub(crate) fn named_outside_functions(&self) -> Vec<usize> {
        let mut named = Vec::new();
        for (index, item) in self.items.iter().enumerate() {
            match item.role {
                ItemRole::Function(_) => {}
                ItemRole::Common => named.extend_from_slice(&self.mentions[index]),
                ItemRole::Toolkit => {
                    for &node in &self.mentions[index] {
                        if self.nodes[node].has_helper {
                            named.push(node);
                        }
                    }
                }
            }
        }
        named
    }

    /// All nodes that are reachable from `pending` without one that `is_known`, in no order.
    pub(crate) fn closure(&self, mut pending: Vec<usize>, is_known: &[bool]) -> Vec<usize> {
        let mut is_known = is_known.to_vec();
        let mut reached = Vec::new();
        while let Some(at) = pending.pop() {
            if !is_known[at] {
                is_known[at] = true;
                reached.push(at);
                pending.extend_from_slice(self.nodes[at].named.as_slice());
            }
        }
        reached
    }
}

/// Numbers the functions' names.
struct Names<'a> {
    numbers: HashMap<&'a str, usize>,
    /// A filter by [`shape`], which saves hashing most of the toolkit's words.
    shapes: Vec<bool>,
}

impl<'a> Names<'a> {
    fn new() -> Self {
        Self { numbers: HashMap::new(), shapes: vec![false; SHAPES] }
    }

    fn add(&mut self, name: &'a str) -> usize {
        self.shapes[shape(name.as_bytes(), 0, name.len())] = true;
        let next = self.numbers.len();
        *self.numbers.entry(name).or_insert(next)
    }

    fn in_item(&self, tokens: &Tokens<'_>, item: &Item<'_>) -> Vec<usize> {
        let list = &*tokens.list;
        let text = tokens.text;
        let shapes = &*self.shapes;
        let mut named = Vec::new();
        let mut at = item.tokens.start;
        let bytes = text.as_bytes();
        while at < item.tokens.end {
            let token = &list[at];
            if matches!(token.kind, TokenKind::Word)
                && shapes[shape(bytes, token.start, token.end)]
                && let Some(&number) = self.numbers.get(&text[token.start..token.end])
            {
                named.push(number);
            }
            at += 1;
        }
        named
    }
}

const SHAPES: usize = 1 << 20;

/// A word's length, first byte and last byte.
fn shape(bytes: &[u8], start: usize, end: usize) -> usize {
    ((end - start) << 16 | (bytes[start] as usize) << 8 | bytes[end - 1] as usize) % SHAPES
}
