//! What is known of how a kernel is launched, and on what.

use kernelsmith_model::{Kernel, ShapeSource};

use crate::code::{Axis, Op};
use crate::dependence::IndexBits;
use crate::values::Values;

/// The most threads that a block has on any platform.
const MAX_THREADS: u32 = 1024;
/// The threads of a block whose size nothing gives.
const USUAL_THREADS: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Cuda,
    Hip,
    /// OpenCL, SYCL, Vulkan and WebGPU.
    Khronos,
}

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub platform: Platform,
    /// The threads of a warp, or the fewest that it can have. A power of two.
    pub warp_size: u32,
    /// The block's size along each axis on which it is fixed.
    pub shape: [Option<u32>; 3],
    pub max_threads: u32,
}

impl Launch {
    /// With what `kernel` says of its block.
    pub fn of(kernel: &Kernel, platform: Platform, warp_size: u32) -> Self {
        let max_threads = kernel.launch_bounds.map_or(MAX_THREADS, |bounds| bounds.max_threads);
        let max_threads = max_threads.clamp(1, MAX_THREADS);
        let launch = Self { platform, warp_size, shape: [None; 3], max_threads };
        match kernel.workgroup_size {
            Some(shape) => launch.with_shape(shape),
            None => launch,
        }
    }

    pub(crate) const fn with_shape(self, [x, y, z]: [u32; 3]) -> Self {
        Self { shape: [Some(x), Some(y), Some(z)], ..self }
    }

    /// The most threads along `axis`.
    pub(crate) fn extent(&self, axis: Axis) -> u32 {
        self.shape[axis].unwrap_or(self.max_threads).clamp(1, MAX_THREADS)
    }

    /// The bits of the thread's index that are not always zero.
    pub(crate) fn all_bits(&self) -> IndexBits {
        self.bits_of(0) | self.bits_of(1) | self.bits_of(2)
    }

    pub(crate) fn bits_of(&self, axis: Axis) -> IndexBits {
        IndexBits::of_axis(axis, self.extent(axis).next_power_of_two().ilog2())
    }

    /// The bits of the thread's index that tell apart the lanes in a group of `count`. A row of the
    /// block whose size is not known is taken to be whole warps.
    pub(crate) fn lane_bits(&self, count: u32) -> IndexBits {
        let mut lanes = IndexBits::NONE;
        let mut left = count.clamp(1, self.warp_size);
        for axis in 0..3 {
            let size = self.shape[axis].unwrap_or(left).max(1);
            if size.is_multiple_of(left) {
                return lanes | IndexBits::of_axis(axis, left.ilog2());
            }
            if !size.is_power_of_two() {
                return IndexBits::NONE;
            }
            lanes |= self.bits_of(axis);
            left /= size;
        }
        lanes
    }

    /// The shapes of block to judge accesses for: the one that the kernel requires, or else an assumed
    /// one and those of the policy.
    pub(crate) fn shapes(
        &self,
        values: &Values,
        of_policy: &[[u32; 3]],
    ) -> Vec<([u32; 3], ShapeSource)> {
        if let [Some(x), Some(y), Some(z)] = self.shape {
            return vec![([x, y, z], ShapeSource::Kernel)];
        }
        let threads = if self.max_threads < MAX_THREADS { self.max_threads } else { USUAL_THREADS };
        let has_rows = values.all.iter().any(|value| matches!(value.op, Op::ThreadIndex(1 | 2)));
        let width = if has_rows { threads.min(self.warp_size) } else { threads };
        let mut shapes = vec![([width, threads / width, 1], ShapeSource::Assumed)];
        for &shape in of_policy {
            shapes.push((shape, ShapeSource::Policy));
        }
        shapes
    }
}
