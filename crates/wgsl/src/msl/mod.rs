//! naga's IR to Metal source, with a slot for each resource.

mod slots;

use kernelsmith_backend::Artifact;
use kernelsmith_exec::Stage;
use kernelsmith_model::{Format, Image, Result, Target, WorkgroupZeroing, sorted, text};
use naga::ShaderStage;
use naga::back::msl::{self, Options, PipelineOptions};

use self::slots::Slots;
use crate::program::Program;

/// The versions of MSL to try. The first is on every system since macOS 11 and iOS 14.
const VERSIONS: [(u8, u8); 6] = [(2, 3), (2, 4), (3, 0), (3, 1), (3, 2), (4, 0)];

/// `measured` is the same program as SPIR-V. Its kernels keep their figures.
pub(crate) fn translate(program: &Program<'_>, measured: Image) -> Result<Artifact> {
    let Program { source, module, info } = program;
    // naga's writer relies on this validation: given doubles, say, it writes text that Metal
    // refuses.
    source.validate(module, msl::supported_capabilities()).map_err(|error| {
        error.help("Metal lacks this feature: leave `msl` out of this file's `targets`")
    })?;
    let slots = Slots::assign(module).map_err(|why| source.error(&why))?;
    let mut options = Options {
        fake_missing_bindings: false,
        bounds_check_policies: source.bounds_checks(),
        zero_initialize_workgroup_memory: source.job.unit.options.zero_workgroup_memory
            != Some(WorkgroupZeroing::None),
        ..Options::default()
    };
    for (at, entry) in module.entry_points.iter().enumerate() {
        let resources = slots.resources(info.get_entry_point(at));
        options.per_entry_point_map.insert(entry.name.clone(), resources);
    }
    let (text, written) = source
        .guard(|| oldest_that_works(program, &mut options))?
        .map_err(|why| source.failure(&why))?;

    let mut kernels = measured.kernels;
    for (at, symbol) in written.entry_point_names.into_iter().enumerate() {
        let entry = &module.entry_points[at];
        let usage = info.get_entry_point(at);
        let symbol = symbol.map_err(|why| source.failure(&why))?;
        let Some(kernel) = kernels.iter_mut().find(|kernel| kernel.name == entry.name) else {
            continue;
        };
        kernel.symbol = symbol;
        if let Some(shader) = &mut kernel.shader {
            slots.describe(shader, &options.per_entry_point_map[&entry.name], usage);
            // A mesh shader declares its threadgroup memory itself.
            if entry.stage != ShaderStage::Mesh {
                shader.metal_threadgroup_bytes = slots.threadgroup_bytes(usage);
            }
        }
    }
    sorted::sort_by(&mut kernels, |a, b| a.symbol.cmp(&b.symbol));
    let capabilities = measured.spirv.map(|spirv| spirv.capabilities);
    let image = Image {
        unread: measured.unread,
        capabilities,
        ..Image::new(Target::Msl, Format::Msl, kernels)
    };
    Ok(Artifact { image, bytes: text.into() })
}

/// If no version works, the error is that of the newest.
fn oldest_that_works(
    program: &Program<'_>,
    options: &mut Options,
) -> Result<(String, msl::TranslationInfo), msl::Error> {
    let mut write = |version| {
        options.lang_version = version;
        msl::write_string(&program.module, &program.info, options, &PipelineOptions::default())
    };
    let [older @ .., newest] = VERSIONS;
    for &version in &older {
        if let Ok(written) = write(version) {
            return Ok(written);
        }
    }
    write(newest)
}

/// naga starts each function's signature in column 0, and ends its body with a `}` there.
pub(crate) fn stage(bytes: &[u8]) -> Stage {
    Stage::of_functions("metal", text::lossy(bytes.to_vec()), function_name, |line| line == "}")
}

/// The name of the function whose signature starts in `line`.
fn function_name(line: &str) -> Option<String> {
    let first = line.chars().next()?;
    let starts_signature = first.is_alphabetic() || first == '[';
    if !starts_signature || !(line.ends_with('(') || line.ends_with('{')) {
        return None;
    }
    let after_attributes = match line.rsplit_once("]] ") {
        Some((_, rest)) => rest,
        None => line,
    };
    let (type_and_name, _) = after_attributes.split_once('(')?;
    let (_, name) = type_and_name.rsplit_once(' ')?;
    Some(name.to_owned())
}
