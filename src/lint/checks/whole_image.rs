//! Applies the rules that are about a whole image, and notes the rules that cannot be checked.

use crate::lint::baseline::{Record, known_as};
use crate::lint::ledger::{Disposition, Ledger};
use crate::lint::rules::{self, Check, ImageCheck, regression};
use crate::lint::setting::Setting;
use crate::lint::subject::Subject;
use crate::model::{Finding, Format, Image, Level, Reading, Rule, Target, Waiver};

pub(in crate::lint) fn check(subject: &Subject<'_>, ledger: &mut Ledger<'_>) {
    let reading = subject.reading;
    match &subject.records.own {
        Some(record) => ledger.notices.compare_with(record, reading),
        None => report_no_record(subject, ledger),
    }
    if reading.measurement.is_some() {
        return;
    }
    for &rule in Rule::ALL {
        match rules::definition(rule).check {
            Check::Image(find) => {
                if is_hidden_from(rule, reading.image) {
                    ledger.notices.cannot_check(rule, reading, &subject.setting(rule));
                }
                apply(rule, find, subject, ledger);
            }
            Check::Figures { .. } if reading.image.kernels_unknown => {
                ledger.notices.cannot_check(rule, reading, &subject.setting(rule));
            }
            _ => {}
        }
    }
}

/// Whether `image` has code that `rule` is about and cannot see.
fn is_hidden_from(rule: Rule, image: &Image) -> bool {
    let has_unread_entries = image.format == Format::Fatbin && !image.repackaged;
    match rule {
        Rule::UndefinedSymbol => image.kernels_unknown || has_unread_entries,
        Rule::CompilerWarning => image.kernels_unknown && image.target == Target::Source,
        _ => false,
    }
}

fn report_no_record(subject: &Subject<'_>, ledger: &mut Ledger<'_>) {
    let (reading, others) = (subject.reading, &subject.records.elsewhere);
    // An override may deny the rule for some kernels only.
    let of_kernels =
        reading.kernels().iter().map(|it| subject.kernel(it).setting(Rule::Regression));
    let setting = of_kernels.fold(subject.setting(Rule::Regression), |strictest, other| {
        if other.level > strictest.level { other } else { strictest }
    });
    if setting.level == Level::Deny && subject.policy.is_strict && !others.is_empty() {
        let breach = regression::explain_no_record(reading);
        ledger.add(subject.finding(Rule::Regression, &setting, breach), Disposition::Counts);
    } else {
        ledger.notices.cannot_check(Rule::Regression, reading, &setting);
    }
    if !others.is_empty() {
        ledger.notices.unrecorded(reading);
    }
}

fn apply<'a>(rule: Rule, find: ImageCheck, subject: &Subject<'a>, ledger: &mut Ledger<'_>) {
    // A finding that an override allows is still listed, with the setting that it would have had.
    let unless_allowed = |own: Setting<'a>| {
        if own.level == Level::Allow { subject.general_setting(rule) } else { own }
    };
    let reading @ Reading { module, image, .. } = subject.reading;
    let mut own = KnownFindings::of(&subject.records.own, reading);
    let mut elsewhere = KnownFindings::of(&subject.records.elsewhere, reading);
    for breach in find(module, image, &unless_allowed(subject.setting(rule)).lint) {
        let setting = subject.setting_at(rule, breach.location.as_ref());
        let (reason, is_allowed) = (setting.reason, setting.level == Level::Allow);
        let setting = unless_allowed(setting);
        if setting.level == Level::Allow {
            continue;
        }
        let key = known_as(rule, &breach);
        let disposition = if is_allowed {
            Disposition::Waived(Waiver::Override)
        } else if own.take(&key).is_some() {
            Disposition::Waived(Waiver::Baseline)
        } else if subject.records.own.is_some() {
            subject.as_difference()
        } else {
            subject.as_unrecorded(elsewhere.take(&key))
        };
        let finding = subject.finding(rule, &setting, breach);
        ledger.add_once(Finding { reason: reason.map(str::to_owned), ..finding }, disposition);
    }
}

/// The known findings of some records. Each line of a record accepts one occurrence.
struct KnownFindings<'a>(Vec<(&'a Record<'a>, Vec<String>)>);

impl<'a> KnownFindings<'a> {
    fn of(records: impl IntoIterator<Item = &'a Record<'a>>, reading: Reading<'_>) -> Self {
        Self(records.into_iter().map(|it| (it, it.known_findings(reading))).collect())
    }

    /// Uses up one line of `key` in each record, and gives a record that had one.
    fn take(&mut self, key: &str) -> Option<&'a Record<'a>> {
        let mut accepting = None;
        for (record, known) in &mut self.0 {
            if let Some(at) = known.iter().position(|line| line == key) {
                known.swap_remove(at);
                accepting.get_or_insert(*record);
            }
        }
        accepting
    }
}
