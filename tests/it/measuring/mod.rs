//! The measuring stage, with each of its tools.

mod corpus;
mod newest;
mod ocloc;
mod ptxas;
mod radv;

use kernelsmith::Report;
use kernelsmith::report::Kernel;

/// A device's figures for the kernel of this module.
fn measured<'a>(report: &'a Report, module: &str, kernel: &str) -> &'a Kernel {
    let on_devices =
        report.readings().filter(|(it, _)| it.device().is_some() && it.module.name == module);
    on_devices.map(|(_, it)| it).find(|it| it.name.contains(kernel)).unwrap()
}
