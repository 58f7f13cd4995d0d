//! What a kernel's machine code does, beyond the figures that its compiler states.

use crate::{AccessScrutiny, Location, impl_stored, named_enum};

/// The accesses to local memory that one source line makes at one depth of loops.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LoopAccess {
    /// What the memory holds.
    pub holds: LocalMemory,
    /// The number of loops around the instructions, those of the callers included.
    pub depth: u32,
    /// The innermost line outside the toolkit's headers, if the compiler gives one.
    pub location: Option<Location>,
    /// The number of load instructions.
    pub loads: u32,
    /// The number of store instructions.
    pub stores: u32,
}

impl_stored!(LoopAccess { holds, depth, location, loads, stores });

named_enum! {
    /// Why a thread keeps a value in local memory (on AMD, scratch).
    #[non_exhaustive]
    pub enum LocalMemory as "use of local memory" {
        /// The value did not fit in registers.
        Spill = "spill",
        /// The value is on the stack, as an array is that is indexed at run time.
        Stack = "stack",
    }
}

named_enum! {
    /// Whether a kernel does anything.
    #[non_exhaustive]
    pub enum Body as "kind of body" {
        /// The kernel has code that may have an effect.
        Works = "works",
        /// The kernel returns at once.
        Empty = "empty",
        /// The kernel always traps or fails an assertion.
        Traps = "traps",
    }
}

/// What the policy needs to know of machine code. Each part costs runs of tools.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[expect(clippy::struct_excessive_bools, reason = "each is for a rule of its own")]
pub struct Scrutiny {
    pub spills: SpillDetail,
    /// The accesses to the stack in loops, with their lines.
    pub stack: bool,
    pub instructions: bool,
    pub bodies: bool,
    /// Divergent barriers, where that takes a run of the compiler.
    pub barriers: bool,
    /// The accesses before a wait for the previous grid.
    pub waits: bool,
    pub accesses: AccessScrutiny,
}

impl Scrutiny {
    pub const ALL: Self = Self {
        spills: SpillDetail::Lines,
        stack: true,
        instructions: true,
        bodies: true,
        barriers: true,
        waits: true,
        accesses: AccessScrutiny { overflows: true, patterns: true, blocks: Vec::new() },
    };
}

/// How much is needed of the spills in loops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SpillDetail {
    #[default]
    None,
    Depths,
    Lines,
}
