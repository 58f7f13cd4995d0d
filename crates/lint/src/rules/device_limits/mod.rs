//! `device-limits`: a shader that needs more than its devices are sure to have.

mod features;
mod layout;

use kernelsmith_config::Lint;
use kernelsmith_model::{
    Backend, Binding, BindingKind, DeviceLimit, Image, Kernel, Level, Module, Profile, Reading,
    Target,
};

use self::layout::{Counted, Layout};
use super::{Breach, Check, Definition, KernelCheck};

pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 0,
    check: Check::Kernels(KernelCheck {
        needs: |_| None,
        kernels: |it| it.kernels().iter().filter(|_| it.measurement.is_none()).collect(),
        of_kernel,
        of_image: Some(features::check),
    }),
};

/// The policy's profile, or else that of the API which the image is for.
fn profile(module: &Module, image: &Image, lint: &Lint) -> Profile {
    match (module.backend, &image.target) {
        (Backend::Wgsl, _) => lint.profile.unwrap_or(Profile::WebGpu),
        (Backend::Vulkan, Target::Vulkan(4..)) => lint.profile.unwrap_or(Profile::Vulkan14),
        (Backend::Vulkan, _) => lint.profile.unwrap_or(Profile::Vulkan),
        _ => Profile::Custom,
    }
}

/// The messages name no target, so that a shader is reported once for all that it is built for.
fn of_kernel(reading: Reading<'_>, kernel: &Kernel, lint: &Lint) -> Vec<Breach> {
    let profile = profile(reading.module, reading.image, lint);
    let layout = Layout::of(reading.module, kernel, profile);
    let check = |&limit: &DeviceLimit| {
        let own = lint.limits.get(&limit).copied();
        let most = own.or(profile.allows(limit))?;
        let (needed, words) =
            need(kernel, &layout, profile, limit).filter(|(needed, _)| *needed > most)?;
        let whose = own.map_or(format!("the `{profile}` profile"), |_| "the policy".to_owned());
        let help = match needed {
            u32::MAX => "give the array a size, or allow the rule for this shader".to_owned(),
            _ if need(kernel, &Layout::used_by(kernel, profile), profile, limit)
                .is_some_and(|(used, _)| used <= most) =>
            {
                format!(
                    "the generated layout has all that the module declares in its groups: move what this entry point \
                 does not use to another group or file, or if your devices allow it, set `limits.{limit} = {needed}`"
                )
            }
            _ => format!("use less, or if your devices allow it, set `limits.{limit} = {needed}`"),
        };
        let module = &reading.module.name;
        let does = format_args!("of `{module}` {words}, and {whose} allows {most}");
        Some(Breach::about(kernel, does, help))
    };
    DeviceLimit::ALL.iter().filter_map(check).collect()
}

/// How much `kernel` needs, also in words. An array with no size needs `u32::MAX`.
fn need(
    kernel: &Kernel,
    layout: &Layout<'_>,
    profile: Profile,
    limit: DeviceLimit,
) -> Option<(u32, String)> {
    use BindingKind as Kind;
    use DeviceLimit as Limit;

    let shader = kernel.shader.as_ref();
    let has = |count: u32, what: &str| match count {
        u32::MAX => Some((count, format!("has an unbounded number of {what}"))),
        _ => Some((count, format!("has {count} {what}"))),
    };
    let descriptors = |counted, what| has(layout.count(counted), what);
    let axis =
        |at: usize, name| has(kernel.workgroup_size?[at], &format!("invocations along {name}"));
    let up_to = |highest: Option<u32>, one: &str, all: &str| {
        let count = highest?.saturating_add(1);
        Some((count, format!("uses {one} {}, which takes {count} {all}", highest?)))
    };
    let largest = |kind, what: &str| {
        let buffers = layout.bindings().filter(|it| it.kind == kind);
        let &Binding { set, binding, min_size, .. } = buffers.max_by_key(|it| it.min_size)?;
        has(min_size?, &format!("bytes in the {what} at group {set}, binding {binding}"))
    };
    match limit {
        Limit::WorkgroupSizeX => axis(0, "x"),
        Limit::WorkgroupSizeY => axis(1, "y"),
        Limit::WorkgroupSizeZ => axis(2, "z"),
        Limit::WorkgroupInvocations => {
            let product = kernel.workgroup_size?.into_iter().fold(1, u32::saturating_mul);
            has(product.min(u32::MAX - 1), "invocations per workgroup")
        }
        Limit::WorkgroupBytes => {
            let bytes = match shader.and_then(|shader| shader.webgpu_workgroup_bytes) {
                Some(rounded) if profile == Profile::WebGpu => rounded,
                _ => kernel.shared_bytes?,
            };
            has(bytes, "bytes of workgroup memory")
        }
        Limit::Groups => up_to(layout.bindings().map(|it| it.set).max(), "group", "groups"),
        Limit::BindingsPerGroup => {
            up_to(layout.bindings().map(|it| it.binding).max(), "binding", "bindings in its group")
        }
        Limit::UniformBuffers => descriptors(Counted::UniformBuffers, "uniform buffers"),
        Limit::StorageBuffers => descriptors(Counted::StorageBuffers, "storage buffers"),
        Limit::SampledTextures => descriptors(Counted::SampledTextures, "sampled textures"),
        Limit::StorageTextures => descriptors(Counted::StorageTextures, "storage textures"),
        Limit::Samplers => descriptors(Counted::Samplers, "samplers"),
        Limit::UniformBufferBytes => largest(Kind::UniformBuffer, "uniform buffer"),
        Limit::StorageBufferBytes => largest(Kind::StorageBuffer, "storage buffer"),
        Limit::PushConstantBytes => {
            let range = shader?.push_constants.as_ref()?;
            let end = range.offset.saturating_add(range.size?);
            has(end.max(layout.immediate_bytes()), "bytes of push constants")
        }
        Limit::VertexAttributes => {
            let generated = layout.vertex_buffers().iter().flat_map(|it| &it.attributes);
            let inputs = shader?.vertex_inputs.iter().chain(generated.map(|(_, input)| input));
            up_to(inputs.map(|it| it.location).max(), "location", "vertex attributes")
        }
        Limit::VertexBuffers => {
            has(layout.vertex_buffers().len().try_into().ok()?, "vertex buffers")
        }
        Limit::VertexStride => has(layout.widest_vertex()?, "bytes in a vertex"),
    }
}
