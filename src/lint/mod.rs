//! Turns figures and a policy into findings. Nothing here is specific to a backend.

mod baseline;
mod checks;
mod ledger;
mod notices;
mod occupancy;
mod rules;
mod setting;
mod subject;
#[cfg(test)]
mod tests;

pub use baseline::Accepted;
pub(crate) use baseline::Baseline;
pub(crate) use occupancy::estimate_occupancy;

use self::ledger::{Disposition, Ledger};
use self::rules::unused_override;
use self::setting::Setting;
use self::subject::Subject;
use crate::config::Policy;
use crate::model::{Compiler, Finding, Level, Module, Rule, Waived};
use crate::plan::LeftOut;

/// The modules to lint, with the policy and the baseline to lint them against.
#[derive(Clone, Copy)]
pub(crate) struct LintInput<'a> {
    pub(crate) modules: &'a [Module],
    pub(crate) left_out: &'a [LeftOut],
    pub(crate) compilers: &'a [Compiler],
    pub(crate) policy: &'a Policy,
    pub(crate) baseline: Option<&'a Baseline>,
}

#[derive(Debug, Default)]
pub(crate) struct Verdict {
    /// Worst first.
    pub(crate) findings: Vec<Finding>,
    pub(crate) waived: Vec<Waived>,
    pub(crate) notices: Vec<String>,
}

pub(crate) fn judge(input: LintInput<'_>) -> Verdict {
    let mut ledger = Ledger::new(input);
    for reading in input.modules.iter().flat_map(Module::readings) {
        let image = Subject::image(input, reading);
        checks::whole_image::check(&image, &mut ledger);
        for kernel in reading.kernels() {
            let subject = image.kernel(kernel);
            let reported = checks::limits::check(&subject, kernel, &mut ledger);
            checks::changes::check(&subject, kernel, &reported, &mut ledger);
        }
    }
    for entry in &input.policy.overrides {
        let setting = Setting::of(Rule::UnusedOverride, input.policy, &[entry]);
        if setting.level > Level::Allow
            && let Some(breach) = unused_override::check(input, entry)
        {
            ledger
                .add(subject::finding(Rule::UnusedOverride, &setting, breach), Disposition::Counts);
        }
    }
    ledger.close()
}
