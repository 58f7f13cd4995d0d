//! AMD code objects, the bundles that hold them, and their assembly listings. [`amdgpu`] runs the
//! compiler, and the rest reads what it writes.
//!
//! Figures come from a code object's own metadata. Flat accesses, doubles and the spills of
//! callees need source lines, so they are read from assembly, for the modules that have any. The rules
//! about threads read [`llvm`]'s IR.

pub mod amdgpu;
pub mod bundle;
mod callees;
mod disassembly;
mod doubles;
mod explain;
mod flat;
mod flow;
pub mod host;
mod imports;
mod language;
mod lines;
mod listing;
pub mod llvm;
mod message_pack;
mod metadata;
mod opcode;
mod operand;
mod pointers;
mod program;
mod registers;
#[cfg(test)]
mod tests;

pub use callees::mark_unknown_spills;
pub use explain::{explain, explain_if_plain};
pub use language::Language;
pub use lines::add_lines;
pub use metadata::read;
