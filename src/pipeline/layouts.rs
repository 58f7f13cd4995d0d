//! Lays out the descriptor sets of all shaders, for the rules and the generated code.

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
    let mut candidates = Vec::new();
    let mut is_whole = !config.is_partial && built.left_out.is_empty();
    for product in &built.products {
        candidates.push((&product.unit, &product.module.interface));
        is_whole &= !product.module.stub;
    }
    for module in declared {
        let is_known = |product: &&kernelsmith_backend::Product| product.module.interface.is_some();
        if module.interface.as_ref().is_some_and(|interface| !interface.entry_points.is_empty())
            && !built
                .products
                .iter()
                .filter(is_known)
                .any(|product| product.unit.id() == module.unit.id())
        {
            candidates.push((&module.unit, &module.interface));
        }
    }
    let mut modules = Vec::new();
    for (unit, interface) in candidates {
        if let Some(interface) = interface
            && !interface.entry_points.is_empty()
        {
            modules.push(ShaderModule { unit, interface });
        }
    }
    let is_only_build = config.policy.builds.as_ref().is_some_and(|names| names.len() == 1);
    layouts::settle(&modules, is_whole && is_only_build, config, context)
}
