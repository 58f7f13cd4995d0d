//! The layouts of a build's shaders: what they declare, shared between them, with `[[binding]]` applied.

use kernelsmith_context::Context;
use kernelsmith_model::sets::{self, Descriptor, Layouts, ModuleLayout};
use kernelsmith_model::{Binding, Interface, Result, SampleType, SamplerKind};

use crate::checked::CheckedBinding;
use crate::config::Config;
use crate::mistakes::Mistakes;
use crate::plan::Unit;
use crate::settings::keys_without;

/// A module with `bindings` that has entry points.
pub struct ShaderModule<'a> {
    pub unit: &'a Unit,
    pub interface: &'a Interface,
}

/// If `modules` are `all` that the settings may be for, a setting with no effect gets a warning.
pub fn settle(
    modules: &[ShaderModule<'_>],
    are_all: bool,
    config: &Config,
    context: &Context,
) -> Result<Layouts> {
    let mut declared = Vec::new();
    for module in modules {
        declared.push(sets::declared(module.interface));
    }
    sets::share(&mut declared);

    let mut mistakes = Mistakes::default();
    for entry in &config.binding_layouts {
        let applied = mistakes.value_of(apply(entry, modules, &mut declared));
        if are_all && let Some(applied) = applied {
            warn_if_idle(entry, &applied, context);
        }
    }
    let mut layouts = Vec::new();
    for (module, descriptors) in modules.iter().zip(&declared) {
        mistakes.check(check_samplers(module, descriptors, config));
        layouts.push((module.unit.id(), ModuleLayout::of(module.interface, descriptors)));
    }
    mistakes.finish()?;
    Ok(Layouts::from_iter(layouts))
}

/// Returns the keys that had a meaning anywhere.
fn apply(
    entry: &CheckedBinding,
    modules: &[ShaderModule<'_>],
    declared: &mut [Vec<Descriptor>],
) -> Result<Vec<&'static str>> {
    let mut applied = Vec::new();
    for (module, descriptors) in modules.iter().zip(declared) {
        for descriptor in descriptors {
            if entry.selects(descriptor, module) {
                applied.append(&mut entry.apply(descriptor, module)?);
            }
        }
    }
    Ok(applied)
}

fn warn_if_idle(entry: &CheckedBinding, applied: &[&str], context: &Context) {
    for key in keys_without(&entry.keys, applied) {
        let what = match key {
            "dynamic_offset" => "buffer",
            "filterable" => "sampler or texture of floats",
            "count" => "array without a length",
            _ => "variable",
        };
        let text = format!(
            "`{key}` has no effect: no shader with `bindings` has a {what} that this [[binding]] selects"
        );
        entry.origin.warn(context, &text);
    }
}

/// No pipeline can be made in which a sampler that may filter reads a texture that cannot be filtered.
fn check_samplers(
    module: &ShaderModule<'_>,
    settled: &[Descriptor],
    config: &Config,
) -> Result<()> {
    if settled.iter().any(|other| other.binding.sampler == Some(SamplerKind::NonFiltering)) {
        return Ok(());
    }
    let is_filtered = |binding: &Binding| {
        binding.texture.as_ref().is_some_and(|texture| texture.sample_type == SampleType::Float)
    };
    for descriptor @ Descriptor { name, binding, .. } in settled {
        if is_filtered(&module.interface.resources[name])
            && !is_filtered(binding)
            && let Some(entry) =
                config.binding_layouts.iter().rfind(|it| it.selects(descriptor, module))
        {
            let source = &module.unit.origin;
            let title = format!(
                "`{name}` cannot be filtered, and {source} reads it with a sampler that may filter"
            );
            return Err(entry.origin.mistake(title).help("add that sampler to `name`"));
        }
    }
    Ok(())
}
