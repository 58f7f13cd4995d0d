//! The GPUs that RADV can pose as.

use kernelsmith_inspect::occupancy;
use kernelsmith_model::{Kernel, Occupancy};

use crate::vulkan_driver::Statistics;

pub(super) struct Family {
    /// Mesa's name.
    pub(super) name: &'static str,
    /// LLVM's name for the architecture.
    pub(super) processor: &'static str,
    /// The first major version of Mesa whose figures for it are sound.
    pub(super) since: u32,
}

pub(super) const FAMILIES: &[Family] = &[
    Family { name: "polaris10", processor: "gfx803", since: 22 },
    Family { name: "vega10", processor: "gfx900", since: 22 },
    Family { name: "vega20", processor: "gfx906", since: 22 },
    Family { name: "navi10", processor: "gfx1010", since: 22 },
    Family { name: "navi21", processor: "gfx1030", since: 22 },
    Family { name: "navi22", processor: "gfx1031", since: 22 },
    Family { name: "vangogh", processor: "gfx1033", since: 22 },
    Family { name: "navi31", processor: "gfx1100", since: 24 },
    Family { name: "navi33", processor: "gfx1102", since: 24 },
    Family { name: "gfx1150", processor: "gfx1150", since: 25 },
    Family { name: "gfx1201", processor: "gfx1201", since: 25 },
];

impl Family {
    /// The GPUs to pose as, best first. Mesa 26 has renamed one, and of another it can only pose as a
    /// sibling with the same registers and instructions.
    pub(super) fn poses(&self) -> Vec<&'static str> {
        match self.name {
            "gfx1150" => vec!["gfx1150", "strix1"],
            "navi22" => vec!["navi22", "navi21"],
            name => vec![name],
        }
    }

    /// RADV's own count of resident subgroups, with the hardware's limits and the limiting resource
    /// from our model.
    pub(super) fn occupancy(&self, kernel: &Kernel, statistics: &Statistics) -> Option<Occupancy> {
        const SIMDS: u32 = 4;
        let modelled = occupancy::of(kernel, &self.processor.parse().ok()?, None)?;
        // From RDNA on, RADV counts a subgroup of 64 as two of 32.
        let unit =
            if self.processor.len() > "gfx900".len() { statistics.subgroup_size / 32 } else { 1 };
        let warps = (statistics.numbers.get("Subgroups per SIMD")? * SIMDS).checked_div(unit)?;
        let blocks = warps.checked_div(modelled.block_size.div_ceil(statistics.subgroup_size))?;
        Some(Occupancy { percent: warps * 100 / modelled.max_warps, warps, blocks, ..modelled })
    }
}
