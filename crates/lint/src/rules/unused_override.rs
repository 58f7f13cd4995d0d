//! `unused-override`: an override, or one entry of its selectors, that selects nothing and so guards
//! nothing.

use kernelsmith_backend::Product;
use kernelsmith_config::plan::Language;
use kernelsmith_config::{CheckedOverride, FileSelector, Globs, Origin, Written};
use kernelsmith_model::{
    Backend, Kernel, Level, Location, Module, Reading, Rule, Target, suggestion,
};

use crate::breach::Breach;
use crate::definition::{Check, Definition};
use crate::input::LintInput;

pub(super) const RULE: Definition =
    Definition { level: Level::Warn, limit: 0, check: Check::Special };

const REMOVE: &str = "remove it; if it is for another build of this script, name that in `build`";

/// The unused parts of an override that applies to this build. Its `kernel` names at most the
/// `named` ones. `definition` describes the other rules.
pub(crate) fn check(
    input: LintInput<'_>,
    entry: &CheckedOverride,
    named: &[&Kernel],
    definition: fn(Rule) -> &'static Definition,
) -> Vec<Breach> {
    let mut breaches = rules_for_no_kernel(entry, definition);
    if !entry.shared {
        let selection = Selection::new(input, entry, named);
        breaches.append(&mut selection.misspelt_targets());
        breaches.append(&mut selection.targets_of_other_backends());
        breaches.append(&mut selection.unused_sources_and_kernels());
    }
    breaches
}

/// The entries of the `build` selector that name no build of the script.
pub(crate) fn check_builds(input: LintInput<'_>, entry: &CheckedOverride) -> Vec<Breach> {
    const ADVICE: &str =
        "if the script has such a build, list the names of all its builds in `builds`";
    let mut breaches = Vec::new();
    let Some(builds) = &input.policy.builds else { return breaches };
    if entry.shared {
        return breaches;
    }
    let mut names = Vec::new();
    for name in builds {
        names.push(name.as_str());
    }
    for (text, glob) in entry.build.each() {
        if names.iter().any(|name| glob.matches(name)) {
            continue;
        }
        let help = match did_you_mean(text.value, names.clone()) {
            Some(question) => format!("{question} Or, {ADVICE}"),
            None => ADVICE.to_owned(),
        };
        breaches.push(unmatched(entry, text.value, &text.origin, "build", help));
    }
    breaches
}

/// A `kernel` selector never matches a finding that is about a whole file.
fn rules_for_no_kernel(
    entry: &CheckedOverride,
    definition: fn(Rule) -> &'static Definition,
) -> Vec<Breach> {
    const HELP: &str =
        "the rule's findings belong to no kernel; set it in an override that has no `kernel`";
    let mut breaches = Vec::new();
    if entry.kernel.is_empty() {
        return breaches;
    }
    for (&rule, lint) in &entry.lints {
        if matches!(definition(rule).check, Check::Image(_)) || rule == Rule::BinarySize {
            breaches.push(Breach {
                message: format!("`{rule}` in the override \"{}\" has no effect", entry.reason),
                help: Some(HELP.to_owned()),
                location: lint.origin.location().cloned(),
            });
        }
    }
    breaches
}

/// What one override could select in this build.
struct Selection<'a> {
    input: LintInput<'a>,
    entry: &'a CheckedOverride,
    named: &'a [&'a Kernel],
    all_readings: Vec<Reading<'a>>,
    /// Those of the backends and targets that the override selects.
    selected_readings: Vec<Reading<'a>>,
    /// The modules of the selected backends whose kernels are unknown.
    unbuilt: Vec<UnbuiltModule<'a>>,
}

/// A module that is disabled, or a stub.
struct UnbuiltModule<'a> {
    name: &'a str,
    source: &'a str,
}

impl<'a> Selection<'a> {
    fn new(input: LintInput<'a>, entry: &'a CheckedOverride, named: &'a [&'a Kernel]) -> Self {
        let all_readings = input.readings();
        let mut selected_readings = all_readings.clone();
        selected_readings.retain(|reading| entry.selects_backend_and_target(*reading));
        let mut unbuilt = Vec::new();
        for module in input.modules {
            if module.stub && selects_backend(entry, module.backend) {
                unbuilt.push(UnbuiltModule { name: &module.name, source: &module.source });
            }
        }
        for module in input.left_out {
            if selects_backend(entry, module.backend) {
                unbuilt.push(UnbuiltModule { name: &module.name, source: &module.source });
            }
        }
        Self { input, entry, named, all_readings, selected_readings, unbuilt }
    }

    /// Any target may be built on another machine. But `sm_90` is a mistake if `sm_90a` is built.
    fn misspelt_targets(&self) -> Vec<Breach> {
        let entry = self.entry;
        let mut breaches = Vec::new();
        for (text, glob) in entry.target.each() {
            let Ok(named) = text.value.parse::<Target>() else { continue };
            let near = self.all_readings.iter().find(|reading| {
                selects_backend(entry, reading.module.backend)
                    && is_same_processor(&named, &reading.image.target)
                    && !entry.selects_backend_and_target(**reading)
            });
            let Some(near) = near else { continue };
            let is_built = self.all_readings.iter().any(|reading| {
                glob.matches(&reading.image.target.to_string()) || matches_device(&glob, reading)
            });
            if !is_built {
                let built = &near.image.target;
                let help = format!("this build has `{built}`; name that, or both with a `*`");
                breaches.push(unmatched(entry, text.value, &text.origin, "target", help));
            }
        }
        breaches
    }

    /// No machine builds `gfx90a` with CUDA.
    fn targets_of_other_backends(&self) -> Vec<Breach> {
        let entry = self.entry;
        let mut breaches = Vec::new();
        for (text, glob) in entry.target.each() {
            let is_measured =
                self.selected_readings.iter().any(|reading| matches_device(&glob, reading));
            let is_possible = Backend::ALL.iter().any(|&backend| {
                selects_backend(entry, backend) && may_have_target(backend, text.value)
            });
            if !is_measured && !is_possible {
                let what = "target of its backend";
                let help = "correct `backend` or `target`".to_owned();
                breaches.push(unmatched(entry, text.value, &text.origin, what, help));
            }
        }
        breaches
    }

    fn unused_sources_and_kernels(&self) -> Vec<Breach> {
        let entry = self.entry;
        let mut breaches = Vec::new();
        if self.selected_readings.is_empty() {
            return breaches;
        }
        for selector in &entry.source {
            if self.has_file_for(selector) {
                continue;
            }
            let mut sources = Vec::new();
            for module in self.input.modules {
                sources.push(module.source.as_str());
                sources.push(module.name.as_str());
            }
            let Written { value, origin } = &selector.text;
            let help = did_you_mean(value, sources).unwrap_or_else(|| REMOVE.to_owned());
            breaches.push(unmatched(entry, value, origin, "source or header", help));
        }
        // If no source matches, it is no news that no kernel does.
        if entry.source.is_empty() || breaches.len() < entry.source.len() {
            breaches.append(&mut self.unused_kernels());
        }
        breaches
    }

    fn unused_kernels(&self) -> Vec<Breach> {
        let entry = self.entry;
        let mut breaches = Vec::new();
        if entry.kernel.is_empty() {
            return breaches;
        }
        let Some(candidates) = self.candidates() else { return breaches };
        for (text, glob) in entry.kernel.each() {
            if !candidates.iter().any(|kernel| glob.names(kernel)) {
                let help = self.advice_on_kernel(text.value, &glob);
                breaches.push(unmatched(entry, text.value, &text.origin, "kernel", help));
            }
        }
        breaches
    }

    /// For a `glob`, written as `text`, that names none of the candidates.
    fn advice_on_kernel(&self, text: &str, glob: &Globs) -> String {
        let mut names = Vec::new();
        for reading in &self.all_readings {
            for kernel in reading.kernels() {
                if glob.names(kernel) {
                    return "the override's other selectors exclude that kernel".to_owned();
                }
                names.push(kernel.base_name());
            }
        }
        match did_you_mean(text.trim_matches('*'), names) {
            Some(question) => format!("{question} If not, remove it"),
            None => REMOVE.to_owned(),
        }
    }

    /// The named kernels that the selectors other than `kernel` let through. `None` if some are unknown.
    fn candidates(&self) -> Option<Vec<&'a Kernel>> {
        let sources = &self.entry.source;
        let sets = |rule: Rule| self.entry.lints.contains_key(&rule);
        // Any module may include a header.
        let has_header =
            sources.iter().any(|glob| !self.has_module_for(glob) && self.has_file_for(glob));
        let selects = |name: &str, source: &str| {
            sources.is_empty() || sources.iter().any(|glob| glob.matches_module(name, source))
        };
        if self.unbuilt.iter().any(|module| has_header || selects(module.name, module.source)) {
            return None;
        }
        // These findings lie at an instruction, which any kernel may get from a header.
        let is_for_sites = sets(Rule::GlobalAddressSpace)
            || sets(Rule::DoublePrecision)
            || sets(Rule::LocalMemoryInLoop);
        let may_lie_in_source = |kernel: &Kernel| {
            (has_header && (is_for_sites || kernel.location.is_none()))
                || sources.iter().any(|glob| matches_kernel(glob, kernel))
        };

        let mut candidates = Vec::new();
        for reading in &self.selected_readings {
            let is_selected = selects(&reading.module.name, &reading.module.source);
            if (is_selected || has_header) && reading.image.kernels_unknown {
                return None;
            }
            let mut add = |kernels: &'a [Kernel]| {
                for &kernel in self.named {
                    let is_here = kernels.as_ptr_range().contains(&std::ptr::from_ref(kernel));
                    if is_here && (is_selected || may_lie_in_source(kernel)) {
                        candidates.push(kernel);
                    }
                }
            };
            add(reading.kernels());
            // The override may excuse a kernel for being absent here.
            if sets(Rule::MissingKernel) {
                for image in reading.module.measured_images() {
                    add(&image.kernels);
                }
            }
        }
        Some(candidates)
    }

    fn has_module_for(&self, glob: &FileSelector) -> bool {
        let is_built = self.input.modules.iter().any(|module| {
            selects_backend(self.entry, module.backend)
                && glob.matches_module(&module.name, &module.source)
        });
        // A disabled source is not expanded into its variants.
        let parent = glob.text.value.rsplit_once('/').map(|(parent, _)| parent);
        is_built
            || self.unbuilt.iter().any(|module| {
                glob.matches_module(module.name, module.source) || Some(module.name) == parent
            })
    }

    fn has_file_for(&self, glob: &FileSelector) -> bool {
        self.has_module_for(glob)
            || self.input.modules.iter().any(|module| matches_a_location_in(glob, module))
            || self.has_read(glob)
            || (self.has_unknown_headers() && glob.may_match_a_header())
    }

    /// Whether a compiler has read a file that matches `glob`.
    fn has_read(&self, glob: &FileSelector) -> bool {
        let matches = |file: &str| glob.matches_file(file);
        for product in self.input.products {
            for inputs in &product.inputs {
                if inputs.own.read.iter().any(matches) || inputs.system.read.iter().any(matches) {
                    return true;
                }
            }
        }
        false
    }

    fn has_unknown_headers(&self) -> bool {
        // An exported module does not say which headers it includes.
        let is_exported = |product: &Product| product.inputs.is_empty() && !product.module.prebuilt;
        !self.unbuilt.is_empty() || self.input.products.iter().any(is_exported)
    }
}

fn selects_backend(entry: &CheckedOverride, backend: Backend) -> bool {
    entry.backend.is_empty() || entry.backend.matches(backend.as_str())
}

fn matches_device(glob: &Globs, reading: &Reading<'_>) -> bool {
    reading.device().is_some_and(|device| glob.matches(device))
}

/// Whether `glob` matches a file that the module's findings can lie in.
fn matches_a_location_in(glob: &FileSelector, module: &Module) -> bool {
    for reading in module.readings() {
        if reading.kernels().iter().any(|kernel| matches_kernel(glob, kernel)) {
            return true;
        }
    }
    module.warnings.iter().any(|warning| matches_location(glob, warning.location.as_ref()))
}

/// Whether `glob` matches the file of `kernel`, or that of one of its flagged instructions.
fn matches_kernel(glob: &FileSelector, kernel: &Kernel) -> bool {
    matches_location(glob, kernel.location.as_ref())
        || kernel.generic_sites.iter().any(|site| matches_location(glob, site.location.as_ref()))
        || kernel.loop_sites.iter().any(|site| matches_location(glob, site.location.as_ref()))
        || kernel.double_sites.iter().any(|site| glob.matches_file(&site.file))
}

fn matches_location(glob: &FileSelector, location: Option<&Location>) -> bool {
    location.is_some_and(|location| glob.matches_file(&location.file))
}

/// Whether a target, or a device that is measured, can match `glob`, to judge by how it starts.
fn may_have_target(backend: Backend, glob: &str) -> bool {
    let examples: &[&str] = match glob.split(|c: char| !c.is_ascii_alphabetic()).next() {
        Some("sm" | "compute") => &["sm_90"],
        // A driver compiles SPIR-V for an AMD GPU too.
        Some("gfx") => &["gfx90a", "spirv64", "vulkan1.1"],
        Some("spirv") => &["spirv64"],
        Some("vulkan") => &["vulkan1.1"],
        _ => return true,
    };
    let accepts = Language::of(backend).accepts;
    examples.iter().any(|example| example.parse().is_ok_and(|target| accepts(&target)))
}

fn is_same_processor(a: &Target, b: &Target) -> bool {
    match (a, b) {
        (Target::Cuda(a), Target::Cuda(b)) => a.capability == b.capability,
        (Target::Amd(a), Target::Amd(b)) => a.processor() == b.processor(),
        _ => false,
    }
}

fn did_you_mean(written: &str, names: Vec<&str>) -> Option<String> {
    suggestion(written, names).map(|name| format!("did you mean `{name}`?"))
}

fn unmatched(entry: &CheckedOverride, glob: &str, at: &Origin, what: &str, help: String) -> Breach {
    Breach {
        message: format!("`{glob}` in the override \"{}\" matches no {what}", entry.reason),
        help: Some(help),
        location: at.location().cloned(),
    }
}
