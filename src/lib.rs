//! Compiles GPU kernels from `build.rs`, lints what the compiler made of them, and embeds them.

mod backend;
mod inspect;
mod model;

pub use model::*;
