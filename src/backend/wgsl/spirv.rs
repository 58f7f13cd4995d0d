//! naga's IR to SPIR-V, which is also where a module's figures are read from.

use naga::back::spv::{self, DebugInfo, Options, SourceLanguage, WriterFlags};

use super::layouts;
use super::program::{BOUNDS_CHECKS, Program};
use crate::backend::Artifact;
use crate::error::Result;
use crate::inspect::spirv;
use crate::model::Target;

pub(super) fn translate(program: &Program<'_>, target: &Target) -> Result<Artifact> {
    let mut shipped = write(program, target, None)?;
    // Line information takes naga quadratic time, so it is only made to locate doubles.
    if shipped.image.kernels.iter().any(|kernel| kernel.double_operations != Some(0)) {
        let lines = DebugInfo {
            source_code: program.source.text,
            file_name: &program.source.job.unit.source,
            language: SourceLanguage::WGSL,
        };
        let with_lines = write(program, target, Some(lines))?;
        for (kernel, located) in shipped.image.kernels.iter_mut().zip(with_lines.image.kernels) {
            kernel.double_sites = located.double_sites;
        }
    }
    Ok(shipped)
}

fn write(
    program: &Program<'_>,
    target: &Target,
    debug_info: Option<DebugInfo<'_>>,
) -> Result<Artifact> {
    let Program { source, module, info } = program;
    let defaults = Options::default();
    let options = Options {
        lang_version: match target {
            Target::Vulkan(0) => (1, 0),
            Target::Vulkan(1) => (1, 3),
            Target::Vulkan(2) => (1, 5),
            _ => (1, 6),
        },
        // `DEBUG` keeps the bindings' names. By default, it would depend on naga's build profile.
        flags: defaults.flags | WriterFlags::DEBUG,
        bounds_check_policies: BOUNDS_CHECKS,
        debug_info,
        ..defaults
    };
    let words = source.guard(|| spv::write_vec(module, info, &options, None))?;
    let words = words.map_err(|why| source.failure(&why))?;
    let bytes =
        |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    // Read the module before its layouts are stripped, so that workgroup memory has WGSL's size.
    let image = spirv::read(&bytes(&words), target.clone())
        .map_err(|why| source.error(&format!("naga's SPIR-V is unusable: {why}"), None))?;
    Ok(Artifact { image, bytes: bytes(&layouts::in_buffers_only(&words)).into() })
}
