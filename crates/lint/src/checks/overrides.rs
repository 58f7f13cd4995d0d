//! Applies `unused-override` to each override of the policy.

use kernelsmith_config::CheckedOverride;
use kernelsmith_model::{Level, Rule};

use crate::input::LintInput;
use crate::ledger::{Disposition, Ledger};
use crate::rules::{self, unused_override};
use crate::setting::Setting;
use crate::subject;

pub(crate) fn check(input: LintInput<'_>, ledger: &mut Ledger<'_>) {
    if input.policy.is_dependency {
        return;
    }
    for entry in &input.policy.overrides {
        check_one(input, entry, true, ledger);
    }
    for entry in &input.policy.other_overrides {
        check_one(input, entry, false, ledger);
    }
}

/// Of an override that is for another build of the script, only `build` can be checked.
fn check_one(
    input: LintInput<'_>,
    entry: &CheckedOverride,
    is_for_this_build: bool,
    ledger: &mut Ledger<'_>,
) {
    let setting = Setting::of(Rule::UnusedOverride, input.policy, &[entry]);
    if setting.level == Level::Allow {
        return;
    }
    let mut breaches = Vec::new();
    if is_for_this_build {
        breaches = unused_override::check(input, entry, rules::definition);
    }
    breaches.append(&mut unused_override::check_builds(input, entry));
    for breach in breaches {
        ledger.add(subject::finding(Rule::UnusedOverride, &setting, breach), Disposition::Counts);
    }
}
