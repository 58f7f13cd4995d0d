//! How many workgroups fit on an AMD compute unit, or on RDNA a workgroup processor.
//!
//! The limits are the ones that LLVM's AMDGPU backend plans with. The unit of LDS from gfx10.3 on is
//! Mesa's: the hardware takes twice what a kernel's descriptor counts in.

use kernelsmith_model::{AmdTarget, Kernel, Limiter};

use super::Unit;

/// A unit has this many SIMDs, each with its own registers and slots for wavefronts.
const SIMDS: u32 = 4;
const KIB: u32 = 1024;

pub(super) struct ComputeUnit {
    wavefront_size: u32,
    waves_per_simd: u32,
    /// Vector registers per lane of one SIMD.
    registers: u32,
    /// A wavefront gets its registers in multiples of this.
    register_unit: u32,
    /// The most registers that one wavefront can name.
    addressable: u32,
    lds_bytes: u32,
    /// A workgroup gets its LDS in multiples of this.
    lds_unit: u32,
    barriers: u32,
    /// From gfx10 on, every slot comes with all the scalar registers that it can use.
    shares_scalars: bool,
}

impl ComputeUnit {
    pub(super) fn of(target: &AmdTarget, kernel: &Kernel) -> Option<Self> {
        let wavefront_size = kernel.wavefront_size.filter(|size| matches!(size, 32 | 64))?;
        let gcn = Self {
            wavefront_size,
            waves_per_simd: 10,
            registers: 256,
            register_unit: 4,
            addressable: 256,
            lds_bytes: 64 * KIB,
            lds_unit: 512,
            barriers: 16,
            shares_scalars: true,
        };
        let cdna =
            Self { waves_per_simd: 8, registers: 512, register_unit: 8, addressable: 512, ..gcn };
        let rdna = |waves_per_simd, registers: u32, register_unit: u32| Self {
            waves_per_simd,
            registers: registers * 32 / wavefront_size,
            register_unit: register_unit * 32 / wavefront_size,
            lds_bytes: 128 * KIB,
            lds_unit: KIB,
            barriers: 32,
            shares_scalars: false,
            ..gcn
        };
        Some(match target.version() {
            (9, 0, 10) | (9, 4, _) => cdna,
            (9, 5, _) => Self { lds_bytes: 160 * KIB, lds_unit: 1280, ..cdna },
            (8, _, _) | (9, 0, _) => gcn,
            (10, 1, _) => Self { lds_unit: 512, ..rdna(20, 1024, 8) },
            // A generic target must run on the smallest of its family, and no gfx12 is small.
            (11, _, _) if target.processor().ends_with("-generic") => rdna(16, 1024, 16),
            (11 | 12, 0, 0 | 1) | (11, 5, 1) => rdna(16, 1536, 24),
            (10, 3, _) | (11, 0 | 5, _) => rdna(16, 1024, 16),
            _ => return None,
        })
    }

    fn waves_by_vector_registers(&self, used: u32) -> u32 {
        self.registers / used.clamp(1, KIB).next_multiple_of(self.register_unit)
    }

    fn waves_by_scalar_registers(&self, used: u32) -> u32 {
        match used {
            81..=88 if self.shares_scalars => 9,
            89..=100 if self.shares_scalars => 8,
            101.. if self.shares_scalars => 7,
            _ => self.waves_per_simd,
        }
    }
}

impl Unit for ComputeUnit {
    fn warp_size(&self) -> u32 {
        self.wavefront_size
    }

    fn max_warps(&self) -> u32 {
        self.waves_per_simd * SIMDS
    }

    fn blocks(&self, kernel: &Kernel, waves: u32) -> Option<(u32, Limiter)> {
        let by_vectors = self.waves_by_vector_registers(kernel.registers?);
        let by_registers = by_vectors.min(self.waves_by_scalar_registers(kernel.scalar_registers?));
        let lds_units = kernel.shared_bytes?.div_ceil(self.lds_unit);
        super::tightest(&[
            (Some(self.max_warps() / waves), Limiter::Warps),
            // A workgroup of one wavefront needs no barrier.
            ((waves > 1).then_some(self.barriers), Limiter::Barriers),
            (Some(by_registers * SIMDS / waves), Limiter::Registers),
            ((self.lds_bytes / self.lds_unit).checked_div(lds_units), Limiter::SharedMemory),
        ])
    }
}

/// The most vector registers with which a kernel's largest workgroup still fits.
pub fn workgroup_cap(kernel: &Kernel, target: &AmdTarget) -> Option<u32> {
    let unit = ComputeUnit::of(target, kernel)?;
    let waves = kernel.launch_bounds?.max_threads.div_ceil(unit.wavefront_size).div_ceil(SIMDS);
    let each = unit.registers.checked_div(waves)?;
    Some((each - each % unit.register_unit).min(unit.addressable))
}

/// The most vector registers that the compiler would give a kernel.
pub fn register_cap(kernel: &Kernel, target: &AmdTarget) -> Option<u32> {
    let cap = workgroup_cap(kernel, target)?;
    // A kernel that spills below this cap was held lower by `amdgpu_waves_per_eu`, which is not recorded.
    Some(if kernel.spill_bytes? > 0 { cap.min(kernel.registers?) } else { cap })
}
