//! Reads a finished Vulkan module with its unit's settings, whoever compiled it.

use kernelsmith_config::plan::Unit;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Binding, CompilerWarning, Error, ErrorCode, Image, Interface, Result};

/// `bytes` with the values of `specialize`, if that has any.
fn specialized(bytes: &[u8], unit: &Unit) -> Result<Option<Vec<u8>>> {
    let values = &unit.options.specialize;
    let specialized =
        (!values.is_empty()).then(|| kernelsmith_spirv::specialized(bytes, values)).transpose();
    specialized.map_err(|why| {
        Error::new(
            ErrorCode::InvalidConfig,
            format!("`specialize` does not fit {}: {why}", unit.origin),
        )
    })
}

fn unreadable(unit: &Unit) -> impl Fn(Malformed) -> Error {
    |why| {
        Error::new(
            ErrorCode::BadOutput,
            format!("cannot read the SPIR-V of {}: {why}", unit.origin),
        )
    }
}

/// Gives `image`, which was read from `bytes`, the figures that it has with the values of `specialize`.
pub(super) fn assume_values(image: &mut Image, bytes: &[u8], unit: &Unit) -> Result<()> {
    let Some(specialized) = specialized(bytes, unit)? else { return Ok(()) };
    let mut assumed =
        kernelsmith_spirv::read(&specialized, image.target.clone()).map_err(unreadable(unit))?;
    let shipped = image.spirv.iter().flat_map(|it| &it.specialization_constants);
    for (constant, shipped) in
        assumed.spirv.iter_mut().flat_map(|it| &mut it.specialization_constants).zip(shipped)
    {
        let value = std::mem::replace(&mut constant.default, shipped.default.clone());
        constant.assumed =
            unit.options.specialize.keys().any(|key| constant.is_named(key)).then_some(value);
    }
    *image = assumed;
    Ok(())
}

pub(super) fn interface(bytes: &[u8], unit: &Unit) -> Result<Interface> {
    kernelsmith_spirv::interface(specialized(bytes, unit)?.as_deref().unwrap_or(bytes))
        .map_err(unreadable(unit))
}

/// A warning for each slot in which an entry point uses descriptors that cannot be one. GLSL aliases
/// a buffer on purpose, but in HLSL it is `t0` and `u0` that became the same binding.
pub(super) fn collisions(image: &Image, is_hlsl: bool) -> Vec<CompilerWarning> {
    let mut warnings = Vec::new();
    for kernel in &image.kernels {
        let bindings = kernel.shader.as_ref().map_or(&[][..], |shader| &shader.bindings);
        for slot in bindings.chunk_by(|a, b| a.slot() == b.slot()) {
            if matches!(slot, [only] if only.aliases.is_empty()) {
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
            let names: Vec<_> = slot.iter().flat_map(names).collect();
            warnings.push(CompilerWarning {
                location: kernel.location.clone(),
                message: format!(
                    "{} share binding {binding} of set {set}: {cure}",
                    names.join(", ")
                ),
            });
        }
    }
    warnings
}

fn names(binding: &Binding) -> impl Iterator<Item = String> {
    let first = binding.name.as_deref().unwrap_or_default();
    let all = [first].into_iter().chain(binding.aliases.iter().map(String::as_str));
    all.map(
        |name| if name.is_empty() { format!("a {}", binding.kind) } else { format!("`{name}`") },
    )
}
