//! Applies the rules whose findings have no number, and which the baseline knows by their messages.

use kernelsmith_model::{Finding, Level, Reading, Rule, Waiver};

use super::missing;
use crate::baseline::Record;
use crate::breach::Breach;
use crate::definition::Check;
use crate::ledger::{Disposition, Ledger};
use crate::rules;
use crate::setting::Setting;
use crate::subject::Subject;

/// A finding's key in the baseline. It has no line number, which any edit above it would change.
pub(crate) fn key(rule: Rule, breach: &Breach) -> String {
    let message = &breach.message;
    match &breach.location {
        Some(location) => {
            let file = location.file.rsplit('/').next().unwrap_or_default();
            format!("{rule}: {file}: {message}")
        }
        None => format!("{rule}: {message}"),
    }
}

/// What `rule` finds in an image, with the image or the kernel that each finding is about.
pub(crate) fn breaches<'a>(rule: Rule, image: &Subject<'a>) -> Vec<(Subject<'a>, Breach)> {
    let (of_image, of_kernels) = match &rules::definition(rule).check {
        Check::Image(find) => (Some(*find), None),
        Check::Kernels(check) if Setting::is_on_anywhere(rule, image.policy) => {
            (check.of_image, Some(check))
        }
        _ => return Vec::new(),
    };
    let reading = image.reading;
    let mut found = Vec::new();
    // A device's figures for an image are a second reading of the same image.
    if let Some(find) = of_image
        && reading.measurement.is_none()
    {
        let setting = unless_allowed(rule, image, image.setting(rule));
        for breach in find(reading.module, reading.image, &setting.lint) {
            found.push((image.clone(), breach));
        }
    }
    if let Some(check) = of_kernels {
        for kernel in (check.kernels)(reading) {
            let subject = image.kernel(kernel);
            let setting = unless_allowed(rule, &subject, subject.setting(rule));
            if setting.level == Level::Allow {
                continue;
            }
            for breach in (check.of_kernel)(reading, kernel, &setting.lint, image.layouts) {
                found.push((subject.clone(), breach));
            }
        }
    }
    found
}

/// A finding that an override allows is still listed, with the setting that it would have had.
fn unless_allowed<'a>(rule: Rule, subject: &Subject<'a>, own: Setting<'a>) -> Setting<'a> {
    if own.level == Level::Allow { subject.general_setting(rule) } else { own }
}

pub(super) fn check(rule: Rule, image: &Subject<'_>, ledger: &mut Ledger<'_>) {
    report_missing_figures(rule, image, ledger);
    let found = breaches(rule, image);
    if found.is_empty() {
        return;
    }
    let mut own = KnownFindings::of(image.records.own.as_slice(), image.reading);
    let mut elsewhere = KnownFindings::of(&image.records.elsewhere, image.reading);
    for (subject, breach) in found {
        let setting = subject.setting_at(rule, breach.location.as_ref());
        let reason = setting.reason;
        let is_allowed = setting.level == Level::Allow;
        let setting = unless_allowed(rule, &subject, setting);
        if setting.level == Level::Allow {
            continue;
        }
        let key = key(rule, &breach);
        let disposition = if is_allowed {
            Disposition::Waived(Waiver::Override)
        } else if own.take(&key).is_some() {
            Disposition::Waived(Waiver::Baseline)
        } else {
            subject.as_unrecorded(elsewhere.take(&key))
        };
        let finding = subject.finding(rule, &setting, breach);
        ledger.add_once(Finding { reason: reason.map(str::to_owned), ..finding }, disposition);
    }
}

fn report_missing_figures(rule: Rule, image: &Subject<'_>, ledger: &mut Ledger<'_>) {
    let Check::Kernels(check) = &rules::definition(rule).check else { return };
    if !Setting::is_on_anywhere(rule, image.policy) {
        return;
    }
    for kernel in image.reading.kernels() {
        let subject = image.kernel(kernel);
        let setting = subject.setting(rule);
        if let Some(figure) = (check.needs)(&setting.lint)
            && kernel.figure(figure).is_none()
        {
            missing::report(rule, figure, kernel, &subject, &setting, ledger);
        }
    }
}

/// The known findings of some records. Each line of a record accepts one occurrence.
struct KnownFindings<'a>(Vec<(&'a Record<'a>, Vec<String>)>);

impl<'a> KnownFindings<'a> {
    fn of(records: &'a [Record<'a>], reading: Reading<'_>) -> Self {
        let mut known = Vec::new();
        for record in records {
            known.push((record, record.known_findings(reading)));
        }
        Self(known)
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
