//! What the linter is given.

use kernelsmith_backend::Product;
use kernelsmith_config::Policy;
use kernelsmith_config::plan::LeftOut;
use kernelsmith_model::sets::Layouts;
use kernelsmith_model::{Compiler, Module, Reading};

use crate::baseline::{Baseline, Records};

/// The modules to lint, with the policy and the baseline to lint them against.
#[derive(Clone, Copy)]
pub struct LintInput<'a> {
    pub modules: &'a [Module],
    /// The compiled modules, which know the headers that they include.
    pub products: &'a [Product],
    pub left_out: &'a [LeftOut],
    pub compilers: &'a [Compiler],
    pub layouts: &'a Layouts,
    pub policy: &'a Policy,
    pub baseline: Option<&'a Baseline>,
}

impl<'a> LintInput<'a> {
    /// Every set of figures that has real code behind it.
    pub(crate) fn readings(self) -> Vec<Reading<'a>> {
        let mut readings = Vec::new();
        for module in self.modules {
            if module.stub {
                continue;
            }
            for reading in module.readings() {
                readings.push(reading);
            }
        }
        readings
    }

    /// What the baseline has to compare `reading` with.
    pub(crate) fn records(self, reading: Reading<'a>) -> Records<'a> {
        match self.baseline {
            Some(baseline) => Records::of(baseline, reading, self.compilers),
            None => Records::default(),
        }
    }
}
