//! Divides a preprocessed CUDA file into shards, and proves that they add up to the whole. This crate
//! works on text alone: the CUDA backend runs the compiler.

pub mod assign;
mod brackets;
mod declarator;
pub mod graph;
pub mod items;
pub mod layout;
pub mod lowered;
pub mod meaning;
pub mod names;
pub mod proof;
pub mod reach;
pub mod rewrite;
pub mod screen;
pub mod slices;
mod statics;
pub mod tokens;
pub mod unshardable;
pub mod work;

/// Gives `check` the graph of `text`, in which `GLOBAL` marks a kernel.
#[cfg(test)]
fn with_graph<T>(text: &str, check: impl FnOnce(&graph::Graph<'_>) -> T) -> T {
    let text = text.replace("GLOBAL", "__attribute__((global))");
    let tokens = tokens::Tokens::read(&text, &|_| false).unwrap();
    check(&graph::Graph::new(&tokens, &items::find(&tokens).unwrap()))
}
