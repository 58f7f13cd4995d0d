//! What the crate's own settings would have built, where a variable has replaced its targets. The
//! crate's code may name any of that, and its users' variables must not break it.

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
        let recorded = self.baseline.iter().flat_map(|it| it.kernels_of(unit.backend, &unit.name));
        let exported = self.export.iter().flat_map(|it| it.kernels_of(unit));
        let exported = exported.map(|kernel| (kernel.name.clone(), kernel.symbol.clone()));
        recorded.map(|name| (name.clone(), name.clone())).chain(exported).collect()
    }

    /// The signatures that `unit` is known to have had, if it has `bindings`.
    pub(super) fn interface_of(&self, unit: &Unit) -> Option<Interface> {
        let recorded = self.baseline.and_then(|it| it.interface_of(unit.backend, &unit.name));
        let exported = self.export.and_then(|it| it.interface_of(unit));
        let mut known =
            exported.into_iter().chain(recorded).filter(|_| unit.options.has_bindings());
        let mut interface = known.next()?.clone();
        known.for_each(|other| interface.absorb(other));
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
    let built: SortedSet<_> = built.products.iter().map(|product| product.unit.id()).collect();
    let declared = |unit: &Unit| {
        if unit.targets.is_some() || matches!(unit.kind, Kind::Prebuilt(_)) {
            return None;
        }
        let chosen = BACKENDS.named_targets(unit.backend, context, config)?;
        let variable = variable_of(&chosen)?;
        let is_bounded = unit.ranges.iter().any(|it| it.min.is_some() || it.max.is_some());
        let is_out_of_range = is_bounded && !chosen.exact().any(|target| unit.is_for(target));
        // A module that is missing for another reason would be missing without the variable too.
        if !built.contains(&unit.id()) && !is_out_of_range {
            return None;
        }
        let images = own_images(context, config, unit, earlier)?;
        Some(DeclaredModule {
            unit: unit.clone(),
            variable,
            images,
            kernels: earlier.kernels_of(unit),
            interface: earlier.interface_of(unit),
        })
    };
    plan.modules().into_iter().filter_map(|module| declared(module.unit)).collect()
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
    let own = config.backend(unit.backend).own_targets.iter().flat_map(TargetList::exact);
    let candidates = [
        Target::distinct(own.cloned()),
        earlier.export.map(|export| export.targets_of(unit).to_vec()).unwrap_or_default(),
        (prediction.default_targets)(&context.platform),
    ];
    let mut targets = candidates.into_iter().find(|targets| !targets.is_empty())?;
    targets.retain(|target| unit.is_for(target));
    (!targets.is_empty()).then(|| (prediction.images)(unit, &targets))
}
