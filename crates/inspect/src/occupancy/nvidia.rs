//! How many blocks fit on an NVIDIA multiprocessor.
//!
//! The limits are those of the CUDA programming guide's table of compute capabilities, and the
//! units of allocation those of the occupancy calculator of CUDA 13.5.

use kernelsmith_model::{CudaTarget, Kernel, Limiter};

use super::Unit;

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
            107 => (32, 16, 228),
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
            90 | 100 => 2,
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
        super::tightest(&[
            (Some(self.max_warps / warps), Limiter::Warps),
            (Some(self.max_blocks), Limiter::Blocks),
            (self.blocks_by_registers(kernel.registers?, warps), Limiter::Registers),
            (self.blocks_by_shared_memory(kernel.shared_bytes?), Limiter::SharedMemory),
            (self.blocks_by_barriers(kernel.barriers?), Limiter::Barriers),
        ])
    }
}

#[cfg(test)]
mod tests {
    use kernelsmith_model::{BlockSizeSource, CudaTarget, Kernel, LaunchBounds, Limiter, Target};
    use kernelsmith_testing::vendor::run;

    use crate::occupancy::of;

    fn using(registers: u32, shared_bytes: u32, barriers: u32) -> Kernel {
        Kernel {
            registers: Some(registers),
            shared_bytes: Some(shared_bytes),
            barriers: Some(barriers),
            ..Kernel::default()
        }
    }

    fn sm(capability: u32) -> Target {
        Target::Cuda(CudaTarget::sm(capability))
    }

    #[test]
    fn blocks_equal_those_of_the_toolkits_calculator() {
        let headers = "-I/mnt/toolchains/cuda-13.5/nvidia/cu13/include";
        let line = format!("nvcc --run -cudart none {headers} fixtures/cuda/occupancy.cpp -o OUT");
        let answers = run(&line, "").log;
        assert!(answers.lines().count() > 80_000, "{answers:.2000}");
        for line in answers.lines() {
            let numbers: Vec<u32> = line.split(' ').map(|word| word.parse().unwrap()).collect();
            let [capability, registers, shared, barriers, size, blocks] =
                numbers.try_into().unwrap();
            let ours = of(&using(registers, shared, barriers), &sm(capability), Some(size));
            assert_eq!(ours.unwrap().blocks, blocks, "{line}");
        }
    }

    #[test]
    fn the_block_size_is_the_policys_else_the_bound_else_the_best() {
        let free = using(72, 0, 0);
        let bounds = LaunchBounds { max_threads: 256, min_blocks: None };
        let bound = Kernel { launch_bounds: Some(bounds), ..free.clone() };
        let chosen = |kernel, policy| {
            let found = of(kernel, &sm(90), policy).unwrap();
            (found.block_size, found.block_size_source, found.percent, found.limited_by)
        };
        assert_eq!(chosen(&free, None), (896, BlockSizeSource::BestCase, 43, Limiter::Registers));
        assert_eq!(
            chosen(&bound, None),
            (256, BlockSizeSource::LaunchBounds, 37, Limiter::Registers)
        );
        assert_eq!(chosen(&bound, Some(64)), (64, BlockSizeSource::Policy, 43, Limiter::Registers));
        assert_eq!(
            chosen(&bound, Some(512)),
            (512, BlockSizeSource::Policy, 0, Limiter::BlockSize)
        );
    }

    #[test]
    fn the_resource_that_runs_out_is_named() {
        let limiter = |kernel, size| of(&kernel, &sm(90), Some(size)).unwrap().limited_by;
        assert_eq!(limiter(using(32, 0, 1), 256), Limiter::Warps);
        assert_eq!(limiter(using(32, 0, 1), 32), Limiter::Blocks);
        assert_eq!(limiter(using(32, 40_000, 1), 256), Limiter::SharedMemory);
        assert_eq!(limiter(using(32, 0, 16), 256), Limiter::Barriers);
    }

    #[test]
    fn an_unknown_architecture_or_figure_gives_no_occupancy() {
        assert_eq!(of(&using(32, 0, 0), &sm(130), None), None);
        assert_eq!(of(&Kernel::default(), &sm(90), None), None);
    }
}
