//! A `[[binding]]`, and what it does to a descriptor.

use kernelsmith_context::Context;
use kernelsmith_model::sets::{self, Descriptor, Stages};
use kernelsmith_model::{BindingKind, Result};

use crate::file_selector::FileSelector;
use crate::glob::Globs;
use crate::layouts::ShaderModule;
use crate::mistakes::Mistakes;
use crate::settings::{BindingLayout, Table, keys_without};
use crate::written::Origin;

/// A checked `[[binding]]`.
#[derive(Debug)]
pub(crate) struct CheckedBinding {
    name: Globs,
    source: Vec<FileSelector>,
    visibility: Option<Stages>,
    dynamic_offset: Option<bool>,
    filterable: Option<bool>,
    count: Option<u32>,
    /// Those of the four above that are set.
    pub(crate) keys: Vec<&'static str>,
    pub(crate) origin: Origin,
}

impl CheckedBinding {
    pub(crate) fn check(
        BindingLayout { keys, origin }: &BindingLayout,
        context: &Context,
        mistakes: &mut Mistakes,
    ) -> Self {
        let checked = Self {
            name: mistakes.value_of(Globs::on_names(&keys.name)).unwrap_or_default(),
            source: FileSelector::check_all(&keys.source, &context.workspace, mistakes),
            visibility: keys.visibility.as_ref().map(|names| {
                let mut stages = Stages::default();
                for name in names {
                    match Stages::named(&name.value) {
                        Ok(stage) => stages |= stage,
                        Err(unknown) => mistakes.add(name.origin.unknown_name(&unknown)),
                    }
                }
                stages
            }),
            dynamic_offset: keys.dynamic_offset,
            filterable: keys.filterable,
            count: keys.count,
            keys: keys_without(&keys.keys_set(), &["name", "source"]),
            origin: origin.clone(),
        };
        if keys.name.is_empty() {
            let help = "name its variable, or a glob such as `\"shadow_*\"`";
            mistakes.add(origin.mistake("this [[binding]] has no `name`").help(help));
        }
        if checked.keys.is_empty() {
            let help = "set `visibility`, `dynamic_offset`, `filterable` or `count`";
            mistakes.add(origin.mistake("this [[binding]] sets nothing").help(help));
        }
        if keys.count == Some(0) {
            mistakes.add(origin.mistake("an array has at least one binding"));
        }
        checked
    }

    pub(crate) fn selects(&self, descriptor: &Descriptor, module: &ShaderModule<'_>) -> bool {
        let is_source = |selector: &FileSelector| {
            selector.matches_module(&module.unit.name, &module.unit.origin)
        };
        self.name.matches(&descriptor.name)
            && (self.source.is_empty() || self.source.iter().any(is_source))
    }

    /// Returns the keys that have a meaning for `descriptor`. One glob may fit several kinds.
    pub(crate) fn apply(
        &self,
        descriptor: &mut Descriptor,
        module: &ShaderModule<'_>,
    ) -> Result<Vec<&'static str>> {
        let mut applied = Vec::new();
        if let Some(stages) = self.visibility {
            let name = &descriptor.name;
            let hidden = sets::users(name, module.interface).without(stages);
            if let Some(stage) = hidden.names().first() {
                let source = &module.unit.origin;
                let title = format!(
                    "`visibility` hides `{name}` from the {stage} stage of {source}, which uses it"
                );
                let help = format!("add \"{stage}\", or choose the shaders with `source`");
                return Err(self.origin.mistake(title).help(help));
            }
            descriptor.stages = stages;
            applied.push("visibility");
        }
        if let Some(is_dynamic) = self.dynamic_offset
            && matches!(
                descriptor.binding.kind,
                BindingKind::UniformBuffer | BindingKind::StorageBuffer
            )
        {
            descriptor.has_dynamic_offset = is_dynamic;
            applied.push("dynamic_offset");
        }
        if let Some(is_filterable) = self.filterable
            && descriptor.set_filterable(is_filterable)
        {
            applied.push("filterable");
        }
        if self.count.is_some() && descriptor.is_unsized {
            descriptor.binding.count = self.count;
            applied.push("count");
        }
        Ok(applied)
    }
}
