//! Compares a kernel's figures with the baseline, for the `regression` rule.

use kernelsmith_model::{Figure, Kernel, Level, Rule};

use super::limits::ReportedLevels;
use super::missing;
use crate::baseline::RecordedKernel;
use crate::breach::Breach;
use crate::ledger::{Disposition, Ledger};
use crate::rules;
use crate::rules::regression::{self, Change};
use crate::setting::Setting;
use crate::subject::Subject;

/// A figure that its own rule has `reported` at the same level or a higher one is not repeated.
pub(crate) fn check(
    subject: &Subject<'_>,
    kernel: &Kernel,
    reported: &ReportedLevels,
    ledger: &mut Ledger<'_>,
) {
    let Some(record) = &subject.records.own else { return };
    let setting = subject.setting(Rule::Regression);
    let Some(recorded) = record.kernel(kernel) else {
        return check_new(subject, kernel, &record.gone, &setting, ledger);
    };
    for &figure in recorded.figures.keys() {
        if kernel.figure(figure).is_none() && rules::counted_by(figure).is_none() {
            missing::report(Rule::Regression, figure, kernel, subject, &setting, ledger);
        }
    }
    let mut changes = changes(recorded, kernel);
    if !subject.has_other_tool()
        && let Some(change) = changes.iter().find(|change| change.is_better())
    {
        ledger.notices.improved(kernel, subject.reading, change);
    }

    let level_so_far =
        |change: &Change| reported.get(&change.figure).copied().unwrap_or(Level::Allow);
    changes.retain(|change| {
        change.is_worse_than(setting.limit) && level_so_far(change) < setting.level
    });
    if !changes.is_empty() {
        let breach = regression::explain(kernel, subject.reading, &changes);
        add(subject, &setting, breach, &changes, ledger);
    }
}

/// A new kernel may be one of the `gone` ones, renamed. If it is worse than each of those, it has
/// regressed whichever one it was.
fn check_new(
    subject: &Subject<'_>,
    kernel: &Kernel,
    gone: &[RecordedKernel<'_>],
    setting: &Setting<'_>,
    ledger: &mut Ledger<'_>,
) {
    if setting.level == Level::Allow {
        return;
    }
    ledger.notices.new_kernel(kernel, setting.level);
    if let Some((old, changes)) = closest_if_worse_than_all(kernel, gone, setting.limit) {
        let breach = regression::explain_rename(kernel, old, subject.reading, &changes);
        add(subject, setting, breach, &changes, ledger);
    } else if setting.level == Level::Deny && subject.policy.is_strict {
        let breach = regression::explain_new_kernel(kernel, subject.reading);
        ledger.add(subject.finding(Rule::Regression, setting, breach), Disposition::Counts);
    }
}

/// If `kernel` is worse than each of `gone` by more than `percent`: the name of the one against which
/// the fewest figures are worse, and those.
fn closest_if_worse_than_all<'a>(
    kernel: &Kernel,
    gone: &[RecordedKernel<'a>],
    percent: u32,
) -> Option<(&'a str, Vec<Change>)> {
    let mut closest: Option<(&str, Vec<Change>)> = None;
    for &old in gone {
        let mut worse = changes(old, kernel);
        worse.retain(|change| change.is_worse_than(percent));
        if worse.is_empty() {
            return None;
        }
        if closest.as_ref().is_none_or(|(_, fewest)| worse.len() < fewest.len()) {
            closest = Some((old.name, worse));
        }
    }
    closest
}

fn changes(recorded: RecordedKernel<'_>, kernel: &Kernel) -> Vec<Change> {
    let mut changes = Vec::new();
    for (&figure, &before) in recorded.figures {
        // Another signature has another size of parameters, and its author knows that.
        if figure == Figure::ParameterBytes && recorded.name != kernel.name {
            continue;
        }
        if let Some(now) = kernel.figure(figure) {
            changes.push(Change { figure, before, now });
        }
    }
    changes
}

fn add(
    subject: &Subject<'_>,
    setting: &Setting<'_>,
    breach: Breach,
    changes: &[Change],
    ledger: &mut Ledger<'_>,
) {
    let mut finding = subject.finding(Rule::Regression, setting, breach);
    if let Some(first) = changes.first() {
        finding.value = Some(first.now);
        finding.before = Some(first.before);
    }
    // Another compiler moves every figure a little. It does not excuse a cost that the kernel never
    // had, such as a first spill.
    let has_new_cost = changes.iter().any(|change| change.before == 0);
    ledger.add(finding, if has_new_cost { Disposition::Counts } else { subject.as_grown() });
}
