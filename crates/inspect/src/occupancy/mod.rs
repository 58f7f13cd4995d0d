//! Computes a kernel's theoretical occupancy from its figures.

pub mod amd;
mod nvidia;

use kernelsmith_model::{BlockSizeSource, Kernel, Limiter, Occupancy, Target};

/// Occupancy at the policy's block size, else at the kernel's launch bounds, else at the size that
/// does best. `None` if the architecture, or a figure that is needed, is unknown.
pub fn of(kernel: &Kernel, target: &Target, policy_block_size: Option<u32>) -> Option<Occupancy> {
    match target {
        Target::Cuda(target) => {
            at_chosen_size(&nvidia::Multiprocessor::of(*target)?, kernel, policy_block_size)
        }
        Target::Amd(target) => {
            // Every AMD kernel records a bound, and this one is the default: it promises nothing.
            let bounds = kernel.launch_bounds.filter(|it| it.max_threads < MAX_BLOCK_SIZE);
            let kernel = Kernel { launch_bounds: bounds, ..kernel.clone() };
            at_chosen_size(&amd::ComputeUnit::of(target, &kernel)?, &kernel, policy_block_size)
        }
        _ => None,
    }
}

/// The most threads that a block can have, on the GPUs of every vendor here.
const MAX_BLOCK_SIZE: u32 = 1024;

/// The part of a GPU that blocks are resident on.
trait Unit {
    /// Threads per warp.
    fn warp_size(&self) -> u32;

    /// The most warps that can be resident.
    fn max_warps(&self) -> u32;

    /// How many blocks of `warps` warps fit, and which resource limits them.
    fn blocks(&self, kernel: &Kernel, warps: u32) -> Option<(u32, Limiter)>;
}

/// The lowest limit, where `None` is no limit. On a tie the first is named: lifting a later one
/// would gain nothing.
fn tightest(limits: impl IntoIterator<Item = (Option<u32>, Limiter)>) -> Option<(u32, Limiter)> {
    let limits = limits.into_iter().filter_map(|(blocks, limiter)| Some((blocks?, limiter)));
    limits.min_by_key(|(blocks, _)| *blocks)
}

fn at_chosen_size(unit: &impl Unit, kernel: &Kernel, policy: Option<u32>) -> Option<Occupancy> {
    let fixed = kernel.workgroup_size.map(|shape| shape.into_iter().fold(1, u32::saturating_mul));
    let bound = kernel.launch_bounds.map(|bounds| bounds.max_threads.min(MAX_BLOCK_SIZE));
    let largest = fixed.or(bound).unwrap_or(MAX_BLOCK_SIZE).min(MAX_BLOCK_SIZE);
    let at = |block_size: u32, block_size_source| {
        let warps_per_block = block_size.div_ceil(unit.warp_size());
        let (blocks, limited_by) = if (1..=largest).contains(&block_size) {
            unit.blocks(kernel, warps_per_block)?
        } else {
            (0, Limiter::BlockSize)
        };
        let warps = blocks * warps_per_block;
        let max_warps = unit.max_warps();
        let percent = warps * 100 / max_warps;
        Some(Occupancy {
            percent,
            block_size,
            block_size_source,
            blocks,
            warps,
            max_warps,
            limited_by,
        })
    };
    match (policy, fixed.or(bound)) {
        (Some(size), _) => at(size, BlockSizeSource::Policy),
        (None, Some(size)) => at(size, BlockSizeSource::LaunchBounds),
        (None, None) => {
            // Of sizes that do equally well this takes the largest, as the driver does.
            let mut best: Option<Occupancy> = None;
            for warps in (1..=largest / unit.warp_size()).rev() {
                let next = at(warps * unit.warp_size(), BlockSizeSource::BestCase)?;
                if next.warps == next.max_warps {
                    return Some(next);
                }
                best = best.filter(|best| best.warps >= next.warps).or(Some(next));
            }
            best
        }
    }
}
