//! Maps, sets and sorts that are cheap to compile.
//!
//! Every user compiles kernelsmith before their first kernel. A `BTreeMap` is some 4,000 lines of
//! LLVM IR for each pair of types, and a sort 2,000 for each closure. Together they would be a third of
//! our code. These are a sorted `Vec`, and share one instance of the standard sort.
//!
//! `insert` moves the elements behind the new one. So a collection that may pass some ten thousand
//! elements is collected, which sorts once, or is a `HashMap`.

mod iterators;
mod map;
mod set;
mod sort;
#[cfg(test)]
mod tests;

pub use map::{Entry, SortedMap};
pub use set::SortedSet;
pub use sort::{sort, sort_by, sort_by_key};
