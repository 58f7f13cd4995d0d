//! The environment variables that the Vulkan backend reads.

use std::path::PathBuf;

use kernelsmith_backend::Probe;

kernelsmith_context::declare_variables! {
    SLANGC: Setting = "SLANGC",
    VULKAN_SDK: Setting = "VULKAN_SDK",
}

/// The folder of the Vulkan SDK's programs.
pub(super) fn sdk_programs(probe: &Probe<'_>) -> Option<PathBuf> {
    Some(probe.context.env.path(&VULKAN_SDK)?.join("bin"))
}
