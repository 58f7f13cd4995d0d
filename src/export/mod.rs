//! Compiled kernels that ship inside a crate, so that its users need no compiler.

mod compare;
mod manifest;
#[cfg(test)]
mod tests;
mod write;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use manifest::Manifest;
pub(crate) use write::write;

use self::compare::{Comparison, Outcome};
use crate::compile::{Built, Product};
use crate::config::{Config, Context};
use crate::model::Backend;
use crate::plan::{Kind, Plan};

/// Moves the modules that `manifest` still holds for from `plan` to `built`, and says for each other
/// backend that it has what differs.
///
/// A backend's modules are taken all or not at all, so that they come from one compiler. Beside
/// stubs, whatever holds is better than nothing.
pub(crate) fn take(
    context: &Context,
    config: &Config,
    manifest: &Manifest,
    plan: &mut Plan,
    built: &mut Built,
) -> BTreeMap<Backend, String> {
    let comparison = Comparison::new(context, config, manifest);
    let modules = plan.modules().into_iter().filter(|module| module.unit.kind == Kind::Embedded);
    let modules = modules.filter(|module| manifest.has(module.unit.backend));
    let outcomes: Vec<_> = modules.map(|module| (comparison.of(&module), module)).collect();

    let mut differences = BTreeMap::<_, BTreeSet<_>>::new();
    for (outcome, module) in &outcomes {
        if let Outcome::Differs(reasons) = outcome {
            differences.entry(module.unit.backend).or_default().extend(reasons.iter().cloned());
        }
    }
    let mut taken = BTreeSet::new();
    for (outcome, module) in outcomes {
        let unit = module.unit;
        match outcome {
            _ if differences.contains_key(&unit.backend) && !config.stub => continue,
            Outcome::Differs(_) => continue,
            Outcome::OutOfRange => built.left_out.push(unit.into()),
            Outcome::Holds(entry, artifacts) => {
                let mut product = Product::new(unit, artifacts);
                product.module.warnings.clone_from(&entry.module.warnings);
                built.products.push(product);
                built.jobs.cached += u32::try_from(entry.targets.len()).unwrap_or(u32::MAX);
                if !built.compilers.contains(&entry.compiler) {
                    built.compilers.push(entry.compiler.clone());
                }
            }
        }
        taken.insert((unit.backend, unit.name.clone()));
    }
    plan.remove(&taken);
    differences
        .into_iter()
        .map(|(backend, reasons)| (backend, summary(backend, &reasons)))
        .collect()
}

fn summary(backend: Backend, reasons: &BTreeSet<String>) -> String {
    const SHOWN: usize = 8;
    let mut shown: Vec<_> = reasons.iter().take(SHOWN).cloned().collect();
    shown.extend((reasons.len() > SHOWN).then(|| format!("and {} more", reasons.len() - SHOWN)));
    format!("the exported {backend} kernels are out of date: {}", shown.join("; "))
}
