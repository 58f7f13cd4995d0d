//! Memory accesses that go through the generic address space.

use crate::{Location, impl_stored, named_enum};

/// Generic accesses of one kind that one source line makes through one pointer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GenericAccess {
    /// What the instructions do.
    pub kind: AccessKind,
    /// How many instructions there are.
    pub count: u32,
    /// The innermost line outside the toolkit's headers, where the compiler gives lines.
    pub location: Option<Location>,
    /// The index of the kernel argument that the pointer came from, where it can be traced.
    pub argument: Option<u32>,
    /// Why the author is not to blame, if so.
    pub excuse: Option<Excuse>,
    /// The change that makes such an access global with this compiler. `None` when excused.
    pub cure: Option<String>,
}

impl_stored!(GenericAccess { kind, count, location, argument, excuse, cure });

named_enum! {
    /// What an instruction does to memory.
    pub enum AccessKind as "kind of access" {
        /// Reads it.
        Load = "load",
        /// Writes it.
        Store = "store",
        /// Reads and writes it at once.
        Atomic = "atomic",
    }
}

named_enum! {
    /// Why a generic access is no finding.
    #[non_exhaustive]
    pub enum Excuse as "excuse" {
        /// It is written in the toolkit, in a form that the kernel's author cannot change.
        Toolkit = "toolkit",
        /// The memory provably is no argument's: the stack, shared memory or the device heap.
        NoArgument = "no-argument",
        /// The pointer is only ever cast from one named address space, which the driver's
        /// compiler infers.
        Inferred = "inferred",
    }
}
