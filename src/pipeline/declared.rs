//! What the crate's own settings would have built, where a variable or a GPU has chosen the targets.
//! The crate's code may name any of that, and its users' machines must not break it.

use kernelsmith_backend::Shape;
use kernelsmith_codegen::DeclaredModule;
use kernelsmith_compile::Built;
use kernelsmith_compile::export::Manifest;
use kernelsmith_config::plan::{Kind, Plan, Unit};
use kernelsmith_config::{Config, Origin, TargetList};
use kernelsmith_context::{Context, Variable};
use kernelsmith_lint::Baseline;
use kernelsmith_model::{Interface, SortedMap, SortedSet, Target};

use crate::backends::BACKENDS;

/// The files that describe the author's earlier builds.
pub(super) struct EarlierBuilds<'a> {
    pub(super) baseline: Option<&'a Baseline>,
    pub(super) export: Option<&'a Manifest>,
}

impl EarlierBuilds<'_> {
    /// The name and the symbol of each kernel that `unit` is known to have had. The baseline has no
    /// symbols, so there the name stands for both.
    pub(super) fn kernels_of(&self, unit: &Unit) -> SortedMap<String, String> {
        let mut names = Vec::new();
        if let Some(baseline) = self.baseline {
            for name in baseline.kernels_of(unit.backend, &unit.name) {
                names.push((name.clone(), name.clone()));
            }
        }
        if let Some(export) = self.export {
            for kernel in export.kernels_of(unit) {
                names.push((kernel.name.clone(), kernel.symbol.clone()));
            }
        }
        SortedMap::from_iter(names)
    }

    /// The signatures that `unit` is known to have had, if it has `bindings`.
    pub(super) fn interface_of(&self, unit: &Unit) -> Option<Interface> {
        if !unit.options.has_bindings() {
            return None;
        }
        let recorded =
            self.baseline.and_then(|baseline| baseline.interface_of(unit.backend, &unit.name));
        let Some(exported) = self.export.and_then(|export| export.interface_of(unit)) else {
            return recorded.cloned();
        };
        let mut interface = exported.clone();
        if let Some(recorded) = recorded {
            interface.absorb(recorded);
        }
        Some(interface)
    }
}

pub(super) fn modules(
    context: &Context,
    config: &Config,
    plan: &Plan,
    built: &Built,
    earlier: &EarlierBuilds<'_>,
) -> Vec<DeclaredModule> {
    let products: SortedSet<_> = built.products.iter().map(|product| product.unit.id()).collect();
    let mut declared = Vec::new();
    for module in plan.modules() {
        let unit = module.unit;
        if unit.targets.is_some() || matches!(unit.kind, Kind::Prebuilt(_)) {
            continue;
        }
        let chosen = BACKENDS.named_targets(unit.backend, context, config);
        let variable = chosen.as_ref().and_then(variable_of);
        let is_built = products.contains(&unit.id());
        let mut interface = earlier.interface_of(unit);
        let surveyed = built.unbuilt_interfaces.iter().find(|(id, _)| *id == unit.id());
        if let Some((_, surveyed)) = surveyed {
            interface = Some(surveyed.clone());
        }
        let is_replaced = match &chosen {
            // A module that is missing for another reason would be missing without the variable too.
            Some(chosen) if variable.is_some() => is_built || is_out_of_range(unit, chosen),
            // The detected GPU, or a stub's default target, is out of the module's range.
            _ if !is_built && is_bounded(unit) => {
                surveyed.is_some() || chosen.is_none() && config.stub && interface.is_some()
            }
            _ => false,
        };
        if is_replaced && let Some(images) = own_images(context, config, unit, earlier) {
            let kernels = earlier.kernels_of(unit);
            declared.push(DeclaredModule {
                unit: unit.clone(),
                variable,
                images,
                kernels,
                interface,
            });
        }
    }
    declared
}

fn is_bounded(unit: &Unit) -> bool {
    unit.ranges.iter().any(|range| range.min.is_some() || range.max.is_some())
}

fn is_out_of_range(unit: &Unit, chosen: &TargetList) -> bool {
    is_bounded(unit) && !chosen.exact().any(|target| unit.is_for(target))
}

fn variable_of(list: &TargetList) -> Option<Variable> {
    match &list.0.first()?.origin {
        Origin::Variable(variable) => Some(variable.clone()),
        _ => None,
    }
}

/// The images for the targets of the settings, or else of the export, or else for the default ones.
/// `None` if none of those targets is in the unit's range.
fn own_images(
    context: &Context,
    config: &Config,
    unit: &Unit,
    earlier: &EarlierBuilds<'_>,
) -> Option<Vec<Shape>> {
    let prediction = &BACKENDS.driver(unit.backend).ok()?.prediction;
    let mut targets = Vec::new();
    if let Some(own) = &config.backend(unit.backend).own_targets {
        targets = Target::distinct(own.exact().cloned());
    }
    if targets.is_empty()
        && let Some(export) = earlier.export
    {
        targets = export.targets_of(unit).to_vec();
    }
    if targets.is_empty() {
        targets = (prediction.default_targets)(&context.platform);
        // The crate is for any GPU, and so for one at the edge of the unit's range too.
        if unit.options.has_bindings() && !targets.iter().any(|target| unit.is_for(target)) {
            for range in &unit.ranges {
                targets.extend(range.min.clone().or_else(|| range.max.clone()));
            }
        }
    }
    targets.retain(|target| unit.is_for(target));
    if targets.is_empty() { None } else { Some((prediction.images)(unit, &targets)) }
}
