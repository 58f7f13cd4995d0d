//! The measuring stage, with each of its tools.

#[cfg(feature = "cli")]
mod corpus;
#[cfg(feature = "cli")]
mod newest;
#[cfg(feature = "spirv")]
mod ocloc;
mod ptxas;
#[cfg(feature = "cli")]
mod radv;

use kernelsmith::{Kernel, Report};

/// A device's figures for the kernel of this module.
#[cfg(feature = "spirv")]
fn measured<'a>(report: &'a Report, module: &str, kernel: &str) -> &'a Kernel {
    let on_devices =
        report.readings().filter(|(it, _)| it.device().is_some() && it.module.name == module);
    on_devices.map(|(_, it)| it).find(|it| it.name.contains(kernel)).unwrap()
}
