//! Old bytes are never embedded: not from the cache, not from an export, and not by Cargo.

mod cargo;
mod differential;
mod exports;
mod lookups;
mod threads;
mod tools;
mod trees;

use crate::cuda::ptx;
use crate::support::{Project, assert_has};

/// Builds, and asserts that the kernel stores `value`.
#[track_caller]
fn assert_stores(project: &Project, value: u32) {
    assert_has(ptx(project, &project.passes()), &[&format!(", {value};")]);
}
