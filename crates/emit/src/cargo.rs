//! What Cargo is told about the crate: which cfgs to set, and where the report is.

use kernelsmith_backend::Product;
use kernelsmith_config::Config;
use kernelsmith_context::{Context, variables};
use kernelsmith_model::{Backend, SortedSet};

use crate::console::Console;
use crate::outputs::Outputs;

/// Cargo remembers this for a script that need not run, which tells today's reports from old ones.
pub fn name_report(console: Console, outputs: &Outputs) {
    let build = outputs.name().to_uppercase().replace('-', "_");
    let file = outputs.report_file();
    console.directive("rustc-env", format!("KERNELSMITH_REPORT_{build}={}", file.display()));
}

/// Declares every cfg that could be set, so that rustc does not warn of one that is not.
pub fn declare_cfgs(console: Console, config: &Config) {
    let mut backends = Vec::new();
    for backend in Backend::ALL {
        backends.push(format!("\"{backend}\""));
    }
    let backends = backends.join(", ");
    console.directive("rustc-check-cfg", format!("cfg(kernelsmith, values({backends}))"));
    for source in &config.sources {
        if let Some(cfg) = &source.cfg {
            console.directive("rustc-check-cfg", format!("cfg({cfg})"));
        }
    }
}

/// Gives dependent crates `DEP_<LINKS>_INCLUDE`, and for scripts that read `DEP_<LINKS>_ROOT` that too.
pub fn pass_on_headers(console: Console, config: &Config, context: &Context) {
    let Some(first) = config.public_include.first() else { return };
    if console == Console::Cargo && context.env.get(&variables::MANIFEST_LINKS).is_none() {
        context.notice(
            "`public_include` reaches no other crate: Cargo.toml needs `links = \"NAME\"` under [package]",
        );
    }
    if let Ok(list) = std::env::join_paths(&config.public_include) {
        console.directive("include", list.display());
        console.directive("root", first.display());
    }
}

pub fn set_cfgs(console: Console, products: &[Product]) {
    let mut cfgs = SortedSet::new();
    for Product { unit, .. } in products {
        cfgs.insert(format!("kernelsmith=\"{}\"", unit.backend));
        for cfg in &unit.cfgs {
            cfgs.insert(cfg.clone());
        }
    }
    for cfg in &cfgs {
        console.directive("rustc-cfg", cfg);
    }
}
