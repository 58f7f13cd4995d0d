//! Reads precompiled SPIR-V.

use crate::backend::{Artifact, SPIRV_CONVENTIONS};
use crate::exec::Blob;
use crate::inspect::{Malformed, spirv};
use crate::model::{Spirv, Target};

pub(super) fn import(bytes: Blob) -> Result<Vec<Artifact>, Malformed> {
    let mut image = spirv::read_in(&bytes, Target::All, SPIRV_CONVENTIONS)?;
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

fn oldest_environment(module: &Spirv) -> Target {
    match module.version.minor {
        _ if module.memory_model == "OpenCL" => Target::Spirv64,
        0 => Target::Vulkan(0),
        1..=3 => Target::Vulkan(1),
        4 | 5 => Target::Vulkan(2),
        _ => Target::Vulkan(3),
    }
}
