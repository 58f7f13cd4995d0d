//! Applies the rules that are about a whole image, and notes the rules that cannot be checked.

use crate::lint::baseline::known_as;
use crate::lint::ledger::{Disposition, Ledger};
use crate::lint::rules::{self, Check, ImageCheck};
use crate::lint::subject::Subject;
use crate::model::{Finding, Level, Reading, Rule, Waiver};

pub(in crate::lint) fn check(subject: &Subject<'_>, ledger: &mut Ledger<'_>) {
    let reading = subject.reading;
    match &subject.recorded {
        Some(recorded) => ledger.notices.compare_tools(recorded),
        None => ledger.notices.cannot_check(
            Rule::Regression,
            reading,
            &subject.setting(Rule::Regression),
        ),
    }
    if reading.measurement.is_some() {
        return;
    }
    for &rule in Rule::ALL {
        match rules::definition(rule).check {
            Check::Image(find) => apply(rule, find, subject, ledger),
            Check::Figures { .. } if reading.image.kernels_unknown => {
                ledger.notices.cannot_check(rule, reading, &subject.setting(rule));
            }
            _ => {}
        }
    }
}

fn apply(rule: Rule, find: ImageCheck, subject: &Subject<'_>, ledger: &mut Ledger<'_>) {
    let own = subject.setting(rule);
    let (reason, is_allowed) = (own.reason, own.level == Level::Allow);
    let setting = if is_allowed { subject.general_setting(rule) } else { own };
    if setting.level == Level::Allow {
        return;
    }
    // Each line of the baseline waives one occurrence.
    let mut known: Vec<_> = subject.recorded.iter().flat_map(|it| &it.accepted.known).collect();
    let Reading { module, image, .. } = subject.reading;
    for breach in find(module, image, &setting.lint) {
        let key = known_as(rule, &breach);
        let was_known = known.iter().position(|it| **it == key).map(|at| known.swap_remove(at));
        let disposition = match was_known {
            _ if is_allowed => Disposition::Waived(Waiver::Override),
            Some(_) => Disposition::Waived(Waiver::Baseline),
            None => Disposition::of_difference(subject.has_other_tool()),
        };
        let finding = subject.finding(rule, &setting, breach);
        ledger.add_once(Finding { reason: reason.map(str::to_owned), ..finding }, disposition);
    }
}
