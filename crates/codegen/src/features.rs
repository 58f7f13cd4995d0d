//! Refuses the settings that need a Cargo feature which is off.

use kernelsmith_config::Config;
use kernelsmith_config::plan::Plan;
use kernelsmith_model::{Error, Result};

use crate::reflection::is_shader;

/// Fails if the code for `plan` cannot be generated with the Cargo features that are on.
pub fn check_features(config: &Config, plan: &Plan) -> Result<()> {
    if cfg!(feature = "bindings") {
        return Ok(());
    }
    match setting_for_bindings(config, plan) {
        Some(setting) => Err(Error::feature_off(format_args!("`{setting}` needs"), "bindings")),
        None => Ok(()),
    }
}

/// A setting that asks for bindings. One that concerns only disabled sources does not count, so that
/// a crate's feature can turn on both the sources and kernelsmith's feature.
fn setting_for_bindings(config: &Config, plan: &Plan) -> Option<&'static str> {
    let mut has_shaders = false;
    for unit in &plan.units {
        if unit.options.has_bindings() {
            return Some("bindings = true");
        }
        has_shaders |= is_shader(unit.backend);
    }
    let bindings = &config.bindings;
    if has_shaders && bindings.wgpu {
        Some("wgpu = true")
    } else if has_shaders && bindings.bytemuck {
        Some("bytemuck = true")
    } else if !plan.left_out.is_empty() {
        // These tables do not say which sources they are for.
        None
    } else if !bindings.families.is_empty() {
        Some("[families]")
    } else if !bindings.types.is_empty() || !bindings.named_types.is_empty() {
        Some("[types]")
    } else {
        None
    }
}
