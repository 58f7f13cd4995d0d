//! Occupancy depends on the policy's block size, so it is not among the facts that are cached.

use kernelsmith_config::{Config, Policy};
use kernelsmith_model::{Kernel, Module, Occupancy, Reading, Rule, Target};

use crate::setting::Setting;

pub fn estimate_occupancy<'a>(config: &Config, modules: impl IntoIterator<Item = &'a mut Module>) {
    let modules = Vec::from_iter(modules);
    let estimates = config.execution.threads().map(&modules, |module| {
        let all =
            module.readings().flat_map(|it| it.kernels().iter().map(move |kernel| (it, kernel)));
        all.map(|(reading, kernel)| estimate(&config.policy, reading, kernel)).collect::<Vec<_>>()
    });
    for (module, estimates) in modules.into_iter().zip(estimates) {
        for (kernel, occupancy) in module.kernels_mut().zip(estimates) {
            kernel.occupancy = occupancy;
        }
    }
}

fn estimate(policy: &Policy, reading: Reading<'_>, kernel: &Kernel) -> Option<Occupancy> {
    kernel.registers?;
    // A device that is no target has the occupancy that its tool gave, if any.
    if reading.device().is_some_and(|device| device.parse::<Target>().is_err()) {
        return kernel.occupancy;
    }
    let overrides = policy.overrides_for(reading, Some(kernel), None);
    let block_size = Setting::of(Rule::Occupancy, policy, &overrides).lint.block_size;
    kernelsmith_inspect::occupancy::of(kernel, &reading.architecture(), block_size)
}
