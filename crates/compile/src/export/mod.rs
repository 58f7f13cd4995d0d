//! Compiled kernels that ship inside a crate, so that its users need no compiler.

mod binaries;
mod compare;
mod headers;
mod linked;
mod manifest;
#[cfg(test)]
mod tests;
mod variables;
mod write;

use kernelsmith_model::{SortedMap, SortedSet};

pub use compare::Comparison;
pub use manifest::Manifest;
pub use write::write;

use kernelsmith_backend::{Artifact, Product};
use kernelsmith_config::plan::{Kind, Plan, Unit};
use kernelsmith_model::Backend;

use self::compare::Outcome;
use self::manifest::ExportedModule;
use crate::Built;

/// Moves the modules whose export is up to date from `plan` to `built`. Returns, for each other
/// backend of the export, why it is out of date.
///
/// A backend's modules are taken all or not at all, so that they come from one compiler. Beside
/// stubs, every embedded module that is up to date is taken. Linked sources that were not exported for
/// this host are left to the compiler, and do not count. `has_compiler` is only asked about a backend whose
/// export can serve for lack of one.
pub fn take(
    comparison: &Comparison<'_>,
    plan: &mut Plan,
    built: &mut Built,
    has_compiler: impl Fn(Backend) -> bool,
) -> SortedMap<Backend, String> {
    let Comparison { backends, context, config, manifest, .. } = *comparison;
    let may_be_exported = |unit: &Unit| match unit.kind {
        Kind::Embedded => manifest.has(unit.backend),
        Kind::Linked => !config.stub && manifest.linkage(unit.backend, context).is_some(),
        Kind::Prebuilt(_) => false,
    };
    let modules = plan.modules().into_iter().filter(|module| may_be_exported(module.unit));
    let outcomes: Vec<_> = modules.map(|module| (comparison.of(&module), module.unit)).collect();

    let mut differences = SortedMap::<_, SortedSet<_>>::new();
    let mut compilers = SortedMap::new();
    for (outcome, Unit { backend, .. }) in &outcomes {
        let mut can_compile =
            || !config.stub && *compilers.entry(backend).or_insert_with(|| has_compiler(*backend));
        let reasons = match outcome {
            Outcome::Differs(reasons) => reasons.as_slice(),
            Outcome::Fallback(.., why) if can_compile() => std::slice::from_ref(why),
            _ => continue,
        };
        differences.entry(*backend).or_default().extend(reasons.iter().cloned());
    }
    for (backend, modules) in linked_modules(&outcomes) {
        let exported =
            manifest.linkage(backend, context).filter(|_| !differences.contains_key(&backend));
        match exported.map(|linkage| linkage.restore(backends, &modules, context, config)) {
            Some(Ok(linkage)) => drop(built.linkages.insert(backend, linkage)),
            Some(Err(why)) => drop(differences.insert(backend, [why].into())),
            None => {}
        }
    }
    let mut taken = SortedSet::new();
    for (outcome, unit) in outcomes {
        match outcome {
            _ if differences.contains_key(&unit.backend) && !config.stub => continue,
            Outcome::Differs(_) => continue,
            Outcome::OutOfRange => built.left_out.push(unit.into()),
            Outcome::Current(entry, artifacts) => add(built, unit, entry, artifacts),
            Outcome::Fallback(entry, artifacts, why) => {
                context.notice(format!("{why}; the export is used for lack of a compiler"));
                add(built, unit, entry, artifacts);
            }
        }
        taken.insert(unit.id());
    }
    plan.remove(&taken);
    let linked = plan.units.iter().filter(|unit| unit.kind == Kind::Linked);
    let elsewhere =
        linked.filter_map(|it| Some((it.backend, manifest.other_hosts(it.backend, context)?)));
    let stale = differences.into_iter().map(|(backend, why)| (backend, summary(backend, &why)));
    elsewhere.chain(stale).collect()
}

/// By backend, the names of the linked modules that would be taken.
fn linked_modules(outcomes: &[(Outcome<'_>, &Unit)]) -> SortedMap<Backend, SortedSet<String>> {
    let mut names = SortedMap::<_, SortedSet<_>>::new();
    for (outcome, unit) in outcomes {
        if unit.kind == Kind::Linked && !matches!(outcome, Outcome::OutOfRange) {
            names.entry(unit.backend).or_default().insert(unit.name.clone());
        }
    }
    names
}

fn add(built: &mut Built, unit: &Unit, entry: &ExportedModule, artifacts: Vec<Artifact>) {
    let mut product = Product::new(unit, artifacts);
    product.module.warnings.clone_from(&entry.module.warnings);
    product.module.interface.clone_from(&entry.module.interface);
    built.products.push(product);
    built.jobs.cached += u32::try_from(entry.targets.len()).unwrap_or(u32::MAX);
    if !built.compilers.contains(&entry.compiler) {
        built.compilers.push(entry.compiler.clone());
    }
}

fn summary(backend: Backend, reasons: &SortedSet<String>) -> String {
    const SHOWN: usize = 8;
    let mut shown: Vec<_> = reasons.iter().take(SHOWN).cloned().collect();
    shown.extend((reasons.len() > SHOWN).then(|| format!("and {} more", reasons.len() - SHOWN)));
    format!("the exported {backend} kernels are out of date: {}", shown.join("; "))
}
