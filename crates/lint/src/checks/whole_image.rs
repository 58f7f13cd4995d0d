//! Applies the rules that are about a whole image, and notes the rules that cannot be checked.

use kernelsmith_model::{Backend, Format, Level, Reading, Rule, Target};

use super::{known, missing};
use crate::definition::Check;
use crate::ledger::Ledger;
use crate::subject::Subject;
use crate::{other_ptx, rules};

pub(crate) fn check(subject: &Subject<'_>, ledger: &mut Ledger<'_>) {
    let reading = subject.reading;
    match &subject.records.own {
        Some(record) => ledger.notices.compare_with(record, reading),
        None => report_no_record(subject, ledger),
    }
    for &rule in Rule::ALL {
        if reading.measurement.is_none() && is_hidden_from(rule, reading) {
            let why = match rule {
                Rule::UndefinedSymbol => "the code there is not compiled, or cannot be read",
                Rule::CompilerWarning => "only the driver compiles the code there",
                _ => missing::why_no_figure(rule, reading),
            };
            missing::unchecked(rule, why, subject, &subject.setting(rule), ledger);
        }
        if let Some(target) = other_ptx::read_by(rule, reading)
            && subject.setting(rule).level == Level::Deny
        {
            ledger.notices.reads_other_ptx(rule, reading, target);
        }
        known::check(rule, subject, ledger);
    }
}

/// Whether the image has code that `rule` is about and cannot see.
fn is_hidden_from(rule: Rule, Reading { module, image, .. }: Reading<'_>) -> bool {
    let has_unread_entries = image.format == Format::Fatbin && !image.repackaged;
    match rule {
        Rule::UndefinedSymbol => image.kernels_unknown || has_unread_entries,
        Rule::CompilerWarning => image.kernels_unknown && image.target == Target::Source,
        Rule::DeviceLimits if module.backend == Backend::Wgsl => {
            image.kernels.iter().any(|kernel| kernel.shader.is_none())
        }
        _ if !image.kernels_unknown => false,
        _ => match &rules::definition(rule).check {
            Check::Figures { .. } | Check::Kernels(_) => true,
            Check::Lines(check) => check.backends.contains(&module.backend),
            Check::Image(_) | Check::Special => false,
        },
    }
}

fn report_no_record(subject: &Subject<'_>, ledger: &mut Ledger<'_>) {
    let reading = subject.reading;
    // An override may deny the rule for some kernels only.
    let mut strictest = subject.setting(Rule::Regression);
    for kernel in reading.kernels() {
        let setting = subject.kernel(kernel).setting(Rule::Regression);
        if setting.level > strictest.level {
            strictest = setting;
        }
    }
    let why = "a module has no baseline there; build with KERNELSMITH_BLESS=1";
    missing::unchecked(Rule::Regression, why, subject, &strictest, ledger);
    if !subject.records.elsewhere.is_empty() {
        ledger.notices.unrecorded(reading);
    }
}
