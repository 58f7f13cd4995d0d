//! Reads precompiled SPIR-V.

use kernelsmith_backend::{Artifact, Compiled, Probe};
use kernelsmith_config::plan::Unit;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Blob, Digest, ErrorCode, Result, Spirv, Target};
use kernelsmith_spirv::validator::OptionalValidator;

use super::{reflection, variables};
use crate::SPIRV_CONVENTIONS;

pub(super) fn import(bytes: Blob) -> Result<Vec<Artifact>, Malformed> {
    let bytes = kernelsmith_spirv::with_workgroup_defaults(&bytes)?.map_or(bytes, Blob::from);
    let mut image = kernelsmith_spirv::read_in(&bytes, Target::All, SPIRV_CONVENTIONS)?;
    image.target = image.spirv.as_ref().map_or(Target::All, oldest_environment);
    // The format allows either byte order, but drivers take only the machine's.
    let bytes = if bytes.starts_with(&::spirv::MAGIC_NUMBER.to_be_bytes()) {
        let words = bytes.as_chunks().0.iter().map(|&word| u32::from_be_bytes(word));
        words.flat_map(u32::to_le_bytes).collect::<Vec<_>>().into()
    } else {
        bytes
    };
    Ok(vec![Artifact { image, bytes }])
}

pub(super) fn review(
    mut artifacts: Vec<Artifact>,
    unit: &Unit,
    probe: &Probe<'_>,
) -> Result<Compiled> {
    let sdk = probe.context.env.path(&variables::VULKAN_SDK).map(|sdk| sdk.join("bin"));
    let validator = OptionalValidator::find(probe, sdk.as_slice());
    let worker = probe.worker;
    worker.assign(unit.origin.clone(), validator.identity());
    let mut compiled = Compiled::default();
    for Artifact { image, bytes } in &mut artifacts {
        let check = || validator.check(bytes, &image.target, unit, worker);
        let checked = worker.steps().run((Digest::of_bytes(bytes), &unit.options), check);
        compiled.warnings.extend(checked.map_err(|error| match error.code() {
            ErrorCode::BadOutput => error.recoded(ErrorCode::BadSource),
            _ => error,
        })?);
        if matches!(image.target, Target::Vulkan(_)) {
            reflection::assume_values(image, bytes, unit)?;
            compiled.warnings.extend(reflection::collisions(
                image,
                kernelsmith_spirv::is_from_hlsl(bytes) == Ok(true),
            ));
            if unit.options.has_bindings() {
                compiled.interface = Some(reflection::interface(bytes, unit)?);
            }
        }
    }
    Ok(Compiled { artifacts, ..compiled })
}

fn oldest_environment(module: &Spirv) -> Target {
    match module.version.minor {
        _ if module.memory_model == "OpenCL" => Target::Spirv64,
        0 => Target::Vulkan(0),
        1..=3 => Target::Vulkan(1),
        4 | 5 => Target::Vulkan(2),
        _ => Target::Vulkan(3),
    }
}
