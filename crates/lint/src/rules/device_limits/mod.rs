//! `device-limits`: a shader that needs more than its devices are sure to have.

mod features;
mod layout;

use kernelsmith_config::Lint;
use kernelsmith_model::sets::Layouts;
use kernelsmith_model::{
    Backend, BindingKind, DeviceLimit, Image, Kernel, Level, Module, Profile, Reading, Target,
};

use self::layout::{Counted, Layout};
use crate::breach::Breach;
use crate::definition::{Check, Definition, KernelCheck};

pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 0,
    check: Check::Kernels(KernelCheck {
        needs: |_| None,
        kernels,
        of_kernel,
        of_image: Some(of_image),
    }),
};

/// A device's figures for the same shader need nothing more.
fn kernels(reading: Reading<'_>) -> Vec<&Kernel> {
    if reading.measurement.is_some() { Vec::new() } else { reading.kernels().iter().collect() }
}

fn of_image(module: &Module, image: &Image, lint: &Lint) -> Vec<Breach> {
    features::check(module, image, lint, profile(module, image, lint))
}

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
fn of_kernel(reading: Reading<'_>, kernel: &Kernel, lint: &Lint, layouts: &Layouts) -> Vec<Breach> {
    let profile = profile(reading.module, reading.image, lint);
    let layout = Layout::of(reading.module, kernel, profile, layouts);
    let mut breaches = Vec::new();
    for &limit in DeviceLimit::ALL {
        let own = lint.limits.get(&limit).copied();
        let Some(most) = own.or(profile.allows(limit)) else { continue };
        let Some(Need { amount, words }) = need(kernel, &layout, profile, limit) else { continue };
        if amount <= most {
            continue;
        }
        let whose = match own {
            Some(_) => "the policy".to_owned(),
            None => format!("the `{profile}` profile"),
        };
        let does = format!("of `{}` {words}, and {whose} allows {most}", reading.module.name);

        let raise = format!("if your devices allow it, set `limits.{limit} = {amount}`");
        let used = need(kernel, &Layout::used_by(kernel, profile), profile, limit);
        let help = if amount == u32::MAX {
            "give the array a size, here or with `count` in a [[binding]], or allow the rule for this shader".to_owned()
        } else if used.is_some_and(|used| used.amount <= most) {
            format!(
                "the generated layout has all that the module declares in its groups: move what \
                 this entry point does not use to another group or file, or {raise}"
            )
        } else {
            format!("use less, or {raise}")
        };
        breaches.push(Breach::about(kernel, &does, &help));
    }
    breaches
}

/// How much of something a shader needs.
struct Need {
    /// `u32::MAX` for an array with no size.
    amount: u32,
    /// "has 3 samplers".
    words: String,
}

impl Need {
    fn count(amount: u32, what: &str) -> Self {
        let words = match amount {
            u32::MAX => format!("has an unbounded number of {what}"),
            _ => format!("has {amount} {what}"),
        };
        Self { amount, words }
    }

    /// For things that are numbered from 0, where a gap counts too.
    fn up_to(highest: u32, one: &str, all: &str) -> Self {
        let amount = highest.saturating_add(1);
        Self { amount, words: format!("uses {one} {highest}, which takes {amount} {all}") }
    }
}

/// `None` if it is not known, or the shader has nothing that `limit` is about.
fn need(
    kernel: &Kernel,
    layout: &Layout<'_>,
    profile: Profile,
    limit: DeviceLimit,
) -> Option<Need> {
    use DeviceLimit as Limit;

    let shader = kernel.shader.as_ref();
    let descriptors = |counted, what| Need::count(layout.count(counted), what);
    Some(match limit {
        Limit::WorkgroupSizeX => Need::count(kernel.workgroup_size?[0], "invocations along x"),
        Limit::WorkgroupSizeY => Need::count(kernel.workgroup_size?[1], "invocations along y"),
        Limit::WorkgroupSizeZ => Need::count(kernel.workgroup_size?[2], "invocations along z"),
        Limit::WorkgroupInvocations => {
            let [x, y, z] = kernel.workgroup_size?;
            let product = x.saturating_mul(y).saturating_mul(z);
            Need::count(product.min(u32::MAX - 1), "invocations per workgroup")
        }
        Limit::WorkgroupBytes => {
            let bytes = match shader.and_then(|shader| shader.webgpu_workgroup_bytes) {
                Some(rounded) if profile == Profile::WebGpu => rounded,
                _ => kernel.shared_bytes?,
            };
            Need::count(bytes, "bytes of workgroup memory")
        }
        Limit::Groups => Need::up_to(layout.highest(|binding| binding.set)?, "group", "groups"),
        Limit::BindingsPerGroup => {
            let highest = layout.highest(|binding| binding.binding)?;
            Need::up_to(highest, "binding", "bindings in its group")
        }
        Limit::UniformBuffers => descriptors(Counted::UniformBuffers, "uniform buffers"),
        Limit::StorageBuffers => descriptors(Counted::StorageBuffers, "storage buffers"),
        Limit::DynamicUniformBuffers => Need::count(
            layout.dynamic(BindingKind::UniformBuffer),
            "uniform buffers with a dynamic offset",
        ),
        Limit::DynamicStorageBuffers => Need::count(
            layout.dynamic(BindingKind::StorageBuffer),
            "storage buffers with a dynamic offset",
        ),
        Limit::SampledTextures => descriptors(Counted::SampledTextures, "sampled textures"),
        Limit::StorageTextures => descriptors(Counted::StorageTextures, "storage textures"),
        Limit::Samplers => descriptors(Counted::Samplers, "samplers"),
        Limit::UniformBufferBytes => largest(layout, BindingKind::UniformBuffer, "uniform buffer")?,
        Limit::StorageBufferBytes => largest(layout, BindingKind::StorageBuffer, "storage buffer")?,
        Limit::PushConstantBytes => {
            let range = shader?.push_constants.as_ref()?;
            let end = range.offset.saturating_add(range.size?);
            Need::count(end.max(layout.immediate_bytes().unwrap_or(0)), "bytes of push constants")
        }
        Limit::VertexAttributes => {
            Need::up_to(highest_location(kernel, layout)?, "location", "vertex attributes")
        }
        Limit::VertexBuffers => {
            Need::count(layout.vertex_buffers().len().try_into().ok()?, "vertex buffers")
        }
        Limit::VertexStride => Need::count(layout.widest_vertex()?, "bytes in a vertex"),
    })
}

/// The bytes of the largest buffer of `kind`.
fn largest(layout: &Layout<'_>, kind: BindingKind, what: &str) -> Option<Need> {
    let buffer = layout.largest(kind)?;
    let what = format!("bytes in the {what} at group {}, binding {}", buffer.set, buffer.binding);
    Some(Need::count(buffer.min_size?, &what))
}

/// Among the shader's vertex inputs, and the attributes of the generated layout.
fn highest_location(kernel: &Kernel, layout: &Layout<'_>) -> Option<u32> {
    let mut highest = None;
    for input in &kernel.shader.as_ref()?.vertex_inputs {
        highest = highest.max(Some(input.location));
    }
    for buffer in layout.vertex_buffers() {
        for (_, input) in &buffer.attributes {
            highest = highest.max(Some(input.location));
        }
    }
    highest
}
