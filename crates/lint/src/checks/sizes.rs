//! Compares the bytes that each module embeds, and their sum, with the limits of `binary-size`.

use kernelsmith_model::{Finding, Level, Module, Rule, Waiver};

use crate::LintInput;
use crate::baseline::{Record, Records};
use crate::ledger::{Disposition, Ledger};
use crate::rules::binary_size;
use crate::setting::Setting;
use crate::subject::{self, Subject};

const RULE: Rule = Rule::BinarySize;

pub(crate) fn check(input: LintInput<'_>, ledger: &mut Ledger<'_>) {
    if !Setting::is_on_anywhere(RULE, input.policy) {
        return;
    }
    let modules: Vec<_> = input.modules.iter().filter(|module| !module.stub).collect();
    let recorded: Vec<_> = modules.iter().map(|it| check_module(input, it, ledger)).collect();

    let setting = Setting::of(RULE, input.policy, &[]);
    let size: u64 = modules.iter().map(|module| module.embedded_bytes()).sum();
    let limit = setting.lint.total.filter(|_| setting.level > Level::Allow);
    if let Some(limit) = limit.filter(|&limit| size > limit.into()) {
        let before = recorded.iter().flatten().copied().reduce(u64::saturating_add);
        let finding =
            subject::finding(RULE, &setting, binary_size::of_build(&modules, size, limit));
        let (finding, is_accepted) = compared(finding, size, limit, before);
        let waived = is_accepted.then_some(Disposition::Waived(Waiver::Baseline));
        ledger.add(finding, waived.unwrap_or(Disposition::Counts));
    }
}

/// Returns the module's size in the baseline.
fn check_module(input: LintInput<'_>, module: &Module, ledger: &mut Ledger<'_>) -> Option<u64> {
    let reading = module.readings().next()?;
    let records = Records::of(input, reading);
    let subject = Subject::image(input.policy, reading, &records);
    let size = module.embedded_bytes();
    let before = records.own.as_ref().and_then(Record::embedded_bytes);
    let excess = |setting: &Setting<'_>| {
        // A `total` alone sets no limit on modules.
        let limit = setting.lint.limit.or(setting.lint.total.is_none().then_some(setting.limit));
        let limit = limit.filter(|&limit| setting.level > Level::Allow && size > limit.into())?;
        let finding = subject.finding(RULE, setting, binary_size::of_module(module, limit));
        Some((compared(Finding { target: None, ..finding }, size, limit, before), limit))
    };
    let setting = subject.setting(RULE);
    match excess(&setting) {
        Some(((finding, true), _)) => ledger.add(finding, Disposition::Waived(Waiver::Baseline)),
        Some(((finding, false), limit)) if before > Some(limit.into()) => {
            ledger.add(finding, subject.as_grown());
        }
        Some(((finding, false), limit)) => {
            let mut others = records.elsewhere.iter();
            let accepting = others.find(|record| record.embedded_bytes() > Some(limit.into()));
            ledger.add(finding, subject.as_unrecorded(accepting));
        }
        None => {
            if let Some(((finding, _), _)) = excess(&subject.general_setting(RULE)) {
                let reason = setting.reason.map(str::to_owned);
                ledger.add(Finding { reason, ..finding }, Disposition::Waived(Waiver::Override));
            }
        }
    }
    before
}

/// The finding with its numbers, and whether the baseline accepts it.
fn compared(mut finding: Finding, size: u64, limit: u32, before: Option<u64>) -> (Finding, bool) {
    if let Some(before) = before.filter(|before| size > *before) {
        finding.message = format!("{} (baseline {before} → {size})", finding.message);
    }
    let clamped = |bytes: u64| u32::try_from(bytes).unwrap_or(u32::MAX);
    let value = Some(clamped(size));
    let limit = Some(limit);
    (Finding { value, limit, before: before.map(clamped), ..finding }, before >= Some(size))
}
