//! Compares a kernel's figures with the baseline, for the `regression` rule.

use super::limits::ReportedLevels;
use super::missing;
use crate::lint::ledger::{Disposition, Ledger};
use crate::lint::rules::regression::{self, Change};
use crate::lint::subject::Subject;
use crate::model::{Finding, Kernel, Level, Rule};

/// A figure that its own rule has `reported` at the same level or a higher one is not repeated.
pub(in crate::lint) fn check(
    subject: &Subject<'_>,
    kernel: &Kernel,
    reported: &ReportedLevels,
    ledger: &mut Ledger<'_>,
) {
    let Some(recorded) = subject.figures_before() else { return };
    let setting = subject.setting(Rule::Regression);
    let mut changes = Vec::new();
    for (&figure, &before) in recorded {
        match kernel.figure(figure) {
            Some(now) => changes.push(Change { figure, before, now }),
            None => missing::report(Rule::Regression, figure, subject, &setting, ledger),
        }
    }
    if let Some(change) = changes.iter().find(|it| it.is_better() && !subject.has_other_tool()) {
        ledger.notices.improved(kernel, subject.reading, change);
    }

    let level_so_far =
        |change: &Change| reported.get(&change.figure).copied().unwrap_or(Level::Allow);
    changes.retain(|it| it.is_worse_than(setting.limit) && level_so_far(it) < setting.level);
    let Some(first) = changes.first() else { return };
    let breach = regression::explain(kernel, subject.reading, &changes);
    let finding = Finding {
        value: Some(first.now),
        before: Some(first.before),
        ..subject.finding(Rule::Regression, &setting, breach)
    };
    ledger.add(finding, Disposition::of_difference(subject.has_other_tool()));
}
