//! What Cargo is told about the crate: which cfgs to set, and where the report is.

use kernelsmith_backend::Product;
use kernelsmith_config::Config;
use kernelsmith_model::{Backend, SortedSet};

use crate::{Console, Outputs};

/// Cargo remembers this for a script that need not run, which tells today's reports from old ones.
pub fn name_report(console: Console, outputs: &Outputs) {
    let build = outputs.name().to_uppercase().replace('-', "_");
    let file = outputs.report_file();
    console.directive("rustc-env", format!("KERNELSMITH_REPORT_{build}={}", file.display()));
}

/// Declares every cfg that could be set, so that rustc does not warn of one that is not.
pub fn declare_cfgs(console: Console, config: &Config) {
    let backends: Vec<_> = Backend::ALL.iter().map(|backend| format!("\"{backend}\"")).collect();
    console
        .directive("rustc-check-cfg", format!("cfg(kernelsmith, values({}))", backends.join(", ")));
    for cfg in config.sources.iter().filter_map(|entry| entry.cfg.as_ref()) {
        console.directive("rustc-check-cfg", format!("cfg({cfg})"));
    }
}

pub fn set_cfgs(console: Console, products: &[Product]) {
    let built = products.iter().flat_map(|Product { unit, .. }| {
        unit.cfgs.iter().cloned().chain([format!("kernelsmith=\"{}\"", unit.backend)])
    });
    for cfg in built.collect::<SortedSet<_>>() {
        console.directive("rustc-cfg", cfg);
    }
}
