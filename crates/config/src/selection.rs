//! Checked backend tables and `[[source]]` entries.

use std::path::PathBuf;

use kernelsmith_context::{Context, Triple, Variable};
use kernelsmith_model::{Backend, CudaTarget, Error, Result, Target, UnknownName};

use crate::options::BackendKeys;
use crate::targets::{self, TargetList};
use crate::{CompileOptions, Globs, Options, Origin, Source, Table, Variants, Written};

/// A backend's table.
#[derive(Clone, Debug, Default)]
pub struct BackendConfig {
    pub enabled: bool,
    pub optional: bool,
    pub require_targets: bool,
    pub compiler: Option<Written<PathBuf>>,
    pub targets: Option<TargetList>,
    /// The targets of the crate's own settings, which a variable may have replaced in `targets`.
    pub own_targets: Option<TargetList>,
    /// The devices to measure the images for.
    pub measure: Vec<Written<String>>,
    pub options: CompileOptions,
}

impl BackendConfig {
    pub fn check(backend: Backend, options: Options, context: &Context) -> Result<Self> {
        let Options { mut choices, compile } = options;
        let own_targets = target_list(&choices).unwrap_or_default();
        let variable = Variable::targets(backend);
        if let Some(value) = context.env.text(&variable) {
            choices.targets = Some(vec![Written { value, origin: Origin::Variable(variable) }]);
        }
        let foreign =
            compile.keys_foreign_to(&backend).into_iter().chain(choices.keys_foreign_to(&backend));
        let foreign =
            foreign.map(|key| Origin::Builder.mistake(format!("{backend} takes no `{key}`")));
        let checked = Error::both(target_list(&choices), is_enabled(&choices, context));
        let instances = crate::bindings::check_instances(&compile.instantiate, &Origin::Builder);
        let ((targets, enabled), ()) =
            Error::both(checked, Error::all(foreign.chain(instances.err())))?;
        Ok(Self {
            enabled,
            optional: choices.optional.unwrap_or(false),
            require_targets: choices.require_targets.unwrap_or(false),
            compiler: choices.compiler,
            measure: choices.measure.unwrap_or_default(),
            targets,
            own_targets,
            options: portable(compile, context),
        })
    }
}

/// A `[[source]]` entry.
#[derive(Clone, Debug)]
pub struct SourceConfig {
    pub origin: Origin,
    pub files: Globs,
    /// The entry's Cargo feature is on, and its `os` includes the target's.
    pub enabled: bool,
    pub backends: Option<Vec<Backend>>,
    pub link: Option<bool>,
    pub variants: Option<Written<Variants>>,
    pub targets: Option<TargetList>,
    pub range: TargetRange,
    pub cfg: Option<String>,
    pub options: CompileOptions,
}

impl SourceConfig {
    pub fn check(source: Source, context: &Context) -> Result<Self> {
        let Source { keys, options: Options { choices, compile }, origin } = source;
        let mut mistakes = Vec::new();
        let mut bound = |text: Option<Written<String>>| {
            targets::parse(&text?).map_err(|e| mistakes.push(e)).ok()
        };
        let range = TargetRange { min: bound(keys.min_target), max: bound(keys.max_target) };
        let is_for_this_system = keys.os.is_none_or(|systems| {
            if systems.is_empty() {
                origin.warn(context, "`os` is empty, so the entry's files are never built");
            }
            let systems = Error::gather(systems.iter().map(system));
            let systems = systems.map_err(|error| mistakes.push(error)).unwrap_or_default();
            systems.contains(&context.platform.target.os())
        });
        mistakes.extend(
            keys.cfg.iter().filter(|cfg| !is_identifier(&cfg.value)).map(|cfg| {
                cfg.origin.mistake(format!("`{}` cannot be the name of a cfg", cfg.value))
            }),
        );
        let whole_backend =
            choices.keys_set().into_iter().filter(|key| !BackendKeys::PER_SOURCE.contains(key));
        let whole_backend = whole_backend.chain(compile.source_fallback.map(|_| "source_fallback"));
        mistakes.extend(whole_backend.map(|key| {
            Origin::Builder
                .mistake(format!("`{key}` is for a whole backend, and not for some files"))
        }));
        mistakes.extend(crate::bindings::check_instances(&compile.instantiate, &origin).err());
        let enabled = crate::keep(is_enabled(&choices, context), &mut mistakes);
        let lists = Error::both(Globs::on_paths(&keys.files), target_list(&choices));
        let ((files, targets), ()) = Error::both(lists, Error::all(mistakes))?;
        Ok(Self {
            origin,
            files,
            enabled: enabled && is_for_this_system,
            backends: keys.backend,
            link: keys.link,
            variants: keys.variants,
            targets,
            range,
            cfg: keys.cfg.map(|cfg| cfg.value),
            options: portable(compile, context),
        })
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
        // `sm_90a` and `compute_90` are within `max_target = "sm_90"`.
        let generation = |target: &Target| match target {
            Target::Cuda(cuda) => Target::Cuda(CudaTarget::sm(cuda.capability)),
            other => other.clone(),
        };
        let target = generation(target);
        let is_below = self.min.as_ref().is_some_and(|min| target < generation(min));
        let is_above = self.max.as_ref().is_some_and(|max| target > generation(max));
        !is_below && !is_above
    }
}

pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn is_enabled(choices: &BackendKeys, context: &Context) -> Result<bool> {
    let is_on = choices
        .feature
        .as_ref()
        .map_or(Ok(true), |feature| crate::features::is_on(feature, context))?;
    Ok(is_on && choices.enabled.unwrap_or(true))
}

fn target_list(choices: &BackendKeys) -> Result<Option<TargetList>> {
    let parse = |texts: &Vec<Written<String>>| {
        TargetList::parse(texts, texts.first().map_or(&Origin::Builder, |text| &text.origin))
    };
    choices.targets.as_ref().map(parse).transpose()
}

fn system(name: &Written<String>) -> Result<&'static str> {
    match UnknownName::find("system", &name.value, Triple::SYSTEMS) {
        Ok(at) => Ok(Triple::SYSTEMS[at]),
        Err(unknown) => Err(name.origin.mistake(unknown.problem()).help(unknown.help())),
    }
}

/// Include folders as compilers are given them, so that no cache key holds the checkout's path.
fn portable(mut options: CompileOptions, context: &Context) -> CompileOptions {
    for folder in &mut options.include {
        *folder = context.workspace.argument(&context.workspace.portable(&folder));
    }
    options
}
