//! Compares a kernel's figures with the baseline, for the `regression` rule.

use kernelsmith_model::{Figure, Kernel, Level, Rule};

use super::limits::ReportedLevels;
use super::missing;
use crate::baseline::RecordedKernel;
use crate::ledger::{Disposition, Ledger};
use crate::rules::Breach;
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
    for &figure in recorded.figures.keys().filter(|it| kernel.figure(**it).is_none()) {
        missing::report(Rule::Regression, figure, kernel, subject, &setting, ledger);
    }
    let mut changes = changes(recorded, kernel);
    if let Some(change) = changes.iter().find(|it| it.is_better() && !subject.has_other_tool()) {
        ledger.notices.improved(kernel, subject.reading, change);
    }

    let level_so_far =
        |change: &Change| reported.get(&change.figure).copied().unwrap_or(Level::Allow);
    changes.retain(|it| it.is_worse_than(setting.limit) && level_so_far(it) < setting.level);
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
    let worsened = gone.iter().map(|&old| {
        let mut changes = changes(old, kernel);
        changes.retain(|change| change.is_worse_than(setting.limit));
        (!changes.is_empty()).then_some((old.name, changes))
    });
    let worsened = worsened.collect::<Option<Vec<_>>>().unwrap_or_default();
    if let Some((old, changes)) = worsened.iter().min_by_key(|(_, all)| all.len()) {
        let breach = regression::explain_rename(kernel, old, subject.reading, changes);
        add(subject, setting, breach, changes, ledger);
    } else if setting.level == Level::Deny && subject.policy.is_strict {
        let breach = regression::explain_new_kernel(kernel, subject.reading);
        ledger.add(subject.finding(Rule::Regression, setting, breach), Disposition::Counts);
    }
}

fn changes(recorded: RecordedKernel<'_>, kernel: &Kernel) -> Vec<Change> {
    let all = recorded.figures.iter().filter_map(|(&figure, &before)| {
        Some(Change { figure, before, now: kernel.figure(figure)? })
    });
    // Another signature has another size of parameters, and its author knows that.
    all.filter(|it| it.figure != Figure::ParameterBytes || recorded.name == kernel.name).collect()
}

fn add(
    subject: &Subject<'_>,
    setting: &Setting<'_>,
    breach: Breach,
    changes: &[Change],
    ledger: &mut Ledger<'_>,
) {
    let mut finding = subject.finding(Rule::Regression, setting, breach);
    finding.value = changes.first().map(|change| change.now);
    finding.before = changes.first().map(|change| change.before);
    // Another compiler moves every figure a little. It does not excuse a cost that the kernel never
    // had, such as a first spill.
    let has_new_cost = changes.iter().any(|change| change.before == 0);
    ledger.add(finding, if has_new_cost { Disposition::Counts } else { subject.as_grown() });
}
