//! Lays out the descriptor sets of all shaders, for the rules and the generated code.

use std::collections::HashSet;

use kernelsmith_backend::Product;
use kernelsmith_codegen::DeclaredModule;
use kernelsmith_compile::Built;
use kernelsmith_config::Config;
use kernelsmith_config::layouts::{self, ShaderModule};
use kernelsmith_context::Context;
use kernelsmith_model::Result;
use kernelsmith_model::sets::Layouts;

/// The `declared` modules count too, so that a variable which changes the targets changes no layout.
pub(super) fn settle(
    context: &Context,
    config: &Config,
    built: &Built,
    declared: &[DeclaredModule],
) -> Result<Layouts> {
    let mut modules = Vec::new();
    let mut known = HashSet::new();
    let mut is_whole = !config.is_partial && built.left_out.is_empty();
    for Product { unit, module, .. } in &built.products {
        is_whole &= !module.stub;
        if let Some(interface) = &module.interface {
            known.insert(unit.id());
            modules.push(ShaderModule { unit, interface });
        }
    }
    for DeclaredModule { unit, interface, .. } in declared {
        if let Some(interface) = interface
            && !known.contains(&unit.id())
        {
            modules.push(ShaderModule { unit, interface });
        }
    }
    modules.retain(|module| !module.interface.entry_points.is_empty());
    let is_only_build = config.policy.builds.as_ref().is_some_and(|names| names.len() == 1);
    layouts::settle(&modules, is_whole && is_only_build, config, context)
}
