//! Records a build in the baseline.

use kernelsmith_model::{Reading, Rule, SortedMap, sorted};

use crate::baseline::{Baseline, Records, Section};
use crate::checks::known;
use crate::input::LintInput;
use crate::judge::judge;
use crate::setting::Setting;
use crate::subject::Subject;

impl Baseline {
    /// Records the modules of `input` for their targets and tools. All other records are kept.
    pub fn bless(&mut self, input: LintInput<'_>) {
        for module in input.modules {
            for reading in module.readings() {
                self.set_section(reading, input.compilers, section_of(reading, input));
            }
        }
        for module in input.modules {
            self.bless_interface(module);
        }
        let verdict = judge(LintInput { baseline: Some(self), ..input });
        self.bless_settings(&verdict.waived);
    }
}

fn section_of(reading: Reading<'_>, input: LintInput<'_>) -> Section {
    let records = Records::default();
    let image = Subject::image(input, reading, &records);
    let mut known = Vec::new();
    for &rule in Rule::ALL {
        for (_, breach) in &known::breaches(rule, &image) {
            known.push(known::key(rule, breach));
        }
    }
    sorted::sort(&mut known);

    let mut kernels = Vec::new();
    for kernel in reading.kernels() {
        kernels.push((kernel.name.clone(), kernel.tracked_figures()));
    }
    let has_size = Setting::is_on_anywhere(Rule::BinarySize, input.policy);
    let bytes = has_size.then(|| reading.module.embedded_bytes());
    Section { kernels: SortedMap::from_iter(kernels), known, bytes }
}
