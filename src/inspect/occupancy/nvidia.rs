//! How many blocks fit on an NVIDIA multiprocessor.
//!
//! The limits are those of the CUDA programming guide's table of compute capabilities, and the
//! units of allocation those of the toolkit's occupancy calculator.

use super::Unit;
use crate::model::{CudaTarget, Kernel, Limiter};

const WARP_SIZE: u32 = 32;
const REGISTERS: u32 = 64 * 1024;
/// A warp gets its registers in multiples of this.
const REGISTER_UNIT: u32 = 256;

pub(super) struct Multiprocessor {
    capability: u32,
    max_warps: u32,
    max_blocks: u32,
    shared_bytes: u32,
}

impl Multiprocessor {
    pub(super) fn of(target: CudaTarget) -> Option<Self> {
        let (max_warps, max_blocks, shared_kib) = match target.capability {
            50 | 53 | 60 | 62 => (64, 32, 64),
            52 | 61 | 70 | 72 => (64, 32, 96),
            75 => (32, 16, 64),
            80 => (64, 32, 164),
            86 | 88 => (48, 16, 100),
            87 => (48, 16, 164),
            89 | 120 | 121 => (48, 24, 100),
            90 | 100 | 103 => (64, 32, 228),
            101 | 110 => (48, 24, 228),
            _ => return None,
        };
        let capability = target.capability;
        Some(Self { capability, max_warps, max_blocks, shared_bytes: shared_kib * 1024 })
    }

    fn blocks_by_registers(&self, per_thread: u32, warps: u32) -> Option<u32> {
        let per_warp =
            per_thread.checked_mul(WARP_SIZE)?.checked_next_multiple_of(REGISTER_UNIT)?;
        let per_block = if matches!(self.capability, 53 | 62) { REGISTERS / 2 } else { REGISTERS };
        // A launch is checked as if the block took the same from each of four schedulers.
        if per_warp.saturating_mul(warps.next_multiple_of(4)) > per_block {
            return Some(0);
        }
        // Each scheduler has its own part of the register file, and a warp cannot straddle two.
        let schedulers = if self.capability == 60 { 2 } else { 4 };
        Some((REGISTERS / schedulers).checked_div(per_warp)? * schedulers / warps)
    }

    fn blocks_by_shared_memory(&self, bytes: u32) -> Option<u32> {
        let (reserved, unit) = if self.capability >= 80 { (1024, 128) } else { (0, 256) };
        let per_block = bytes.saturating_add(reserved).checked_next_multiple_of(unit);
        self.shared_bytes.checked_div(per_block.unwrap_or(u32::MAX))
    }

    fn blocks_by_barriers(&self, barriers: u32) -> Option<u32> {
        let per_slot = match self.capability {
            ..90 => return None,
            90 | 100 | 103 => 2,
            _ => 1,
        };
        (self.max_blocks * per_slot).checked_div(barriers)
    }
}

impl Unit for Multiprocessor {
    fn warp_size(&self) -> u32 {
        WARP_SIZE
    }

    fn max_warps(&self) -> u32 {
        self.max_warps
    }

    fn blocks(&self, kernel: &Kernel, warps: u32) -> Option<(u32, Limiter)> {
        super::tightest([
            (Some(self.max_warps / warps), Limiter::Warps),
            (Some(self.max_blocks), Limiter::Blocks),
            (self.blocks_by_registers(kernel.registers?, warps), Limiter::Registers),
            (self.blocks_by_shared_memory(kernel.shared_bytes?), Limiter::SharedMemory),
            (self.blocks_by_barriers(kernel.barriers?), Limiter::Barriers),
        ])
    }
}
