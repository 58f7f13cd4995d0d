//! `unused-override`: an override, or one entry of its selectors, that selects nothing and so guards
//! nothing.

use kernelsmith_config::{CheckedOverride, FileSelector, Globs, Origin, Written};
use kernelsmith_model::{Backend, Kernel, Level, Module, Reading, Rule, Target, suggestion};

use super::{Breach, Check, Definition};
use crate::LintInput;

pub(super) const RULE: Definition =
    Definition { level: Level::Warn, limit: 0, check: Check::Special };

const REMOVE: &str = "remove it; if it is for another build of this script, name that in `build`";

/// The unused parts of an override that applies to this build.
pub(crate) fn check(input: LintInput<'_>, entry: &CheckedOverride) -> Vec<Breach> {
    let selection = Selection { input, entry };
    let mut breaches = selection.rules_for_no_kernel();
    if !entry.shared {
        breaches.extend(selection.misspelt_targets());
        breaches.extend(selection.targets_of_other_backends());
        breaches.extend(selection.unused_sources_and_kernels());
    }
    breaches
}

/// The entries of the `build` selector that name no build of the script.
pub(crate) fn check_builds(input: LintInput<'_>, entry: &CheckedOverride) -> Vec<Breach> {
    let Some(names) = &input.policy.builds else { return Vec::new() };
    let builds = || names.iter().map(String::as_str);
    let unused = entry.build.each().filter(|(_, glob)| !builds().any(|name| glob.matches(name)));
    let explain = |(text, _): (Written<&str>, _)| {
        let advice = "if the script has such a build, list the names of all its builds in `builds`";
        let help = did_you_mean(text.value, builds())
            .map_or(advice.into(), |it| format!("{it} Or, {advice}"));
        unmatched(entry, text.value, "build", help, &text.origin)
    };
    unused.filter(|_| !entry.shared).map(explain).collect()
}

#[derive(Clone, Copy)]
struct Selection<'a> {
    input: LintInput<'a>,
    entry: &'a CheckedOverride,
}

impl<'a> Selection<'a> {
    /// The figures of the backends and targets that the override selects.
    fn readings(self) -> impl Iterator<Item = Reading<'a>> {
        self.input.readings().filter(move |it| self.entry.selects_backend_and_target(*it))
    }

    /// A `kernel` selector never matches a finding that is about a whole file.
    fn rules_for_no_kernel(self) -> Vec<Breach> {
        let Self { entry, .. } = self;
        let lints = entry.lints.iter().filter(|(rule, _)| {
            let is_of_image = matches!(super::definition(**rule).check, Check::Image(_));
            !entry.kernel.is_empty() && (is_of_image || **rule == Rule::BinarySize)
        });
        let explain = |(rule, lint): (_, &Written<_>)| {
            Breach {
            message: format!("`{rule}` in the override \"{}\" has no effect", entry.reason),
            help: Some("the rule's findings belong to no kernel; set it in an override that has no `kernel`".to_owned()),
            location: lint.origin.location().cloned(),
        }
        };
        lints.map(explain).collect()
    }

    /// Any target may be built on another machine. But `sm_90` is a mistake if `sm_90a` is built.
    fn misspelt_targets(self) -> Vec<Breach> {
        let Self { input, entry } = self;
        let misspelt = entry.target.each().filter_map(|(text, glob)| {
            let named: Target = text.value.parse().ok()?;
            let is_near = |it: &Reading<'_>| {
                entry.backend.selects([it.module.backend.as_str()])
                    && is_same_processor(&named, &it.image.target)
                    && !entry.selects_backend_and_target(*it)
            };
            let built = &input.readings().find(is_near)?.image.target;
            let help = format!("this build has `{built}`; name that, or both with a `*`");
            let is_built = input.readings().any(|it| {
                glob.matches(&it.image.target.to_string())
                    || it.device().is_some_and(|it| glob.matches(it))
            });
            (!is_built).then(|| unmatched(entry, text.value, "target", help, &text.origin))
        });
        misspelt.collect()
    }

    /// No machine builds `gfx90a` with CUDA.
    fn targets_of_other_backends(self) -> Vec<Breach> {
        let entry = self.entry;
        let foreign = entry.target.each().filter(|(text, glob)| {
            let is_measured =
                self.readings().filter_map(|it| it.device()).any(|it| glob.matches(it));
            let mut backends =
                Backend::ALL.iter().filter(|it| entry.backend.selects([it.as_str()]));
            !is_measured && !backends.any(|it| may_have_target(*it, text.value))
        });
        let explain = |(text, _): (Written<&str>, _)| {
            let help = "correct `backend` or `target`".to_owned();
            unmatched(entry, text.value, "target of its backend", help, &text.origin)
        };
        foreign.map(explain).collect()
    }

    fn unused_sources_and_kernels(self) -> Vec<Breach> {
        let entry = self.entry;
        if self.readings().next().is_none() {
            return Vec::new();
        }
        let sources = self.input.modules.iter().flat_map(|it| [&*it.source, &*it.name]);
        let unused = entry.source.iter().filter(|glob| !self.has_file_for(glob));
        let mut breaches: Vec<_> = unused
            .map(|FileSelector { text, .. }| {
                let help = did_you_mean(&text.value, sources.clone()).unwrap_or(REMOVE.into());
                unmatched(entry, &text.value, "source or header", help, &text.origin)
            })
            .collect();
        if entry.source.is_empty() || breaches.len() < entry.source.len() {
            breaches.extend(self.unused_kernels());
        }
        breaches
    }

    fn unused_kernels(self) -> Vec<Breach> {
        let Self { input, entry } = self;
        let candidates = (!entry.kernel.is_empty()).then(|| self.candidates()).flatten();
        let Some(candidates) = candidates else { return Vec::new() };
        let all = || input.readings().flat_map(|reading| reading.kernels());
        let explain = |(text, glob): (Written<&str>, Globs)| {
            let help = if all().any(|kernel| glob.names(kernel)) {
                "the override's other selectors exclude that kernel".to_owned()
            } else {
                did_you_mean(text.value.trim_matches('*'), all().map(Kernel::base_name))
                    .map_or(REMOVE.to_owned(), |question| format!("{question} If not, remove it"))
            };
            unmatched(entry, text.value, "kernel", help, &text.origin)
        };
        let unused =
            entry.kernel.each().filter(|(_, glob)| !candidates.iter().any(|it| glob.names(it)));
        unused.map(explain).collect()
    }

    /// The kernels that the selectors other than `kernel` let through. `None` if some are unknown.
    fn candidates(self) -> Option<Vec<&'a Kernel>> {
        let sources = &self.entry.source;
        // Any module may include a header.
        let is_for_header = |glob| !self.has_module_for(glob) && self.has_file_for(glob);
        let has_header = sources.iter().any(is_for_header);
        let selects = |name, source| {
            sources.is_empty() || sources.iter().any(|glob| glob.matches_module(name, source))
        };
        // These findings lie at an instruction, which any kernel may get from a header.
        let is_for_sites = self.entry.lints.iter().any(|(rule, _)| {
            matches!(
                rule,
                Rule::GlobalAddressSpace | Rule::DoublePrecision | Rule::LocalMemoryInLoop
            )
        });
        let may_lie_in_source = |kernel: &Kernel| {
            has_header && (is_for_sites || kernel.location.is_none())
                || files_of(kernel).any(|file| sources.iter().any(|it| it.matches_file(file)))
        };
        let mut kernels = Vec::new();
        for reading in self.readings() {
            let is_selected = selects(&reading.module.name, &reading.module.source);
            if (is_selected || has_header) && reading.image.kernels_unknown {
                return None;
            }
            // The override may excuse a kernel for being absent here.
            let excuses_absence = self.entry.lints.contains_key(&Rule::MissingKernel);
            let images = reading.module.measured_images().filter(|_| excuses_absence);
            let all = reading.kernels().iter().chain(images.flat_map(|image| &image.kernels));
            kernels.extend(all.filter(|it| is_selected || may_lie_in_source(it)));
        }
        (!self.unbuilt().any(|(name, source)| has_header || selects(name, source)))
            .then_some(kernels)
    }

    /// The name and the source of each module whose kernels are unknown: it is disabled, or a stub.
    fn unbuilt(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let stubs = self.input.modules.iter().filter(|module| module.stub);
        let stubs = stubs.map(|it| (it.backend, &*it.name, &*it.source));
        let left_out = self.input.left_out.iter().map(|it| (it.backend, &*it.name, &*it.source));
        let all = stubs.chain(left_out);
        all.filter(move |(backend, ..)| self.entry.backend.selects([backend.as_str()]))
            .map(|(_, name, source)| (name, source))
    }

    fn has_module_for(self, glob: &FileSelector) -> bool {
        let built = self
            .input
            .modules
            .iter()
            .filter(|it| self.entry.backend.selects([it.backend.as_str()]));
        let mut all = built.map(|it| (&*it.name, &*it.source)).chain(self.unbuilt());
        // A disabled source is not expanded into its variants.
        let parent = glob.text.value.rsplit_once('/').map(|(parent, _)| parent);
        all.any(|(name, source)| glob.matches_module(name, source))
            || self.unbuilt().any(|(name, _)| Some(name) == parent)
    }

    fn has_file_for(self, glob: &FileSelector) -> bool {
        let LintInput { modules, products, .. } = self.input;
        let inputs = products.iter().flat_map(|product| &product.inputs);
        let read = inputs.flat_map(|it| it.own.read.iter().chain(it.system.read.iter()));
        // An exported module does not say which headers it includes.
        let has_unknown_headers = self.unbuilt().next().is_some()
            || products.iter().any(|it| it.inputs.is_empty() && !it.module.prebuilt);
        self.has_module_for(glob)
            || modules.iter().flat_map(located_files).chain(read).any(|it| glob.matches_file(it))
            || has_unknown_headers && glob.may_match_a_header()
    }
}

/// The files that the module's findings can lie in.
fn located_files(module: &Module) -> impl Iterator<Item = &str> {
    let warned = module.warnings.iter().filter_map(|it| Some(&*it.location.as_ref()?.file));
    module.readings().flat_map(|it| it.kernels()).flat_map(files_of).chain(warned)
}

fn files_of(kernel: &Kernel) -> impl Iterator<Item = &str> {
    let accesses = kernel.generic_sites.iter().filter_map(|site| site.location.as_ref());
    let in_loops = kernel.loop_sites.iter().filter_map(|site| site.location.as_ref());
    kernel
        .location
        .iter()
        .chain(accesses)
        .chain(in_loops)
        .chain(&kernel.double_sites)
        .map(|it| &*it.file)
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
    let accepts = kernelsmith_config::plan::Language::of(backend).accepts;
    examples.iter().filter_map(|it| it.parse().ok()).any(|it| accepts(&it))
}

fn is_same_processor(a: &Target, b: &Target) -> bool {
    match (a, b) {
        (Target::Cuda(a), Target::Cuda(b)) => a.capability == b.capability,
        (Target::Amd(a), Target::Amd(b)) => a.processor() == b.processor(),
        _ => false,
    }
}

fn did_you_mean<'a>(written: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    suggestion(written, names).map(|name| format!("did you mean `{name}`?"))
}

fn unmatched(entry: &CheckedOverride, glob: &str, what: &str, help: String, at: &Origin) -> Breach {
    Breach {
        message: format!("`{glob}` in the override \"{}\" matches no {what}", entry.reason),
        help: Some(help),
        location: at.location().cloned(),
    }
}
