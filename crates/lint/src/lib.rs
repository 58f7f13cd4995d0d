//! Turns figures and a policy into findings. Nothing here is specific to a backend.

mod baseline;
mod checks;
mod ledger;
mod notices;
mod occupancy;
mod rules;
mod scrutiny;
mod setting;
mod subject;
#[cfg(test)]
mod tests;

pub use baseline::Baseline;
pub use baseline::{Accepted, match_kernels};
pub use occupancy::estimate_occupancy;
pub use scrutiny::{scrutiny, unmeasured_rule};

use kernelsmith_backend::Product;
use kernelsmith_config::Policy;
use kernelsmith_config::plan::LeftOut;
use kernelsmith_model::{Compiler, Finding, Level, Module, Reading, Rule, Waived};

use self::baseline::Records;
use self::ledger::{Disposition, Ledger};
use self::rules::unused_override;
use self::setting::Setting;
use self::subject::Subject;

/// The modules to lint, with the policy and the baseline to lint them against.
#[derive(Clone, Copy)]
pub struct LintInput<'a> {
    pub modules: &'a [Module],
    /// The compiled modules, which know the headers that they include.
    pub products: &'a [Product],
    pub left_out: &'a [LeftOut],
    pub compilers: &'a [Compiler],
    pub policy: &'a Policy,
    pub baseline: Option<&'a Baseline>,
}

#[derive(Debug, Default)]
pub struct Verdict {
    /// Worst first.
    pub findings: Vec<Finding>,
    pub waived: Vec<Waived>,
    pub notices: Vec<String>,
}

impl<'a> LintInput<'a> {
    /// Every set of figures that has real code behind it.
    fn readings(self) -> impl Iterator<Item = Reading<'a>> {
        self.modules.iter().filter(|module| !module.stub).flat_map(Module::readings)
    }
}

pub fn judge(input: LintInput<'_>) -> Verdict {
    let mut ledger = Ledger::new(input);
    let policy = input.policy;
    for reading in input.readings() {
        let records = Records::of(input, reading);
        let image = Subject::image(policy, reading, &records);
        checks::whole_image::check(&image, &mut ledger);
        for kernel in reading.kernels() {
            let subject = image.kernel(kernel);
            let reported = checks::limits::check(&subject, kernel, &mut ledger);
            checks::changes::check(&subject, kernel, &reported, &mut ledger);
        }
    }
    checks::sizes::check(input, &mut ledger);
    checks::idle::check(input, &mut ledger);
    let own = policy.overrides.iter().map(|entry| (entry, true));
    for (entry, applies) in own.chain(policy.other_overrides.iter().map(|entry| (entry, false))) {
        let setting = Setting::of(Rule::UnusedOverride, policy, &[entry]);
        if setting.level == Level::Allow || policy.is_dependency {
            continue;
        }
        let unused = if applies { unused_override::check(input, entry) } else { Vec::new() };
        for breach in unused.into_iter().chain(unused_override::check_builds(input, entry)) {
            ledger
                .add(subject::finding(Rule::UnusedOverride, &setting, breach), Disposition::Counts);
        }
    }
    ledger.close()
}
