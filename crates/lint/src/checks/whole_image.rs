//! Applies the rules that are about a whole image, and notes the rules that cannot be checked.

use kernelsmith_model::{Backend, Format, Reading, Rule, Target};

use super::{known, missing};
use crate::ledger::Ledger;
use crate::rules::{self, Check};
use crate::subject::Subject;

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
        _ => {
            let check = &rules::definition(rule).check;
            image.kernels_unknown && matches!(check, Check::Figures { .. } | Check::Kernels(_))
        }
    }
}

fn report_no_record(subject: &Subject<'_>, ledger: &mut Ledger<'_>) {
    let reading = subject.reading;
    let others = &subject.records.elsewhere;
    // An override may deny the rule for some kernels only.
    let of_kernels =
        reading.kernels().iter().map(|it| subject.kernel(it).setting(Rule::Regression));
    let setting = of_kernels.fold(subject.setting(Rule::Regression), |strictest, other| {
        if other.level > strictest.level { other } else { strictest }
    });
    let why = "a module has no baseline there; build with KERNELSMITH_BLESS=1";
    missing::unchecked(Rule::Regression, why, subject, &setting, ledger);
    if !others.is_empty() {
        ledger.notices.unrecorded(reading);
    }
}
