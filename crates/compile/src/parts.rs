//! The outputs of the jobs of one module, before they are packaged.

use kernelsmith_backend::{Backends, Job, Product, messages};
use kernelsmith_config::plan::{Kind, Unit};
use kernelsmith_exec::Worker;
use kernelsmith_model::{
    Difference, Digest, Error, ErrorCode, Interface, Result, SortedMap, SortedSet, Target,
};

use crate::job::JobOutput;
use crate::stub;
use crate::tools::Tools;

pub(crate) struct Parts<'a> {
    pub unit: &'a Unit,
    targets: Vec<Target>,
    outputs: Vec<JobOutput>,
    lacks_an_output: bool,
}

/// Sorts the `outputs` of `jobs` by module: the jobs of one unit, or of all units of one of
/// `libraries`. A module with a job that gave nothing is left out.
pub(crate) fn gather<'a>(
    jobs: &[Job<'a>],
    mut outputs: Vec<Option<JobOutput>>,
    libraries: &'a [Unit],
) -> Vec<Parts<'a>> {
    let mut modules = SortedMap::new();
    for (at, job) in jobs.iter().enumerate() {
        let library = libraries.iter().find(|library| job.unit.library() == Some(&library.name));
        let unit = library.unwrap_or(job.unit);
        let empty =
            Parts { unit, targets: Vec::new(), outputs: Vec::new(), lacks_an_output: false };
        let parts = modules.entry((unit.backend, &unit.name)).or_insert(empty);
        let Some(output) = outputs[at].take() else {
            parts.lacks_an_output = true;
            continue;
        };
        for target in &job.targets {
            if !parts.targets.contains(target) {
                parts.targets.push(target.clone());
            }
        }
        parts.outputs.push(output);
    }

    let mut complete = Vec::new();
    for (_, parts) in modules {
        if !parts.lacks_an_output {
            complete.push(parts);
        }
    }
    complete
}

/// Takes out the modules that lack code. Objects are linked all together, so if one of a backend's
/// lacks it, the others go too.
pub(crate) fn take_outlines<'a>(modules: &mut Vec<Parts<'a>>) -> Vec<Parts<'a>> {
    let mut unlinkable = SortedSet::new();
    for parts in &*modules {
        if parts.is_linked() && parts.has_outline() {
            unlinkable.insert(parts.unit.backend);
        }
    }
    let mut outlines = Vec::new();
    for parts in std::mem::take(modules) {
        if parts.has_outline() || (parts.is_linked() && unlinkable.contains(&parts.unit.backend)) {
            outlines.push(parts);
        } else {
            modules.push(parts);
        }
    }
    outlines
}

impl Parts<'_> {
    fn is_linked(&self) -> bool {
        self.unit.kind == Kind::Linked
    }

    fn has_outline(&self) -> bool {
        self.outputs.iter().any(|output| output.is_outline)
    }

    /// A stub with the outputs' names and types. `known` names the kernels of a linked source.
    pub(crate) fn stub(&self, backends: Backends, known: &stub::Lookup<'_>) -> Result<Product> {
        let mut found = Vec::new();
        for output in &self.outputs {
            for artifact in &output.compiled.artifacts {
                for kernel in &artifact.image.kernels {
                    found.push((kernel.name.clone(), kernel.symbol.clone()));
                }
            }
        }
        let mut kernels = if self.is_linked() { known(self.unit).0 } else { SortedMap::new() };
        kernels.extend(found);
        let names = (kernels, self.interface()?);
        let prediction = &backends.driver(self.unit.backend)?.prediction;
        Ok(stub::product(self.unit, prediction, &self.targets, names))
    }

    pub(crate) fn package(&self, tools: &Tools, worker: &Worker<'_>) -> Result<Product> {
        let mut identities = Vec::new();
        let mut artifacts = Vec::new();
        for output in &self.outputs {
            identities.push(output.identity);
            artifacts.append(&mut output.compiled.artifacts.clone());
        }
        worker.assign(self.unit.origin.clone(), Digest::of(&identities));
        let artifacts = tools.toolchain.package(self.unit, &self.targets, artifacts, worker)?;

        let mut product = Product::new(self.unit, artifacts);
        let mut warnings = Vec::new();
        for JobOutput { compiled, inputs, .. } in &self.outputs {
            for notice in &compiled.notices {
                worker.context().notice(notice);
            }
            warnings.append(&mut compiled.warnings.clone());
            product.inputs.push(inputs.clone());
            product.relocatable.extend(compiled.relocatable.clone());
        }
        warnings.append(&mut messages::warnings(&worker.log.printed()));
        product.module.warnings = SortedSet::from_iter(warnings).into_vec();
        product.module.interface = self.interface()?;
        product.targets.clone_from(&self.targets);
        Ok(product)
    }

    /// The interfaces of all targets as one. The host's code is compiled once, so they must agree.
    fn interface(&self) -> Result<Option<Interface>> {
        let mut seen: Vec<(&Target, &Interface)> = Vec::new();
        let mut merged: Option<Interface> = None;
        for JobOutput { compiled, .. } in &self.outputs {
            let Some(artifact) = compiled.artifacts.first() else { continue };
            let Some(interface) = &compiled.interface else { continue };
            let target = &artifact.image.target;
            for (earlier_target, earlier) in &seen {
                if let Some(difference) = earlier.differences(interface).first() {
                    return Err(self.disagreement(difference, earlier_target, target));
                }
            }
            seen.push((target, interface));
            merged.get_or_insert_default().absorb(interface);
        }
        Ok(merged)
    }

    fn disagreement(&self, difference: &Difference, first: &Target, second: &Target) -> Error {
        let Difference { name, before, after } = difference;
        let title = format!(
            "{}: `{name}` has `{before}` on {first}, and `{after}` on {second}",
            self.unit.origin
        );
        Error::new(ErrorCode::BadBindings, title).help(
            "one Rust type serves all targets: declare it the same for each, \
             or set `bindings = false` for this file",
        )
    }
}
