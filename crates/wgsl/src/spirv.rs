//! naga's IR to SPIR-V, which is also where a module's figures are read from.

use kernelsmith_backend::Artifact;
use kernelsmith_model::{Image, Result, Target, WorkgroupZeroing};
use naga::back::spv::{
    self, DebugInfo, Options, SourceLanguage, WriterFlags,
    ZeroInitializeWorkgroupMemoryMode as Zeroing,
};
use naga::valid::Capabilities;

use crate::program::Program;
use crate::{layouts, signs, zeroing};

pub(crate) fn translate(program: &Program<'_>, target: &Target) -> Result<Artifact> {
    let source = program.source;
    let zeroing = source.job.unit.options.zero_workgroup_memory.unwrap_or(WorkgroupZeroing::Shader);
    let zeroed = (zeroing == WorkgroupZeroing::Shader)
        .then(|| source.guard(|| zeroing::in_parallel(&program.module, &program.info)))
        .transpose()?;
    let zeroed = zeroed
        .flatten()
        .map(|module| Program::validated(source, module, Capabilities::all()))
        .transpose()?;
    let (program, zeroing) = match (&zeroed, zeroing) {
        (Some(zeroed), _) => (zeroed, Zeroing::None),
        (None, WorkgroupZeroing::Shader) => (program, Zeroing::Polyfill),
        (None, WorkgroupZeroing::Driver) => (program, Zeroing::Native),
        (None, WorkgroupZeroing::None) => (program, Zeroing::None),
    };
    let (image, words) = measure_with(program, target, zeroing)?;
    let words = signs::matched(&words).and_then(|words| layouts::in_buffers_only(&words));
    let words = words.ok_or_else(|| {
        let error =
            source.error("an array that is copied whole to or from a buffer is too long", None);
        error.help("copy it in a loop, or build for vulkan1.2 or later")
    })?;
    Ok(Artifact { image, bytes: bytes(&words).into() })
}

/// The figures, for an image in another format.
pub(crate) fn measure(program: &Program<'_>) -> Result<Image> {
    measure_with(program, &Target::Vulkan(3), Zeroing::None).map(|(image, _)| image)
}

/// The module is read before its layouts are stripped, so that workgroup memory has WGSL's size.
fn measure_with(
    program: &Program<'_>,
    target: &Target,
    zeroing: Zeroing,
) -> Result<(Image, Vec<u32>)> {
    let source = program.source;
    if program.has_external_textures() {
        let error = source.error("naga cannot translate `texture_external`", None);
        return Err(error.help("embed only the WGSL, with `targets = [\"source\"]`"));
    }
    let read = |words: &[u32]| {
        kernelsmith_spirv::read(&bytes(words), target.clone())
            .map_err(|why| source.error(&format!("naga's SPIR-V is unusable: {why}"), None))
    };
    let words = write(program, target, zeroing, None)?;
    let mut image = read(&words)?;
    // Line information takes naga quadratic time, so it is only made to locate doubles.
    if image.kernels.iter().any(|kernel| kernel.double_operations != Some(0)) {
        let lines = DebugInfo {
            source_code: source.text,
            file_name: source.file,
            language: SourceLanguage::WGSL,
        };
        let with_lines = read(&write(program, target, zeroing, Some(lines))?)?;
        for (kernel, located) in image.kernels.iter_mut().zip(with_lines.kernels) {
            kernel.double_sites = located.double_sites;
        }
    }
    Ok((image, words))
}

fn write(
    Program { source, module, info }: &Program<'_>,
    target: &Target,
    zeroing: Zeroing,
    debug_info: Option<DebugInfo<'_>>,
) -> Result<Vec<u32>> {
    let defaults = Options::default();
    // `DEBUG` keeps the bindings' names. By default, it would depend on naga's build profile.
    let mut flags = defaults.flags | WriterFlags::DEBUG;
    flags.set(WriterFlags::ADJUST_COORDINATE_SPACE, source.job.unit.options.flip_y != Some(false));
    let options = Options {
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
    let words = source.guard(|| spv::write_vec(module, info, &options, None))?;
    words.map_err(|why| source.failure(&why))
}

/// All but those that naga can do without, and that a device of `target` may lack. It would use them
/// for functions of plain WGSL, such as `pack4xU8`.
fn capabilities(target: &Target) -> naga::FastHashSet<spv::Capability> {
    /// Above the number of any capability.
    const END: u32 = 1 << 13;
    let mut all: naga::FastHashSet<_> = (0..END).filter_map(spv::Capability::from_u32).collect();
    all.remove(&spv::Capability::Int8);
    if matches!(target, Target::Vulkan(..3)) {
        all.remove(&spv::Capability::DotProduct);
    }
    all
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
