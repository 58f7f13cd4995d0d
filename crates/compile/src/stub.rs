//! Modules with their names and no code, for documentation and type checks.

use kernelsmith_backend::{Artifact, Backends, Driver, Prediction, Product};
use kernelsmith_config::plan::{Kind, Plan, Unit};
use kernelsmith_config::{Config, TargetList};
use kernelsmith_context::Context;
use kernelsmith_model::{Backend, Blob, Image, Interface, Kernel, SortedMap, SortedSet, Target};

use crate::Built;

/// The symbol of each of a module's kernels by its name, and the module's interface.
type Names = (SortedMap<String, String>, Option<Interface>);

/// Gives the names that a module is known to have had.
pub(crate) type Lookup<'a> = dyn Fn(&Unit) -> Names + Sync + 'a;

/// Replaces each module of `plan` that needs a compiler with a stub in `built`.
pub fn replace(
    backends: Backends,
    context: &Context,
    config: &Config,
    plan: &mut Plan,
    built: &mut Built,
    known: &Lookup<'_>,
) {
    let mut replaced = SortedSet::new();
    for unit in plan.modules().into_iter().map(|module| module.unit) {
        let stubs = backends.driver(unit.backend).ok().and_then(Driver::stubs);
        let Some(stubs) = stubs.filter(|_| !matches!(unit.kind, Kind::Prebuilt(_))) else {
            continue;
        };
        replaced.insert((unit.backend, unit.name.clone()));
        let mut targets = targets(backends, context, config, stubs, Some(unit), unit.backend);
        targets.retain(|target| unit.is_for(target));
        if targets.is_empty() {
            built.left_out.push(unit.into());
            continue;
        }
        built.products.push(product(unit, stubs, &targets, known(unit)));
    }
    if !replaced.is_empty() {
        let stubs = built.products.iter().filter(|product| product.module.stub);
        let lacks_types =
            |it: &Product| it.unit.options.has_bindings() && it.module.interface.is_none();
        let names = if stubs.clone().any(lacks_types) {
            "; a module has bindings only if an export or the baseline was written with `bindings`"
        } else if stubs.flat_map(|it| &it.module.images).any(|image| image.kernels_unknown) {
            "; a kernel has a constant only if an export or the baseline names it"
        } else {
            ""
        };
        context.notice(format!("the kernels are stubs, which cannot be loaded: DOCS_RS, KERNELSMITH_STUB or `stub` is set{names}"));
    }
    plan.remove(&replaced);
}

pub fn product(
    unit: &Unit,
    prediction: &Prediction,
    targets: &[Target],
    (kernels, interface): Names,
) -> Product {
    let kernels: Vec<_> =
        kernels.into_iter().map(|(name, symbol)| Kernel::named(name, symbol)).collect();
    let artifacts = (prediction.images)(unit, targets).into_iter().map(|(target, format)| {
        let image = Image::new(target, format, kernels.clone());
        let image = Image { kernels_unknown: kernels.is_empty(), ..image };
        Artifact { image, bytes: Blob::default() }
    });
    let mut product = Product::new(unit, artifacts.collect());
    (product.module.stub, product.module.interface) = (true, interface);
    product
}

/// The targets that are named for `unit` or its backend, or else the backend's default targets.
pub fn targets(
    backends: Backends,
    context: &Context,
    config: &Config,
    stubs: &Prediction,
    unit: Option<&Unit>,
    backend: Backend,
) -> Vec<Target> {
    let own = unit.and_then(|unit| unit.targets.clone());
    let named = own.or_else(|| backends.named_targets(backend, context, config));
    let targets = Target::distinct(named.iter().flat_map(TargetList::exact).cloned());
    if targets.is_empty() { (stubs.default_targets)(&context.platform) } else { targets }
}
