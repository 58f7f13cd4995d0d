//! Occupancy depends on the policy's block size, so it is not among the facts that are cached.

use kernelsmith_config::{Config, Policy};
use kernelsmith_inspect::occupancy;
use kernelsmith_model::{Kernel, Module, Occupancy, Reading, Rule, Target};

use crate::setting::Setting;

pub fn estimate_occupancy<'a>(config: &Config, modules: impl IntoIterator<Item = &'a mut Module>) {
    estimate_all(config, &mut Vec::from_iter(modules));
}

fn estimate_all(config: &Config, modules: &mut [&mut Module]) {
    let estimates =
        config.execution.threads().map(modules, |module| estimates_of(&config.policy, module));
    for (module, estimates) in modules.iter_mut().zip(&estimates) {
        for (at, kernel) in module.kernels_mut().enumerate() {
            kernel.occupancy = estimates[at];
        }
    }
}

/// In the order of [`Module::kernels_mut`].
fn estimates_of(policy: &Policy, module: &Module) -> Vec<Option<Occupancy>> {
    let mut estimates = Vec::new();
    for reading in module.readings() {
        for kernel in reading.kernels() {
            estimates.push(estimate(policy, reading, kernel));
        }
    }
    estimates
}

fn estimate(policy: &Policy, reading: Reading<'_>, kernel: &Kernel) -> Option<Occupancy> {
    kernel.registers?;
    // A device that is no target has the occupancy that its tool gave, if any.
    if reading.device().is_some_and(|device| device.parse::<Target>().is_err()) {
        return kernel.occupancy;
    }
    let overrides = policy.overrides_for(reading, Some(kernel), None);
    let block_size = Setting::of(Rule::Occupancy, policy, &overrides).lint.block_size;
    occupancy::of(kernel, &reading.architecture(), block_size)
}
