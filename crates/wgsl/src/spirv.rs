//! naga's IR to SPIR-V, which is also where a module's figures are read from.

use std::ops::RangeInclusive;

use kernelsmith_backend::Artifact;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Error, Image, Result, Target, WorkgroupZeroing};
use kernelsmith_spirv::words::Words;
use naga::back::spv::{
    self, DebugInfo, Options, SourceLanguage, WriterFlags,
    ZeroInitializeWorkgroupMemoryMode as Zeroing,
};
use naga::valid::Capabilities;

use crate::program::Program;
use crate::source::WgslSource;
use crate::{mend, zeroing};

/// A module as naga wrote it. It is read before its layouts are stripped, so that workgroup memory
/// has WGSL's size.
struct Written {
    words: Words,
    image: Image,
}

pub(crate) fn translate(program: &Program<'_>, target: &Target) -> Result<Artifact> {
    let source = program.source;
    let Written { words, image } = match source.job.unit.options.zero_workgroup_memory {
        None | Some(WorkgroupZeroing::Shader) => write_with_zeroing(program, target)?,
        Some(WorkgroupZeroing::Driver) => write_and_locate(program, target, Zeroing::Native)?,
        Some(WorkgroupZeroing::None) => write_and_locate(program, target, Zeroing::None)?,
    };
    // The module has been read, so only SPIR-V's limits can stop the repairs.
    let Ok(words) = mend::types_and_code(&words) else {
        let error = source.error("an array that is copied whole to or from a buffer is too long");
        return Err(error.help("copy it in a loop, or build for vulkan1.2 or later"));
    };
    Ok(Artifact { image, bytes: words.to_bytes().into() })
}

/// The figures, for an image in another format.
pub(crate) fn measure(program: &Program<'_>) -> Result<Image> {
    Ok(write_and_locate(program, &Target::Vulkan(3), Zeroing::None)?.image)
}

/// The shader zeroes its workgroup memory: with our loops where they apply, and else with naga's code.
fn write_with_zeroing(program: &Program<'_>, target: &Target) -> Result<Written> {
    let source = program.source;
    match source.guard(|| zeroing::in_parallel(&program.module, &program.info))? {
        Some(module) => {
            let zeroed = Program::validated(source, module, Capabilities::all())?;
            write_and_locate(&zeroed, target, Zeroing::None)
        }
        None => write_and_locate(program, target, Zeroing::Polyfill),
    }
}

/// Writes the module, and finds the lines of its double-precision operations and divergent barriers.
fn write_and_locate(program: &Program<'_>, target: &Target, zeroing: Zeroing) -> Result<Written> {
    let source = program.source;
    if program.has_external_textures() {
        return Err(source.error("naga cannot translate `texture_external`"));
    }
    let Written { words, mut image } = write(program, target, zeroing, None)?;
    // Line information takes naga quadratic time, so it is only made for a finding.
    if image
        .kernels
        .iter()
        .any(|kernel| kernel.double_operations != Some(0) || !kernel.barrier_sites.is_empty())
    {
        let lines = DebugInfo {
            source_code: source.text,
            file_name: source.file,
            language: SourceLanguage::WGSL,
        };
        let with_lines = write(program, target, zeroing, Some(lines))?.image;
        for (kernel, located) in image.kernels.iter_mut().zip(with_lines.kernels) {
            kernel.locate_barriers(&located);
            kernel.double_sites = located.double_sites;
        }
    }
    Ok(Written { words, image })
}

fn write(
    Program { source, module, info }: &Program<'_>,
    target: &Target,
    zeroing: Zeroing,
    debug_info: Option<DebugInfo<'_>>,
) -> Result<Written> {
    let defaults = Options::default();
    // `DEBUG` keeps the bindings' names. By default, it would depend on naga's build profile.
    let mut flags = defaults.flags | WriterFlags::DEBUG;
    flags.set(WriterFlags::ADJUST_COORDINATE_SPACE, source.job.unit.options.flip_y != Some(false));
    let mut options = Options {
        lang_version: match target {
            Target::Vulkan(0) => (1, 0),
            Target::Vulkan(1) => (1, 3),
            Target::Vulkan(2) => (1, 5),
            _ => (1, 6),
        },
        flags,
        capabilities: Some(capabilities(target)),
        bounds_check_policies: source.bounds_checks(),
        zero_initialize_workgroup_memory: zeroing,
        debug_info,
        ..defaults
    };
    let mut words = source.guard(|| spv::write_vec(module, info, &options, None))?;
    // On Vulkan 1.1, the extensions for mesh shaders and ray tracing require VK_KHR_spirv_1_4.
    if *target == Target::Vulkan(1) && matches!(words, Err(spv::Error::SpirvVersionTooLow(1, 4))) {
        options.lang_version = (1, 4);
        words = source.guard(|| spv::write_vec(module, info, &options, None))?;
    }
    let words = words.map_err(|why| match why {
        spv::Error::SpirvVersionTooLow(..) => source.failure(&why).help("build for a later Vulkan"),
        _ => source.failure(&why),
    })?;
    let words = Words::new(words).and_then(|words| mend::requirements_declared(&words));
    let words = words.map_err(|why| unusable(*source, &why))?;
    let image =
        kernelsmith_spirv::read_in(&words.to_bytes(), target.clone(), &[kernelsmith_spirv::WGSL])
            .map_err(|why| unusable(*source, &why))?;
    Ok(Written { words, image })
}

fn unusable(source: WgslSource<'_>, why: &Malformed) -> Error {
    source.error(&format!("naga's SPIR-V is unusable: {why}"))
}

/// All but those that `target` lacks, and those that naga can do without and a device may lack. It
/// would use the latter for functions of plain WGSL, such as `pack4xU8`.
fn capabilities(target: &Target) -> naga::FastHashSet<spv::Capability> {
    /// Above the number of any capability.
    const END: u32 = 1 << 13;
    /// These came with Vulkan 1.1.
    const SUBGROUPS: RangeInclusive<u32> =
        spv::Capability::GroupNonUniform as u32..=spv::Capability::GroupNonUniformQuad as u32;
    let mut allowed = naga::FastHashSet::default();
    for number in 0..END {
        match spv::Capability::from_u32(number) {
            None | Some(spv::Capability::Int8) => {}
            Some(spv::Capability::DotProduct) if matches!(target, Target::Vulkan(..3)) => {}
            Some(_) if *target == Target::Vulkan(0) && SUBGROUPS.contains(&number) => {}
            Some(capability) => {
                allowed.insert(capability);
            }
        }
    }
    allowed
}
