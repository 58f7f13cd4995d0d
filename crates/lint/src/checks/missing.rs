//! Reports that a rule cannot be checked.

use kernelsmith_model::{Figure, Finding, Format, Kernel, Level, Reading, Rule};

use crate::breach::Breach;
use crate::ledger::{Disposition, Ledger};
use crate::other_ptx::reads_ptx;
use crate::setting::Setting;
use crate::subject::Subject;

/// For a rule that needs a figure which `kernel` does not have. One that could not be read is a
/// finding, and one that the image never has leaves the rule [`unchecked`].
pub(super) fn report(
    rule: Rule,
    figure: Figure,
    kernel: &Kernel,
    subject: &Subject<'_>,
    setting: &Setting<'_>,
    ledger: &mut Ledger<'_>,
) {
    let reading = subject.reading;
    let Some(unread) = reading.unread().iter().find(|unread| unread.figure == figure) else {
        if setting.level == Level::Deny && !is_left_to_another_tool(reading, kernel, figure) {
            unchecked(rule, why_no_figure(rule, reading), subject, setting, ledger);
        }
        return;
    };
    // Nobody is asked to install a tool for a rule that they have not asked for.
    if setting.level > Level::Allow && !(unread.lacks_tool && setting.is_default()) {
        let help = "KERNELSMITH_VERBOSE=1 shows what a compiler printed; an override can allow the rule here";
        add_finding(rule, &unread.reason, help, subject, setting, ledger);
    }
}

/// A denied rule that cannot be checked is a warning, and under `KERNELSMITH_LINTS=deny` a finding.
pub(super) fn unchecked(
    rule: Rule,
    why: &'static str,
    subject: &Subject<'_>,
    setting: &Setting<'_>,
    ledger: &mut Ledger<'_>,
) {
    if setting.level != Level::Deny {
        return;
    }
    if subject.policy.is_strict {
        let help = "under KERNELSMITH_LINTS=deny what is not checked fails; an override can allow the rule here";
        add_finding(rule, why, help, subject, setting, ledger);
    } else {
        ledger.notices.cannot_check(rule, why, subject.reading);
    }
}

pub(super) fn why_no_figure(rule: Rule, reading: Reading<'_>) -> &'static str {
    let needs_device = matches!(rule, Rule::RegisterSpill | Rule::StackFrame | Rule::Registers);
    if needs_device && reading.image.format == Format::Spirv {
        "nothing there gives the figure; `measure` compiles SPIR-V for a device that does"
    } else if needs_device && reading.image.format == Format::Ptx {
        "nothing there gives the figure; `measure` assembles PTX for a GPU"
    } else if reading.module.prebuilt && reading.image.format == Format::Cubin && reads_ptx(rule) {
        "nothing there gives the figure, which comes from the PTX beside a cubin"
    } else {
        "nothing there gives the figure"
    }
}

fn add_finding(
    rule: Rule,
    why: &str,
    help: &str,
    subject: &Subject<'_>,
    setting: &Setting<'_>,
    ledger: &mut Ledger<'_>,
) {
    let reading = subject.reading;
    let message = format!("{} cannot be checked for {reading}: {why}", reading.module.source);
    let breach = Breach { message, help: Some(help.to_owned()), location: None };
    let finding = Finding { kernel: None, ..subject.finding(rule, setting, breach) };
    ledger.add_once(finding, Disposition::Counts);
}

/// A device's tool gives only some figures, and may give those that the compiler cannot. If it
/// should have and failed, that is a finding of its own.
fn is_left_to_another_tool(reading: Reading<'_>, kernel: &Kernel, figure: Figure) -> bool {
    if reading.measurement.is_some() {
        return true;
    }
    let has_figure = |other: &Kernel| other.name == kernel.name && other.figure(figure).is_some();
    reading.image.measurements.iter().any(|measurement| {
        measurement.kernels.iter().any(has_figure)
            || measurement.unread.iter().any(|unread| unread.figure == figure)
    })
}
