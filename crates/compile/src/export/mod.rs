//! Compiled kernels that ship inside a crate, so that its users need no compiler.

mod binaries;
mod compare;
mod headers;
mod linked;
mod manifest;
mod paths;
mod storage;
mod take;
#[cfg(test)]
mod tests;
mod variables;
mod write;

pub use compare::Comparison;
pub use manifest::Manifest;
pub use take::take;
pub use variables::INCLUDE_PATHS;
pub use write::write;
