//! Helpers for the unit tests of the other crates.

pub mod declarations;
pub mod nvcc;
pub mod samples;
mod sandbox;
pub mod vendor;

pub use sandbox::{METAL_AS_SOURCE, Sandbox};

/// `text` with `news` before each line that starts with `mark`.
pub fn with(news: &str, mark: &str, text: &str) -> String {
    let marked = |line: &str| line.trim_start().starts_with(mark);
    assert!(text.lines().any(marked), "no line starts with {mark}");
    text.lines().flat_map(|line| [if marked(line) { news } else { "" }, line, "\n"]).collect()
}
