//! Rules that are on, and check nothing because the policy gives them nothing to check against.

use kernelsmith_config::{Lint, Table};
use kernelsmith_model::{Level, Rule};

use crate::breach::Breach;
use crate::input::LintInput;
use crate::ledger::{Disposition, Ledger};
use crate::setting::Setting;
use crate::subject;

pub(crate) fn check(input: LintInput<'_>, ledger: &mut Ledger<'_>) {
    let policy = input.policy;
    let setting = Setting::of(Rule::SpirvRequirements, policy, &[]);
    let has_spirv =
        input.modules.iter().any(|module| module.images.iter().any(|image| image.spirv.is_some()));
    if setting.level == Level::Deny && has_spirv && setting.lint.keys_set() == ["level"] {
        let message = "`spirv-requirements` is denied, but checks nothing until it has a `version`, \
                       `capabilities` or `extensions`";
        report(Rule::SpirvRequirements, message, input, ledger);
    }

    let has_patterns = policy.settings_of(Rule::Instructions).any(Lint::sets_a_bound);
    if !has_patterns && Setting::is_on_anywhere(Rule::Instructions, policy) {
        let message = "`instructions` checks nothing until it has `require` or `forbid`";
        report(Rule::Instructions, message, input, ledger);
    }
}

fn report(rule: Rule, message: &str, input: LintInput<'_>, ledger: &mut Ledger<'_>) {
    let setting = Setting::strictest(rule, input.policy);
    if input.policy.is_strict && setting.level == Level::Deny {
        let breach = Breach { message: message.to_owned(), help: None, location: None };
        ledger.add(subject::finding(rule, &setting, breach), Disposition::Counts);
    } else {
        ledger.notices.idle.push(message.to_owned());
    }
}
