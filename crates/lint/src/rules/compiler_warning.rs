//! `compiler-warning`: the compiler's warnings, which Cargo would otherwise hide.

use kernelsmith_model::Level;

use super::{Breach, Check, Definition};

pub(super) const RULE: Definition = Definition {
    level: Level::Warn,
    limit: 0,
    check: Check::Image(|module, _, _| {
        let warnings = module.warnings.iter().cloned();
        warnings
            .map(|warning| Breach {
                message: warning.message,
                help: None,
                location: warning.location,
            })
            .collect()
    }),
};
