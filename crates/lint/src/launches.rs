//! The figures that depend on the blocks which the policy says that kernels are launched with. They are
//! settled after the cache.

use kernelsmith_config::{CheckedOverride, Config, Policy};
use kernelsmith_inspect::occupancy;
use kernelsmith_model::{
    AccessPattern, Kernel, MemorySpace, Module, Occupancy, Reading, Rule, ShapeSource, Target,
};

use crate::setting::Setting;

/// Estimates each kernel's occupancy, and keeps only the access patterns for its block.
pub fn settle_launches<'a>(config: &Config, modules: impl IntoIterator<Item = &'a mut Module>) {
    settle_all(config, &mut Vec::from_iter(modules));
}

struct Settled {
    occupancy: Option<Occupancy>,
    /// `None` if the kernel has none.
    patterns: Option<Vec<AccessPattern>>,
}

fn settle_all(config: &Config, modules: &mut [&mut Module]) {
    let settled = config.execution.threads().map(modules, |module| settle(&config.policy, module));
    for (module, settled) in modules.iter_mut().zip(settled) {
        for (kernel, Settled { occupancy, patterns }) in module.kernels_mut().zip(settled) {
            kernel.occupancy = occupancy;
            if let Some(patterns) = patterns {
                kernel.set_access_patterns(patterns);
            }
        }
    }
}

/// In the order of [`Module::kernels_mut`].
fn settle(policy: &Policy, module: &Module) -> Vec<Settled> {
    let mut settled = Vec::new();
    for reading in module.readings() {
        for kernel in reading.kernels() {
            let has_patterns = !kernel.access_patterns.is_empty();
            let mut overrides = Vec::new();
            if kernel.registers.is_some() || has_patterns {
                overrides = policy.overrides_for(reading, Some(kernel), None);
            }
            settled.push(Settled {
                occupancy: estimate(policy, &overrides, reading, kernel),
                patterns: has_patterns.then(|| patterns_of(policy, &overrides, kernel)),
            });
        }
    }
    settled
}

fn estimate(
    policy: &Policy,
    overrides: &[&CheckedOverride],
    reading: Reading<'_>,
    kernel: &Kernel,
) -> Option<Occupancy> {
    kernel.registers?;
    // A device that is no target has the occupancy that its tool gave, if any.
    if reading.device().is_some_and(|device| device.parse::<Target>().is_err()) {
        return kernel.occupancy;
    }
    let block_size = Setting::of(Rule::Occupancy, policy, overrides).lint.block_size;
    occupancy::of(kernel, &reading.architecture(), block_size)
}

/// The `block` of the rule about `space`, or else that of the other rule.
fn block_for(
    policy: &Policy,
    overrides: &[&CheckedOverride],
    space: MemorySpace,
) -> Option<[u32; 3]> {
    let of_global = Setting::of(Rule::UncoalescedAccess, policy, overrides).lint.block;
    let of_shared = Setting::of(Rule::BankConflict, policy, overrides).lint.block;
    match space {
        MemorySpace::Global => of_global.or(of_shared),
        MemorySpace::Shared => of_shared.or(of_global),
    }
}

/// Those of the kernel's access patterns that are for the block which the policy gives it.
pub(crate) fn patterns_of(
    policy: &Policy,
    overrides: &[&CheckedOverride],
    kernel: &Kernel,
) -> Vec<AccessPattern> {
    let mut patterns = Vec::new();
    for &space in MemorySpace::ALL {
        let block = block_for(policy, overrides, space);
        for pattern in &kernel.access_patterns {
            let is_for_block = match pattern.block_source {
                ShapeSource::Kernel => true,
                ShapeSource::Policy => block == Some(pattern.block),
                ShapeSource::Assumed => block.is_none(),
            };
            if pattern.space == space && is_for_block {
                patterns.push(pattern.clone());
            }
        }
    }
    patterns
}
