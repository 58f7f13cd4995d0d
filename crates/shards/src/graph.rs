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
pub(crate) struct Node<'a> {
    pub name: &'a str,
    /// With the index of each one's item.
    pub functions: Vec<(usize, &'a Function<'a>)>,
    names: SortedSet<usize>,
    pub(crate) has_kernel: bool,
    pub(crate) has_device_state: bool,
}

impl Node<'_> {
    pub(crate) fn has(&self, test: impl Fn(&Function<'_>) -> bool) -> bool {
        self.functions.iter().any(|(_, function)| test(function))
    }

    /// Whether code is generated for it when nothing uses it.
    pub(crate) fn gives_code(&self) -> bool {
        self.has(|function| function.form != FunctionForm::Template)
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
        let mentions: Vec<_> = items.iter().map(|item| names.in_item(tokens, item)).collect();
        for node in &mut nodes {
            node.names =
                node.functions.iter().flat_map(|(at, _)| &mentions[*at]).copied().collect();
            node.has_kernel = node.has(|it| it.is_kernel);
            // One declaration may say `__device__` for another that defines the function.
            node.has_device_state = node.has(|it| it.has_state) && node.has(|it| it.is_for_device);
        }
        Self { tokens, items, nodes, mentions }
    }

    /// The toolkit's templates can find a helper by argument-dependent lookup, but cannot call a
    /// kernel.
    pub(crate) fn named_outside_functions(&self) -> Vec<usize> {
        let named = self.items.iter().zip(&self.mentions).flat_map(|(item, mentions)| {
            mentions.iter().copied().filter(|&at| match item.role {
                ItemRole::Function(_) => false,
                ItemRole::Common => true,
                ItemRole::Toolkit => self.nodes[at].has(|function| !function.is_kernel),
            })
        });
        named.collect()
    }

    /// All nodes that are reachable from `pending`, except the `known` ones.
    pub(crate) fn closure(
        &self,
        mut pending: Vec<usize>,
        known: &SortedSet<usize>,
    ) -> SortedSet<usize> {
        let mut reached = SortedSet::new();
        while let Some(at) = pending.pop() {
            if !known.contains(&at) && reached.insert(at) {
                pending.extend(&self.nodes[at].names);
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
            if matches!(token.kind, TokenKind::Word) && shapes[shape(bytes, token.start, token.end)]
            {
                named.extend(self.numbers.get(&text[token.start..token.end]));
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
