//! How much of a multiprocessor a kernel can keep busy.

use serde::{Deserialize, Serialize};

use super::named_enum;

/// Theoretical occupancy at one block size, with no dynamic shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Occupancy {
    /// Resident warps as a share of the most that the hardware holds, rounded down.
    pub percent: u32,
    /// The threads per block that this assumes.
    pub block_size: u32,
    /// Where that block size came from.
    pub block_size_source: BlockSizeSource,
    /// Resident blocks per multiprocessor (on AMD, per compute unit).
    pub blocks: u32,
    /// Resident warps (wavefronts) per multiprocessor.
    pub warps: u32,
    /// The most warps that a multiprocessor holds.
    pub max_warps: u32,
    /// What keeps another block out.
    pub limited_by: Limiter,
}

named_enum! {
    /// Where the block size behind an [`Occupancy`] came from.
    pub enum BlockSizeSource as "source of a block size" {
        /// The `block_size` of the `occupancy` rule.
        Policy = "policy",
        /// The kernel's launch bounds.
        LaunchBounds = "launch-bounds",
        /// Nothing says how the kernel is launched, so this is the size that does best.
        BestCase = "best-case",
    }
}

named_enum! {
    /// The resource that runs out first.
    pub enum Limiter as "limiter" {
        /// Slots for warps: the kernel itself is not in the way.
        Warps = "warps",
        /// The register file.
        Registers = "registers",
        /// Shared memory (LDS).
        SharedMemory = "shared-memory",
        /// Slots for blocks: the blocks are too small to fill the multiprocessor.
        Blocks = "blocks",
        /// Named barriers.
        Barriers = "barriers",
        /// The kernel cannot be launched with blocks of this size.
        BlockSize = "block-size",
    }
}
