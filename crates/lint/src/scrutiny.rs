//! The figures that cost runs of tools, and are only read from machine code if a rule needs them.

use kernelsmith_config::plan::{Kind, Plan};
use kernelsmith_config::{Lint, Policy};
use kernelsmith_model::{
    AccessScrutiny, Figure, Format, Level, Module, Rule, Scrutiny, SpillDetail,
};

use crate::definition::Check;
use crate::setting::Setting;
use crate::{launches, rules};

/// Tells each unit and host binary of `plan` what has to be read of its code.
pub fn set_scrutiny(policy: &Policy, plan: &mut Plan) {
    let of_sources = scrutiny(policy);
    // Any kernel of a cubin may wait, so all would be disassembled. That takes a policy that asks.
    let sets_waits = policy.settings_of(Rule::AccessBeforeWait).next().is_some();
    let of_binaries = Scrutiny { waits: of_sources.waits && sets_waits, ..of_sources.clone() };
    for unit in &mut plan.units {
        let is_binary = matches!(unit.kind, Kind::Prebuilt(Format::Cubin | Format::Fatbin));
        unit.scrutiny = if is_binary { of_binaries.clone() } else { of_sources.clone() };
    }
    for binary in &mut plan.host_binaries {
        binary.scrutiny = of_binaries.clone();
    }
}

/// What the rules that `policy` turns on need to be read.
pub(crate) fn scrutiny(policy: &Policy) -> Scrutiny {
    let is_on = |rule| Setting::is_on_anywhere(rule, policy);
    let stack = is_on(Rule::LocalMemoryInLoop);
    let spills = if stack && sets_loops(policy) {
        SpillDetail::Lines
    } else if is_on(Rule::RegisterSpill) {
        SpillDetail::Depths
    } else {
        SpillDetail::None
    };
    let has_patterns = policy.settings_of(Rule::Instructions).any(Lint::sets_a_bound);
    let instructions = has_patterns && is_on(Rule::Instructions);
    let accesses = AccessScrutiny {
        overflows: is_on(Rule::IndexOverflow),
        patterns: is_on(Rule::UncoalescedAccess) || is_on(Rule::BankConflict),
        blocks: blocks(policy),
    };
    Scrutiny {
        spills,
        stack,
        instructions,
        bodies: is_on(Rule::MissingKernel),
        barriers: is_on(Rule::DivergentBarrier),
        waits: is_on(Rule::AccessBeforeWait),
        accesses,
    }
}

/// Each shape of block that the policy names.
fn blocks(policy: &Policy) -> Vec<[u32; 3]> {
    let mut blocks = Vec::new();
    for rule in [Rule::UncoalescedAccess, Rule::BankConflict] {
        for lint in policy.settings_of(rule) {
            if let Some(block) = lint.block
                && !blocks.contains(&block)
            {
                blocks.push(block);
            }
        }
    }
    blocks
}

/// A rule that `policy` sets, and whose figure was not read from `module` when it was compiled.
pub fn unmeasured_rule(policy: &Policy, module: &Module) -> Option<Rule> {
    let wanted = scrutiny(policy);
    if wanted.instructions && lacks(module, Figure::Instructions) {
        return Some(Rule::Instructions);
    }
    if wanted.bodies && lacks(module, Figure::Hollow) {
        return Some(Rule::MissingKernel);
    }
    if wanted.stack && lacks(module, Figure::LoopAccesses) {
        if sets_loops(policy) {
            return Some(Rule::LocalMemoryInLoop);
        }
        if Setting::strictest(Rule::Regression, policy).level == Level::Deny {
            return Some(Rule::Regression);
        }
    }
    for &rule in Rule::ALL {
        if let Check::Lines(check) = &rules::definition(rule).check
            && check.backends.contains(&module.backend)
            && policy.settings_of(rule).next().is_some()
            && Setting::is_on_anywhere(rule, policy)
            && (lacks(module, check.figure) || is_for_other_block(policy, module, rule))
        {
            return Some(rule);
        }
    }
    None
}

/// Whether `rule` judges access patterns, and those of a kernel are for another block than the policy's.
fn is_for_other_block(policy: &Policy, module: &Module, rule: Rule) -> bool {
    if !matches!(rule, Rule::UncoalescedAccess | Rule::BankConflict) {
        return false;
    }
    for reading in module.readings() {
        for kernel in reading.kernels() {
            let overrides = policy.overrides_for(reading, Some(kernel), None);
            if launches::patterns_of(policy, &overrides, kernel).len()
                < kernel.access_patterns.len()
            {
                return true;
            }
        }
    }
    false
}

/// Whether the policy itself sets `local-memory-in-loop`, which is also on by default.
fn sets_loops(policy: &Policy) -> bool {
    policy.settings_of(Rule::LocalMemoryInLoop).next().is_some()
}

/// Whether a kernel in the module's machine code does not have `figure`.
fn lacks(module: &Module, figure: Figure) -> bool {
    for image in module.measured_images() {
        let is_machine_code =
            matches!(image.format, Format::Cubin | Format::Hsaco | Format::Object);
        if is_machine_code && image.kernels.iter().any(|kernel| kernel.figure(figure).is_none()) {
            return true;
        }
    }
    false
}
