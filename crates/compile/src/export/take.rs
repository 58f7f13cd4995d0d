//! Using an export in place of a compiler.

use kernelsmith_backend::{Artifact, Product};
use kernelsmith_config::plan::{Kind, Plan, Unit};
use kernelsmith_model::{Backend, SortedMap, SortedSet};

use super::compare::{Comparison, Outcome};
use super::manifest::ExportedModule;
use crate::built::Built;

/// A module of the plan, and whether the export can serve for it.
struct Compared<'a> {
    unit: &'a Unit,
    outcome: Outcome<'a>,
}

/// By backend, why the export is out of date.
type Differences = SortedMap<Backend, Vec<String>>;

/// Moves the modules whose export is up to date from `plan` to `built`. Returns, for each other
/// backend of the export, why it is out of date.
///
/// A backend's modules are taken all or not at all, so that they come from one compiler. Beside
/// stubs, every embedded module that is up to date is taken. Linked sources that were not exported
/// for this host are left to the compiler, and do not count. `has_compiler` is only asked about a
/// backend whose export can serve for lack of one.
pub fn take(
    comparison: &Comparison<'_>,
    plan: &mut Plan,
    built: &mut Built,
    has_compiler: impl Fn(Backend) -> bool,
) -> SortedMap<Backend, String> {
    take_modules(comparison, plan, built, &has_compiler)
}

fn take_modules(
    comparison: &Comparison<'_>,
    plan: &mut Plan,
    built: &mut Built,
    has_compiler: &dyn Fn(Backend) -> bool,
) -> SortedMap<Backend, String> {
    let Comparison { context, config, manifest, .. } = *comparison;
    let modules = compare_all(comparison, plan);
    let mut differences = differences(&modules, &|backend| !config.stub && has_compiler(backend));
    restore_linkages(comparison, &modules, &mut differences, built);

    let mut taken = SortedSet::new();
    for Compared { unit, outcome } in modules {
        if differences.contains_key(&unit.backend) && !config.stub {
            continue;
        }
        match outcome {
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

    let mut stale = SortedMap::new();
    for unit in &plan.units {
        if unit.kind == Kind::Linked
            && let Some(why) = manifest.other_hosts(unit.backend, context)
        {
            stale.insert(unit.backend, why);
        }
    }
    for (backend, reasons) in differences {
        stale.insert(backend, summary(backend, reasons));
    }
    stale
}

/// Compares each module of `plan` that the export may have.
fn compare_all<'a>(comparison: &Comparison<'a>, plan: &'a Plan) -> Vec<Compared<'a>> {
    let Comparison { context, config, manifest, .. } = *comparison;
    let mut compared = Vec::new();
    for module in plan.modules() {
        let unit = module.unit;
        let may_be_exported = match unit.kind {
            Kind::Embedded => manifest.has(unit.backend),
            Kind::Linked => !config.stub && manifest.linkage(unit.backend, context).is_some(),
            Kind::Prebuilt(_) => false,
        };
        if may_be_exported {
            compared.push(Compared { unit, outcome: comparison.of(&module) });
        }
    }
    compared
}

/// A fallback counts as a difference if its backend `can_compile`, which is asked at most once.
fn differences(modules: &[Compared<'_>], can_compile: &dyn Fn(Backend) -> bool) -> Differences {
    let mut differences = Differences::new();
    let mut answers = SortedMap::new();
    for Compared { unit, outcome } in modules {
        let backend = unit.backend;
        match outcome {
            Outcome::Differs(reasons) => {
                differences.entry(backend).or_default().extend_from_slice(reasons);
            }
            Outcome::Fallback(.., why) => {
                if *answers.entry(backend).or_insert_with(|| can_compile(backend)) {
                    differences.entry(backend).or_default().push(why.clone());
                }
            }
            Outcome::Current(..) | Outcome::OutOfRange => {}
        }
    }
    differences
}

/// Gives `built` the linkage of each backend whose linked modules are up to date. A linkage that
/// cannot be had on this machine is a difference too.
fn restore_linkages(
    comparison: &Comparison<'_>,
    modules: &[Compared<'_>],
    differences: &mut Differences,
    built: &mut Built,
) {
    let Comparison { backends, context, config, manifest, .. } = *comparison;
    for &backend in Backend::ALL {
        let linked = names_of_linked(modules, backend);
        if linked.is_empty() || differences.contains_key(&backend) {
            continue;
        }
        let Some(exported) = manifest.linkage(backend, context) else { continue };
        match exported.restore(backends, &linked, context, config) {
            Ok(linkage) => {
                built.linkages.insert(backend, linkage);
            }
            Err(why) => {
                differences.insert(backend, vec![why]);
            }
        }
    }
}

/// The names of the backend's linked modules that would be taken.
fn names_of_linked(modules: &[Compared<'_>], backend: Backend) -> SortedSet<String> {
    let mut names = SortedSet::new();
    for Compared { unit, outcome } in modules {
        let is_linked = unit.backend == backend && unit.kind == Kind::Linked;
        if is_linked && !matches!(outcome, Outcome::OutOfRange) {
            names.insert(unit.name.clone());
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

fn summary(backend: Backend, reasons: Vec<String>) -> String {
    const SHOWN: usize = 8;
    let mut reasons = SortedSet::from_iter(reasons).into_vec();
    if reasons.len() > SHOWN {
        let hidden = reasons.len() - SHOWN;
        reasons.truncate(SHOWN);
        reasons.push(format!("and {hidden} more"));
    }
    format!("the exported {backend} kernels are out of date: {}", reasons.join("; "))
}
