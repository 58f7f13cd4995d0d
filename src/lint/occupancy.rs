//! Occupancy depends on the policy's block size, so it is not among the facts that are cached.

use super::setting::Setting;
use crate::config::Policy;
use crate::inspect;
use crate::model::{Kernel, Module, Rule, Target};

pub(crate) fn estimate_occupancy<'a>(
    policy: &Policy,
    modules: impl IntoIterator<Item = &'a mut Module>,
) {
    for module in modules {
        estimate_for(policy, module);
    }
}

fn estimate_for(policy: &Policy, module: &mut Module) {
    for at in 0..module.images.len() {
        let image = &module.images[at];
        let estimate = |kernel: &Kernel| {
            kernel.registers?;
            inspect::occupancy::of(
                kernel,
                &image.target,
                block_size(policy, module, &image.target, kernel),
            )
        };
        let estimates: Vec<_> = image.kernels.iter().map(estimate).collect();
        for (kernel, occupancy) in module.images[at].kernels.iter_mut().zip(estimates) {
            kernel.occupancy = occupancy;
        }
    }
}

/// The block size that the policy says `kernel` is launched with, if it says.
fn block_size(policy: &Policy, module: &Module, target: &Target, kernel: &Kernel) -> Option<u32> {
    let exceptions = policy.exceptions_for(module, target, Some(kernel));
    Setting::of(Rule::Occupancy, policy, &exceptions).lint.block_size
}
