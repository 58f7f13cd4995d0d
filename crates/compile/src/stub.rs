//! Modules with their names and no code, for documentation and type checks.

use kernelsmith_backend::{Artifact, Backends, Prediction, Product};
use kernelsmith_config::Config;
use kernelsmith_config::plan::{Kind, Plan, Unit};
use kernelsmith_context::Context;
use kernelsmith_model::{Backend, Blob, Image, Interface, Kernel, SortedMap, SortedSet, Target};

use crate::built::Built;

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
    for module in plan.modules() {
        let unit = module.unit;
        let Ok(driver) = backends.driver(unit.backend) else { continue };
        let Some(stubs) = driver.stubs() else { continue };
        if matches!(unit.kind, Kind::Prebuilt(_)) {
            continue;
        }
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
        context.notice(format!(
            "the kernels are stubs, which cannot be loaded: \
             DOCS_RS, KERNELSMITH_STUB or `stub` is set{}",
            clause_on_missing_names(&built.products)
        ));
    }
    plan.remove(&replaced);
}

/// The end of the notice about stubs, which says what the generated code lacks.
fn clause_on_missing_names(products: &[Product]) -> &'static str {
    let mut clause = "";
    for Product { unit, module, .. } in products {
        if !module.stub {
            continue;
        }
        if unit.options.has_bindings() && module.interface.is_none() {
            return "; a module has bindings only if an export or the baseline was written with `bindings`";
        }
        if module.images.iter().any(|image| image.kernels_unknown) {
            clause = "; a kernel has a constant only if an export or the baseline names it";
        }
    }
    clause
}

pub(crate) fn product(
    unit: &Unit,
    prediction: &Prediction,
    targets: &[Target],
    (symbols, interface): Names,
) -> Product {
    let mut kernels = Vec::new();
    for (name, symbol) in symbols {
        kernels.push(Kernel::named(name, symbol));
    }
    let mut artifacts = Vec::new();
    for (target, format) in (prediction.images)(unit, targets) {
        let mut image = Image::new(target, format, kernels.clone());
        image.kernels_unknown = kernels.is_empty();
        artifacts.push(Artifact { image, bytes: Blob::default() });
    }
    let mut product = Product::new(unit, artifacts);
    product.module.stub = true;
    product.module.interface = interface;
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
    let targets = match &named {
        Some(list) => Target::distinct(list.exact().cloned()),
        None => Vec::new(),
    };
    if targets.is_empty() { (stubs.default_targets)(&context.platform) } else { targets }
}
