//! Occupancy depends on the policy's block size, so it is not among the facts that are cached.

use super::setting::Setting;
use crate::config::Policy;
use crate::inspect;
use crate::model::{Kernel, Module, Occupancy, Reading, Rule};

pub(crate) fn estimate_occupancy<'a>(
    policy: &Policy,
    modules: impl IntoIterator<Item = &'a mut Module>,
) {
    for module in modules {
        let all = |it: Reading<'_>| it.kernels().iter().map(|k| estimate(policy, it, k)).collect();
        let estimates: Vec<Vec<_>> = module.readings().map(all).collect();
        for (kernel, occupancy) in module.kernels_mut().zip(estimates.into_iter().flatten()) {
            kernel.occupancy = occupancy;
        }
    }
}

fn estimate(policy: &Policy, reading: Reading<'_>, kernel: &Kernel) -> Option<Occupancy> {
    kernel.registers?;
    let overrides = policy.overrides_for(reading, Some(kernel), None);
    let block_size = Setting::of(Rule::Occupancy, policy, &overrides).lint.block_size;
    inspect::occupancy::of(kernel, &reading.architecture(), block_size)
}
