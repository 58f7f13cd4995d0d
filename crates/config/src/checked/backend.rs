//! A backend's table, such as `[cuda]`.

use std::path::PathBuf;

use kernelsmith_context::{Context, Variable};
use kernelsmith_model::Backend;

use super::bindings::check_instances;
use super::options::{is_enabled, make_portable, target_list};
use crate::mistakes::Mistakes;
use crate::settings::{CompileOptions, Options, Table};
use crate::targets::{self, TargetChoice, TargetList};
use crate::versions::Versions;
use crate::written::{Origin, Written};

/// A backend's table.
#[derive(Clone, Debug, Default)]
pub struct BackendConfig {
    pub enabled: bool,
    pub optional: bool,
    /// The files to compile, for a backend with a compiler per language. It is filled in when the
    /// compilers of a planned build are looked for.
    pub sources: Vec<String>,
    pub require_targets: bool,
    pub compiler: Option<Written<PathBuf>>,
    pub targets: Option<TargetList>,
    /// The targets of the crate's own settings, which a variable may have replaced in `targets`.
    pub own_targets: Option<TargetList>,
    /// More targets of the crate's own, for some versions of the compiler.
    targets_by_compiler: Vec<(Written<TargetChoice>, Versions)>,
    /// The devices to measure the images for.
    pub measure: Vec<Written<String>>,
    pub options: CompileOptions,
}

impl BackendConfig {
    pub(crate) fn check(
        backend: Backend,
        options: Options,
        context: &Context,
        mistakes: &mut Mistakes,
    ) -> Self {
        let Options { mut choices, mut compile } = options;
        let own_targets = target_list(&choices).unwrap_or_default();
        let variable = Variable::targets(backend);
        if let Some(value) = context.env.text(&variable) {
            choices.targets = Some(vec![Written { value, origin: Origin::Variable(variable) }]);
        }
        let targets = mistakes.value_of(target_list(&choices)).flatten();
        let mut targets_by_compiler = Vec::new();
        for (name, versions) in &choices.targets_by_compiler {
            let target = mistakes.value_of(targets::parse(&versions.with(name.clone())));
            if let (Some(target), Some(range)) =
                (target, mistakes.value_of(Versions::parse(versions)))
            {
                targets_by_compiler.push((versions.with(TargetChoice::Exactly(target)), range));
            }
        }
        let enabled = is_enabled(&choices, context, mistakes);

        // The file's keys were checked as it was read, so these are the builder's.
        let mut foreign = compile.keys_foreign_to(&backend);
        foreign.extend_from_slice(&choices.keys_foreign_to(&backend));
        for key in &foreign {
            mistakes.add(Origin::Builder.mistake(format!("{backend} takes no `{key}`")));
        }
        mistakes.check(check_instances(&compile.instantiate, &Origin::Builder));
        make_portable(&mut compile, context);
        Self {
            enabled,
            optional: choices.optional.unwrap_or(false),
            sources: Vec::new(),
            require_targets: choices.require_targets.unwrap_or(false),
            compiler: choices.compiler,
            measure: choices.measure.unwrap_or_default(),
            targets,
            own_targets,
            targets_by_compiler,
            options: compile,
        }
    }

    /// The `named` targets, with those that the settings add for this `version` of the compiler. A
    /// variable's list stays as it is.
    pub fn with_targets_for(&self, version: &str, named: Option<TargetList>) -> Option<TargetList> {
        let mut choices = named.map(|list| list.0).unwrap_or_default();
        if !choices.iter().any(|choice| matches!(choice.origin, Origin::Variable(_))) {
            for (target, versions) in &self.targets_by_compiler {
                if versions.contains(version) {
                    choices.push(target.clone());
                }
            }
        }
        if choices.is_empty() { None } else { Some(TargetList(choices)) }
    }
}
