//! How much of a multiprocessor a kernel can keep busy.

use crate::{impl_stored, named_enum};

/// Theoretical occupancy at one block size, with no dynamic shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Occupancy {
    /// Resident warps as a share of the most that the hardware holds, rounded down.
    pub percent: u32,
    /// The threads per block that the calculation assumes.
    pub block_size: u32,
    /// Where `block_size` came from.
    pub block_size_source: BlockSizeSource,
    /// Resident blocks per multiprocessor (on AMD, per compute unit).
    pub blocks: u32,
    /// Resident warps (wavefronts) per multiprocessor.
    pub warps: u32,
    /// The most warps that a multiprocessor holds.
    pub max_warps: u32,
    /// The resource that limits the number of resident blocks.
    pub limited_by: Limiter,
}

impl_stored!(Occupancy {
    percent,
    block_size,
    block_size_source,
    blocks,
    warps,
    max_warps,
    limited_by,
});

named_enum! {
    /// Where the block size behind an [`Occupancy`] came from.
    pub enum BlockSizeSource as "source of a block size" {
        /// The `block_size` of the `occupancy` rule.
        Policy = "policy",
        /// The kernel's launch bounds.
        LaunchBounds = "launch-bounds",
        /// No block size is declared or configured, so the one with the best occupancy is assumed.
        BestCase = "best-case",
    }
}

named_enum! {
    /// The resource that limits [`Occupancy`].
    pub enum Limiter as "limiter" {
        /// The hardware's warp slots: the kernel's own resource use is not the limit.
        Warps = "warps",
        /// The register file.
        Registers = "registers",
        /// Shared memory (LDS).
        SharedMemory = "shared-memory",
        /// The hardware's block slots: the blocks are too small to fill the multiprocessor.
        Blocks = "blocks",
        /// Named barriers.
        Barriers = "barriers",
        /// The kernel cannot be launched with blocks of this size.
        BlockSize = "block-size",
    }
}
