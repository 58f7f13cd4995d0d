//! Reads a finished Vulkan module with its unit's settings, whoever compiled it.

use kernelsmith_config::plan::Unit;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::{
    Binding, BindingKind, CompilerWarning, Error, ErrorCode, Image, Interface, Result,
};

/// `bytes` with the values of `specialize`, if that has any.
fn specialized(bytes: &[u8], unit: &Unit) -> Result<Option<Vec<u8>>> {
    let values = &unit.options.specialize;
    if values.is_empty() {
        return Ok(None);
    }
    match kernelsmith_spirv::specialized(bytes, values) {
        Ok(specialized) => Ok(Some(specialized)),
        Err(why) => {
            let title = format!("`specialize` does not fit {}: {why}", unit.origin);
            Err(Error::new(ErrorCode::InvalidConfig, title))
        }
    }
}

fn unreadable(unit: &Unit, why: &Malformed) -> Error {
    Error::new(ErrorCode::BadOutput, format!("cannot read the SPIR-V of {}: {why}", unit.origin))
}

/// Gives `image`, which was read from `bytes`, the figures that it has with the values of `specialize`.
pub(super) fn assume_values(image: &mut Image, bytes: &[u8], unit: &Unit) -> Result<()> {
    let Some(specialized) = specialized(bytes, unit)? else { return Ok(()) };
    let mut assumed = kernelsmith_spirv::read(&specialized, image.target.clone())
        .map_err(|why| unreadable(unit, &why))?;
    if let Some(module) = &mut assumed.spirv
        && let Some(shipped) = &image.spirv
    {
        let shipped = &shipped.specialization_constants;
        for (constant, shipped) in module.specialization_constants.iter_mut().zip(shipped) {
            let value = std::mem::replace(&mut constant.default, shipped.default.clone());
            let is_set = unit.options.specialize.keys().any(|key| constant.is_named(key));
            constant.assumed = is_set.then_some(value);
        }
    }
    *image = assumed;
    Ok(())
}

/// Says in `image`, which was read from `bytes`, whether its bindings can offer it to wgpu.
pub(super) fn find_naga_obstacle(image: &mut Image, bytes: &[u8], unit: &Unit) -> Result<()> {
    if unit.options.has_bindings()
        && let Some(module) = &mut image.spirv
    {
        let specialized = specialized(bytes, unit)?;
        module.naga_obstacle =
            kernelsmith_spirv::naga_obstacle(specialized.as_deref().unwrap_or(bytes))
                .map_err(|why| unreadable(unit, &why))?;
    }
    Ok(())
}

pub(super) fn interface(bytes: &[u8], unit: &Unit) -> Result<Interface> {
    let specialized = specialized(bytes, unit)?;
    kernelsmith_spirv::interface(specialized.as_deref().unwrap_or(bytes))
        .map_err(|why| unreadable(unit, &why))
}

/// As [`interface`], for a module whose debug information has the structs of its vertex inputs.
pub(super) fn declared_interface(bytes: &[u8], unit: &Unit) -> Result<Interface> {
    let mut interface = interface(bytes, unit)?;
    for (name, entry) in &mut interface.entry_points {
        for buffer in &mut entry.vertex_buffers {
            buffer.declared_as = kernelsmith_spirv::input_struct(bytes, name)
                .map_err(|why| unreadable(unit, &why))?;
        }
    }
    Ok(interface)
}

/// Whether each slot has one resource. It has not in an HLSL file whose entry points each have their
/// own `register(t0)`.
pub(super) fn fits_one_layout(interface: &Interface) -> bool {
    let mut slots = Vec::new();
    for binding in interface.resources.values() {
        if !is_one_resource(binding) || slots.contains(&binding.slot()) {
            return false;
        }
        slots.push(binding.slot());
    }
    true
}

/// A texture and a sampler of one number are how HLSL writes a combined image sampler.
fn is_one_resource(binding: &Binding) -> bool {
    binding.aliases.len() <= usize::from(binding.kind == BindingKind::CombinedImageSampler)
}

/// A warning for each slot in which an entry point uses descriptors that cannot be one. GLSL aliases
/// a buffer on purpose, but in HLSL it is `t0` and `u0` that became the same binding.
pub(super) fn collisions(image: &Image, is_hlsl: bool) -> Vec<CompilerWarning> {
    let mut warnings = Vec::new();
    for kernel in &image.kernels {
        let Some(shader) = &kernel.shader else { continue };
        for slot in shader.bindings.chunk_by(|a, b| a.slot() == b.slot()) {
            if matches!(slot, [only] if is_one_resource(only)) {
                continue;
            }
            let cure = if is_hlsl {
                "Vulkan ignores the letter of an HLSL register, so give each another number, or a `[[vk::binding(N)]]`"
            } else if slot.len() > 1 {
                "one descriptor cannot be of several types, so give each another binding"
            } else {
                continue;
            };
            let (set, binding) = slot[0].slot();
            let message = format!("{} share binding {binding} of set {set}: {cure}", names(slot));
            warnings.push(CompilerWarning { location: kernel.location.clone(), message });
        }
    }
    warnings
}

/// The variables of all `bindings`, as a list for a message.
fn names(bindings: &[Binding]) -> String {
    let mut names = Vec::new();
    for binding in bindings {
        let mention = |name: &str| {
            if name.is_empty() { format!("a {}", binding.kind) } else { format!("`{name}`") }
        };
        names.push(mention(binding.name.as_deref().unwrap_or_default()));
        for alias in &binding.aliases {
            names.push(mention(alias));
        }
    }
    names.join(", ")
}
