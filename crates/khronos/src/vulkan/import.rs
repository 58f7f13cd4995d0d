//! Reads precompiled SPIR-V.

use kernelsmith_backend::{Artifact, Compiled, Probe};
use kernelsmith_config::CompileOptions;
use kernelsmith_config::plan::Unit;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Blob, Digest, ErrorCode, Result, Spirv, Target};
use kernelsmith_spirv::validator::OptionalValidator;
use kernelsmith_spirv::words::Words;
use kernelsmith_spirv::{is_from_hlsl, read_in, with_workgroup_defaults};
use spirv::MAGIC_NUMBER;

use super::{reflection, variables};
use crate::conventions::LANGUAGES;

/// What the validator's verdict depends on, beside the validator.
#[derive(Hash)]
struct ValidationKey<'a> {
    module: Digest,
    options: &'a CompileOptions,
}

pub(super) fn import(mut bytes: Blob) -> Result<Vec<Artifact>, Malformed> {
    if let Some(mended) = with_workgroup_defaults(&bytes)? {
        bytes = mended.into();
    }
    let mut image = read_in(&bytes, Target::All, LANGUAGES)?;
    if let Some(module) = &image.spirv {
        image.target = oldest_environment(module);
    }
    // The format allows either byte order, but drivers take only the machine's.
    if bytes.starts_with(&MAGIC_NUMBER.to_be_bytes()) {
        bytes = Words::from_bytes(&bytes)?.to_bytes().into();
    }
    Ok(vec![Artifact { image, bytes }])
}

pub(super) fn review(
    mut artifacts: Vec<Artifact>,
    unit: &Unit,
    probe: &Probe<'_>,
) -> Result<Compiled> {
    let sdk = variables::sdk_programs(probe);
    let validator = OptionalValidator::find(probe, sdk.as_slice());
    let worker = probe.worker;
    worker.assign(unit.origin.clone(), validator.identity());
    let mut compiled = Compiled::default();
    for Artifact { image, bytes } in &mut artifacts {
        let check = || validator.check(bytes, &image.target, unit, worker);
        let key = ValidationKey { module: Digest::of_bytes(bytes), options: &unit.options };
        match worker.steps().run(key, check) {
            Ok(mut warnings) => compiled.warnings.append(&mut warnings),
            // The module is the user's source, and no tool's output.
            Err(error) if error.code() == ErrorCode::BadOutput => {
                return Err(error.recoded(ErrorCode::BadSource));
            }
            Err(error) => return Err(error),
        }
        if matches!(image.target, Target::Vulkan(_)) {
            reflection::assume_values(image, bytes, unit)?;
            reflection::find_naga_obstacle(image, bytes, unit)?;
            let is_hlsl = is_from_hlsl(bytes) == Ok(true);
            compiled.warnings.append(&mut reflection::collisions(image, is_hlsl));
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
