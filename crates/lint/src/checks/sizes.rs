//! Compares the bytes that each module embeds, and their sum, with the limits of `binary-size`.

use kernelsmith_model::{Finding, Level, Module, Rule, Waiver};

use crate::baseline::Record;
use crate::input::LintInput;
use crate::ledger::{Disposition, Ledger};
use crate::rules::binary_size;
use crate::setting::Setting;
use crate::subject::{self, Subject};

const RULE: Rule = Rule::BinarySize;

pub(crate) fn check(input: LintInput<'_>, ledger: &mut Ledger<'_>) {
    if !Setting::is_on_anywhere(RULE, input.policy) {
        return;
    }
    let mut modules = Vec::new();
    let mut total = Size { now: 0, before: None };
    for module in input.modules {
        if module.stub {
            continue;
        }
        modules.push(module);
        total.now += module.embedded_bytes();
        if let Some(before) = check_module(input, module, ledger) {
            total.before = Some(before.saturating_add(total.before.unwrap_or(0)));
        }
    }

    let setting = Setting::of(RULE, input.policy, &[]);
    if let Some(limit) = setting.lint.total
        && total.breaches(&setting, limit)
    {
        let breach = binary_size::of_build(&modules, total.now, limit);
        let finding = total.added_to(subject::finding(RULE, &setting, breach), limit);
        if total.is_accepted() {
            ledger.add(finding, Disposition::Waived(Waiver::Baseline));
        } else {
            ledger.add(finding, Disposition::Counts);
        }
    }
}

/// Returns the module's size in the baseline.
fn check_module(input: LintInput<'_>, module: &Module, ledger: &mut Ledger<'_>) -> Option<u64> {
    let reading = module.readings().next()?;
    let records = input.records(reading);
    let subject = Subject::image(input, reading, &records);
    let before = records.own.as_ref().and_then(Record::embedded_bytes);
    let size = Size { now: module.embedded_bytes(), before };
    let finding = |setting: &Setting<'_>, limit: u32| {
        let finding = subject.finding(RULE, setting, binary_size::of_module(module, limit));
        size.added_to(Finding { target: None, ..finding }, limit)
    };

    let setting = subject.setting(RULE);
    let general = subject.general_setting(RULE);
    if let Some(limit) = breached_limit(size, &setting) {
        let is_beyond = |bytes: Option<u64>| bytes > Some(limit.into());
        let disposition = if size.is_accepted() {
            Disposition::Waived(Waiver::Baseline)
        } else if is_beyond(before) {
            subject.as_grown()
        } else {
            let accepting =
                records.elsewhere.iter().find(|other| is_beyond(other.embedded_bytes()));
            subject.as_unrecorded(accepting)
        };
        ledger.add(finding(&setting, limit), disposition);
    } else if let Some(limit) = breached_limit(size, &general) {
        let waived =
            Finding { reason: setting.reason.map(str::to_owned), ..finding(&general, limit) };
        ledger.add(waived, Disposition::Waived(Waiver::Override));
    }
    before
}

/// The limit of `setting` on each module, if a module of `size` is beyond it.
fn breached_limit(size: Size, setting: &Setting<'_>) -> Option<u32> {
    // A `total` alone sets no limit on modules.
    if setting.lint.limit.is_none() && setting.lint.total.is_some() {
        return None;
    }
    size.breaches(setting, setting.limit).then_some(setting.limit)
}

/// The embedded bytes of a module, or of the whole build.
#[derive(Clone, Copy)]
struct Size {
    now: u64,
    /// In the baseline.
    before: Option<u64>,
}

impl Size {
    fn breaches(self, setting: &Setting<'_>, limit: u32) -> bool {
        setting.level > Level::Allow && self.now > limit.into()
    }

    fn is_accepted(self) -> bool {
        self.before >= Some(self.now)
    }

    /// `finding` with the numbers.
    fn added_to(self, mut finding: Finding, limit: u32) -> Finding {
        if let Some(before) = self.before
            && self.now > before
        {
            finding.message = format!("{} (baseline {before} → {})", finding.message, self.now);
        }
        let clamped = |bytes: u64| u32::try_from(bytes).unwrap_or(u32::MAX);
        finding.value = Some(clamped(self.now));
        finding.limit = Some(limit);
        finding.before = self.before.map(clamped);
        finding
    }
}
