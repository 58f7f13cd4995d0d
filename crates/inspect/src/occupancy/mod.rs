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
            let bounds = kernel.launch_bounds.filter(|bounds| bounds.max_threads < MAX_BLOCK_SIZE);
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
fn tightest(limits: &[(Option<u32>, Limiter)]) -> Option<(u32, Limiter)> {
    let mut tightest = None;
    for &(blocks, limiter) in limits {
        let Some(blocks) = blocks else { continue };
        if tightest.is_none_or(|(fewest, _)| blocks < fewest) {
            tightest = Some((blocks, limiter));
        }
    }
    tightest
}

fn at_chosen_size(unit: &dyn Unit, kernel: &Kernel, policy: Option<u32>) -> Option<Occupancy> {
    let declared = match kernel.workgroup_size {
        Some([x, y, z]) => Some(x.saturating_mul(y).saturating_mul(z)),
        None => kernel.launch_bounds.map(|bounds| bounds.max_threads.min(MAX_BLOCK_SIZE)),
    };
    let largest_block = declared.unwrap_or(MAX_BLOCK_SIZE).min(MAX_BLOCK_SIZE);
    let launch = Launch { unit, kernel, largest_block };
    match (policy, declared) {
        (Some(size), _) => launch.at(size, BlockSizeSource::Policy),
        (None, Some(size)) => launch.at(size, BlockSizeSource::LaunchBounds),
        (None, None) => launch.at_best_size(),
    }
}

/// A kernel on a unit, before the size of its blocks is chosen.
struct Launch<'a> {
    unit: &'a dyn Unit,
    kernel: &'a Kernel,
    largest_block: u32,
}

impl Launch<'_> {
    fn at(&self, block_size: u32, block_size_source: BlockSizeSource) -> Option<Occupancy> {
        let warps_per_block = block_size.div_ceil(self.unit.warp_size());
        let (blocks, limited_by) = if (1..=self.largest_block).contains(&block_size) {
            self.unit.blocks(self.kernel, warps_per_block)?
        } else {
            (0, Limiter::BlockSize)
        };
        let warps = blocks * warps_per_block;
        let max_warps = self.unit.max_warps();
        Some(Occupancy {
            percent: warps * 100 / max_warps,
            block_size,
            block_size_source,
            blocks,
            warps,
            max_warps,
            limited_by,
        })
    }

    /// Of sizes that do equally well this takes the largest, as the driver does.
    fn at_best_size(&self) -> Option<Occupancy> {
        let warp_size = self.unit.warp_size();
        let mut best: Option<Occupancy> = None;
        for warps in (1..=self.largest_block / warp_size).rev() {
            let next = self.at(warps * warp_size, BlockSizeSource::BestCase)?;
            if next.warps == next.max_warps {
                return Some(next);
            }
            if best.as_ref().is_none_or(|best| next.warps > best.warps) {
                best = Some(next);
            }
        }
        best
    }
}
