//! The outputs of the jobs of one module, before they are packaged.

use kernelsmith_backend::{Backends, Job, Product, messages};
use kernelsmith_config::plan::{Kind, Unit};
use kernelsmith_exec::Worker;
use kernelsmith_model::{
    Difference, Digest, Error, ErrorCode, Interface, Result, SortedMap, SortedSet, Target,
};

use crate::job::JobOutput;
use crate::{Tools, stub};

pub(crate) struct Parts<'a> {
    pub unit: &'a Unit,
    targets: Vec<Target>,
    outputs: Vec<JobOutput>,
}

/// Sorts results by module: the jobs of one unit, or of all units of one of `libraries`. A module
/// with a job that gave nothing is left out.
pub(crate) fn gather<'a>(
    results: Vec<(&Job<'a>, Option<JobOutput>)>,
    libraries: &'a [Unit],
) -> Vec<Parts<'a>> {
    let mut modules = SortedMap::new();
    let mut broken = SortedSet::new();
    for (job, output) in results {
        let library = libraries.iter().find(|whole| job.unit.library() == Some(&whole.name));
        let unit = library.unwrap_or(job.unit);
        let key = (unit.backend, &unit.name);
        let Some(output) = output else {
            broken.insert(key);
            continue;
        };
        let parts =
            modules.entry(key).or_insert(Parts { unit, targets: Vec::new(), outputs: Vec::new() });
        parts.targets = Target::distinct(parts.targets.iter().chain(&job.targets).cloned());
        parts.outputs.push(output);
    }
    modules.into_iter().filter(|(key, _)| !broken.contains(key)).map(|(_, parts)| parts).collect()
}

/// Takes out the modules that lack code. Objects are linked all together, so if one of a backend's
/// lacks it, the others go too.
pub(crate) fn take_outlines<'a>(modules: &mut Vec<Parts<'a>>) -> Vec<Parts<'a>> {
    let is_outline = |parts: &Parts<'_>| parts.outputs.iter().any(|output| output.is_outline);
    let linked_by =
        |parts: &Parts<'_>| (parts.unit.kind == Kind::Linked).then_some(parts.unit.backend);
    let unlinkable: SortedSet<_> =
        modules.iter().filter(|it| is_outline(it)).filter_map(linked_by).collect();
    let lacks_code = |it: &mut Parts<'_>| {
        is_outline(it) || linked_by(it).is_some_and(|it| unlinkable.contains(&it))
    };
    modules.extract_if(.., lacks_code).collect()
}

impl Parts<'_> {
    /// A stub with the outputs' names and types. `known` names the kernels of a linked source.
    pub(crate) fn stub(&self, backends: Backends, known: &stub::Lookup<'_>) -> Result<Product> {
        let artifacts = self.outputs.iter().flat_map(|output| &output.compiled.artifacts);
        let found = artifacts.flat_map(|artifact| &artifact.image.kernels);
        let is_linked = self.unit.kind == Kind::Linked;
        let mut kernels = if is_linked { known(self.unit).0 } else { SortedMap::new() };
        kernels.extend(found.map(|kernel| (kernel.name.clone(), kernel.symbol.clone())));
        let names = (kernels, self.interface()?);
        let prediction = &backends.driver(self.unit.backend)?.prediction;
        Ok(stub::product(self.unit, prediction, &self.targets, names))
    }

    pub(crate) fn package(&self, tools: &Tools, worker: &Worker<'_>) -> Result<Product> {
        let identities: Vec<_> = self.outputs.iter().map(|output| output.identity).collect();
        worker.assign(self.unit.origin.clone(), Digest::of(&identities));
        let compiled = || self.outputs.iter().map(|output| &output.compiled);
        let artifacts = compiled().flat_map(|compiled| compiled.artifacts.clone()).collect();
        let artifacts = tools.toolchain.package(self.unit, &self.targets, artifacts, worker)?;
        let mut product = Product::new(self.unit, artifacts);
        compiled().flat_map(|it| &it.notices).for_each(|it| worker.context().notice(it));
        let of_packaging = messages::warnings(&worker.log.printed());
        let warnings: SortedSet<_> =
            compiled().flat_map(|it| &it.warnings).chain(&of_packaging).collect();
        product.module.warnings = warnings.into_iter().cloned().collect();
        product.module.interface = self.interface()?;
        product.targets.clone_from(&self.targets);
        product.inputs = self.outputs.iter().map(|output| output.inputs.clone()).collect();
        product.relocatable =
            compiled().flat_map(|compiled| compiled.relocatable.clone()).collect();
        Ok(product)
    }

    /// The interfaces of all targets as one. The host's code is compiled once, so they must agree.
    fn interface(&self) -> Result<Option<Interface>> {
        let described = self.outputs.iter().filter_map(|JobOutput { compiled, .. }| {
            Some((&compiled.artifacts.first()?.image.target, compiled.interface.as_ref()?))
        });
        let mut merged: Option<Interface> = None;
        for (at, (target, interface)) in described.clone().enumerate() {
            for (earlier_target, earlier) in described.clone().take(at) {
                if let Some(Difference { name, before, after }) =
                    earlier.differences(interface).first()
                {
                    let title = format!(
                        "{}: `{name}` has `{before}` on {earlier_target}, and `{after}` on {target}",
                        self.unit.origin
                    );
                    return Err(Error::new(ErrorCode::BadBindings, title).help(
                        "one Rust type serves all targets: declare it the same for each, or set `bindings = false` for this file",
                    ));
                }
            }
            merged.get_or_insert_default().absorb(interface);
        }
        Ok(merged)
    }
}
