//! The figures that cost runs of tools, and are only read from machine code if a rule needs them.

use kernelsmith_config::{Lint, Policy};
use kernelsmith_model::{Figure, Format, Level, Module, Rule, Scrutiny, SpillDetail};

use crate::setting::Setting;

/// What the rules that `policy` turns on need to be read.
pub fn scrutiny(policy: &Policy) -> Scrutiny {
    let is_on = |rule| Setting::is_on_anywhere(rule, policy);
    let stack = is_on(Rule::LocalMemoryInLoop);
    let spills = match policy.settings_of(Rule::LocalMemoryInLoop).next().is_some() {
        true if stack => SpillDetail::Lines,
        _ if is_on(Rule::RegisterSpill) => SpillDetail::Depths,
        _ => SpillDetail::None,
    };
    let has_patterns = policy.settings_of(Rule::Instructions).any(Lint::sets_a_bound);
    let instructions = has_patterns && is_on(Rule::Instructions);
    Scrutiny { spills, stack, instructions, bodies: is_on(Rule::MissingKernel) }
}

/// A rule that `policy` sets, and whose figure was not read from `module` when it was compiled.
pub fn unmeasured_rule(policy: &Policy, module: &Module) -> Option<Rule> {
    let wanted = scrutiny(policy);
    let sets_loops = policy.settings_of(Rule::LocalMemoryInLoop).next().is_some();
    let denies_regression = Setting::strictest(Rule::Regression, policy).level == Level::Deny;
    let mut needs = Vec::new();
    if wanted.instructions {
        needs.push((Rule::Instructions, Figure::Instructions));
    }
    if wanted.bodies {
        needs.push((Rule::MissingKernel, Figure::Hollow));
    }
    if wanted.stack && sets_loops {
        needs.push((Rule::LocalMemoryInLoop, Figure::LoopAccesses));
    } else if wanted.stack && denies_regression {
        needs.push((Rule::Regression, Figure::LoopAccesses));
    }

    let machine_code = module
        .measured_images()
        .filter(|image| matches!(image.format, Format::Cubin | Format::Hsaco | Format::Object));
    let kernels: Vec<_> = machine_code.flat_map(|image| &image.kernels).collect();
    let is_lacking = |figure| kernels.iter().any(|kernel| kernel.figure(figure).is_none());
    needs.into_iter().find(|&(_, figure)| is_lacking(figure)).map(|(rule, _)| rule)
}
