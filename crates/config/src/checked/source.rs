//! A `[[source]]` entry.

use kernelsmith_context::{Context, Triple};
use kernelsmith_model::{Backend, CudaTarget, Target, UnknownName};

use super::bindings::check_instances;
use super::options::{is_enabled, make_portable, target_list};
use crate::glob::Globs;
use crate::identifier::is_identifier;
use crate::mistakes::Mistakes;
use crate::settings::{
    BackendKeys, CompileOptions, Options, Source, Table, Variants, keys_without,
};
use crate::targets::{self, TargetList};
use crate::versions::Versions;
use crate::written::{Origin, Written};

/// A `[[source]]` entry.
#[derive(Clone, Debug)]
pub struct SourceConfig {
    pub origin: Origin,
    pub files: Globs,
    /// The entry's Cargo feature is on, and its `os` includes the target's.
    pub enabled: bool,
    pub backends: Option<Vec<Backend>>,
    pub link: Option<bool>,
    /// The entry is for C and C++ files alone.
    pub is_for_host: bool,
    pub variants: Option<Written<Variants>>,
    pub targets: Option<TargetList>,
    pub range: TargetRange,
    pub compiler_versions: Option<Versions>,
    pub cfg: Option<String>,
    pub options: CompileOptions,
}

impl SourceConfig {
    pub(crate) fn check(source: Source, context: &Context, mistakes: &mut Mistakes) -> Self {
        let Source { keys, options, origin } = source;
        let files = mistakes.value_of(Globs::on_paths(&keys.files)).unwrap_or_default();
        let targets = mistakes.value_of(target_list(&options.choices)).flatten();
        let range = TargetRange {
            min: check_bound(keys.min_target.as_ref(), mistakes),
            max: check_bound(keys.max_target.as_ref(), mistakes),
        };
        let compiler_versions =
            keys.compiler_version.and_then(|text| mistakes.value_of(Versions::parse(&text)));
        let mut is_for_this_system = true;
        if let Some(systems) = &keys.os {
            if systems.is_empty() {
                origin.warn(context, "`os` is empty, so the entry's files are never built");
            }
            is_for_this_system = lists_target_system(systems, context, mistakes);
        }
        if let Some(Written { value: cfg, origin }) = &keys.cfg
            && !is_identifier(cfg)
        {
            mistakes.add(origin.mistake(format!("`{cfg}` cannot be the name of a cfg")));
        }
        refuse_keys_of_backend(&options, mistakes);
        mistakes.check(check_instances(&options.compile.instantiate, &origin));
        let enabled = is_enabled(&options.choices, context, mistakes) && is_for_this_system;
        let mut options = options.compile;
        make_portable(&mut options, context);
        Self {
            origin,
            files,
            enabled,
            backends: keys.backend,
            link: keys.link,
            is_for_host: keys.host == Some(true),
            compiler_versions,
            variants: keys.variants,
            targets,
            range,
            cfg: keys.cfg.map(|cfg| cfg.value),
            options,
        }
    }
}

fn check_bound(text: Option<&Written<String>>, mistakes: &mut Mistakes) -> Option<Target> {
    mistakes.value_of(targets::parse(text?))
}

fn lists_target_system(
    systems: &[Written<String>],
    context: &Context,
    mistakes: &mut Mistakes,
) -> bool {
    let mut is_listed = false;
    for system in systems {
        match UnknownName::find("system", &system.value, Triple::SYSTEMS) {
            Ok(at) => is_listed |= Triple::SYSTEMS[at] == context.platform.target.os(),
            Err(unknown) => mistakes.add(system.origin.unknown_name(&unknown)),
        }
    }
    is_listed
}

fn refuse_keys_of_backend(options: &Options, mistakes: &mut Mistakes) {
    let mut keys = keys_without(&options.choices.keys_set(), BackendKeys::PER_SOURCE);
    if options.compile.source_fallback.is_some() {
        keys.push("source_fallback");
    }
    for key in &keys {
        let title = format!("`{key}` is for a whole backend, and not for some files");
        mistakes.add(Origin::Builder.mistake(title));
    }
}

/// Bounds on the targets of one family. Targets of other families are always in range.
#[derive(Clone, Debug, Default)]
pub struct TargetRange {
    pub min: Option<Target>,
    pub max: Option<Target>,
}

impl TargetRange {
    pub fn contains(&self, target: &Target) -> bool {
        let target = generation(target);
        let is_below = self.min.as_ref().is_some_and(|min| target < generation(min));
        let is_above = self.max.as_ref().is_some_and(|max| target > generation(max));
        !is_below && !is_above
    }
}

/// `sm_90a` and `compute_90` are within `max_target = "sm_90"`.
fn generation(target: &Target) -> Target {
    match target {
        Target::Cuda(cuda) => Target::Cuda(CudaTarget::sm(cuda.capability)),
        other => other.clone(),
    }
}
