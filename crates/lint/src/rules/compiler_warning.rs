//! `compiler-warning`: the compiler's warnings, which Cargo would otherwise hide.

use kernelsmith_config::Lint;
use kernelsmith_model::{Image, Level, Module};

use crate::breach::Breach;
use crate::definition::{Check, Definition};

pub(super) const RULE: Definition =
    Definition { level: Level::Warn, limit: 0, check: Check::Image(check) };

fn check(module: &Module, _: &Image, _: &Lint) -> Vec<Breach> {
    let mut breaches = Vec::new();
    for warning in &module.warnings {
        let message = warning.message.clone();
        breaches.push(Breach { message, help: None, location: warning.location.clone() });
    }
    breaches
}
