//! Applies `unused-override` to each override of the policy.

use kernelsmith_config::CheckedOverride;
use kernelsmith_model::{Kernel, Level, Rule};

use crate::input::LintInput;
use crate::ledger::{Disposition, Ledger};
use crate::rules::{self, unused_override};
use crate::setting::Setting;
use crate::subject;

pub(crate) fn check(input: LintInput<'_>, ledger: &mut Ledger<'_>) {
    if input.policy.is_dependency {
        return;
    }
    for (entry, named) in input.policy.overrides.iter().zip(kernels_by_override(input)) {
        check_one(input, entry, Some(&named), ledger);
    }
    for entry in &input.policy.other_overrides {
        check_one(input, entry, None, ledger);
    }
}

/// For each override of this build, the kernels that its `kernel` may name.
fn kernels_by_override(input: LintInput<'_>) -> Vec<Vec<&Kernel>> {
    let overrides = &input.policy.overrides;
    let mut named = vec![Vec::new(); overrides.len()];
    for reading in input.readings() {
        for kernel in reading.kernels() {
            for place in input.policy.may_name(kernel) {
                if !overrides[place].kernel.is_empty() {
                    named[place].push(kernel);
                }
            }
        }
    }
    named
}

/// An override that is for another build of the script has no `named` kernels, and only its `build`
/// can be checked.
fn check_one(
    input: LintInput<'_>,
    entry: &CheckedOverride,
    named: Option<&[&Kernel]>,
    ledger: &mut Ledger<'_>,
) {
    let setting = Setting::of(Rule::UnusedOverride, input.policy, &[entry]);
    if setting.level == Level::Allow {
        return;
    }
    let mut breaches = Vec::new();
    if let Some(named) = named {
        breaches = unused_override::check(input, entry, named, rules::definition);
    }
    breaches.append(&mut unused_override::check_builds(input, entry));
    for breach in breaches {
        ledger.add(subject::finding(Rule::UnusedOverride, &setting, breach), Disposition::Counts);
    }
}
