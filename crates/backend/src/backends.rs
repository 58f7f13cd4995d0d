//! The backends that one build of kernelsmith has.

use kernelsmith_config::plan::{Language, Languages};
use kernelsmith_config::{Config, TargetList};
use kernelsmith_context::{Context, Variable};
use kernelsmith_model::{Backend, Result};

use crate::Driver;

/// The stages get the drivers as a value, so that rustc can compile them beside the backends.
#[derive(Clone, Copy)]
pub struct Backends {
    /// One for each backend whose Cargo feature is on.
    pub drivers: &'static [&'static Driver],
    /// Whether the `wesl` feature is on.
    pub has_wesl: bool,
}

impl Backends {
    /// The error names the Cargo feature that the backend needs.
    pub fn driver(self, backend: Backend) -> Result<&'static Driver> {
        match self.drivers.iter().find(|driver| driver.backend == backend) {
            Some(driver) => Ok(driver),
            None => Err(Language::of(backend).feature_off()),
        }
    }

    /// The backends, described for the plan.
    pub fn languages(self) -> Languages {
        let mut enabled = Vec::new();
        for driver in self.drivers {
            enabled.push(driver.backend);
        }
        Languages { enabled, has_wesl: self.has_wesl }
    }

    /// The targets that the environment or the settings name for `backend`. No compiler is asked.
    pub fn named_targets(
        self,
        backend: Backend,
        context: &Context,
        config: &Config,
    ) -> Option<TargetList> {
        let driver = self.driver(backend).ok()?;
        let has_own_variable = context.env.get(&Variable::targets(backend)).is_some();
        let of_other_tools = (driver.prediction.from_variables)(&context.env);
        if of_other_tools.is_some() && !has_own_variable {
            return of_other_tools;
        }
        config.backend(backend).targets.clone()
    }
}
