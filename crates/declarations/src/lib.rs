//! A module's functions and variables with their C++ types, as a compiler describes them.
//!
//! Every size and offset is read from debug information: by [`llvm`] for clang, and by [`dwarf`] for
//! a host object and for nvcc, whose names come from [`cudafe`]. The compiler is then asked for what
//! that lacks, with [`Questions`]. The model's types are made from this graph, and checked against
//! the binary.

mod answers;
mod builtin;
pub mod cudafe;
pub mod dwarf;
mod graph;
mod kernels;
pub mod llvm;
mod offset_checks;
mod passing;
mod questions;
mod register_checks;
mod resolve;
mod spelling;
#[cfg(test)]
mod tests;
mod verify;

pub use self::graph::Declarations;
pub use self::offset_checks::OffsetChecks;
pub use self::questions::Questions;
pub use self::register_checks::RegisterChecks;
pub use self::spelling::Language;
pub use self::verify::{LocalSymbols, verify};
