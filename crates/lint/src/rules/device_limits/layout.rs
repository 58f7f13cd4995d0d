//! The descriptors that a device counts for one entry point.

use kernelsmith_model::sets::{self, Stages};
use kernelsmith_model::{
    Binding, BindingKind, EntryPoint, Interface, Kernel, Module, Profile, SampleType, Type,
    VertexBuffer,
};

/// The pipeline layout of an entry point: the generated one if its module has bindings, and else the
/// least that would do.
pub(super) struct Layout<'a> {
    descriptors: Vec<Descriptor>,
    generated: Option<(&'a Interface, &'a EntryPoint)>,
    profile: Profile,
}

struct Descriptor {
    binding: Binding,
    /// As `VkShaderStageFlags`.
    stages: u32,
}

/// A kind of descriptor that has a limit of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Counted {
    UniformBuffers,
    StorageBuffers,
    SampledTextures,
    StorageTextures,
    Samplers,
}

impl<'a> Layout<'a> {
    pub(super) fn of(module: &'a Module, kernel: &Kernel, profile: Profile) -> Self {
        let generated = module.interface.as_ref().and_then(|interface| {
            let entry = interface.entry_points.get(&kernel.name)?;
            (entry.stage == kernel.shader.as_ref()?.stage).then_some((interface, entry))
        });
        let Some((interface, entry)) = generated else { return Self::used_by(kernel, profile) };
        let mut descriptors = Vec::new();
        let sets = sets::of(interface).into_iter();
        for set in sets.filter(|set| set.is_used_by(&kernel.name, entry)) {
            for sets::Descriptor { binding, stages: Stages(stages), .. } in set.descriptors {
                descriptors.push(Descriptor { binding, stages });
            }
        }
        Self { descriptors, generated, profile }
    }

    pub(super) fn used_by(kernel: &Kernel, profile: Profile) -> Self {
        let bindings = kernel.shader.iter().flat_map(|shader| &shader.bindings);
        let descriptors =
            bindings.map(|it| Descriptor { binding: it.clone(), stages: 1 }).collect();
        Self { descriptors, generated: None, profile }
    }

    pub(super) fn vertex_buffers(&self) -> &[VertexBuffer] {
        self.generated.map_or(&[], |(_, entry)| &entry.vertex_buffers)
    }

    pub(super) fn widest_vertex(&self) -> Option<u32> {
        self.vertex_buffers().iter().filter_map(|buffer| self.size_of(&buffer.ty)).max()
    }

    /// The layout for wgpu has the whole block of push constants, with the padding at its end.
    pub(super) fn immediate_bytes(&self) -> u32 {
        let block = || {
            let (interface, entry) = self.generated?;
            let (name, ..) = entry.push_constants.as_ref()?;
            self.size_of(interface.blocks.get(name)?)
        };
        if self.profile == Profile::WebGpu { block().unwrap_or(0) } else { 0 }
    }

    fn size_of(&self, ty: &Type) -> Option<u32> {
        let (interface, _) = self.generated?;
        interface.layout(ty)?.size.try_into().ok()
    }

    pub(super) fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.descriptors.iter().map(|descriptor| &descriptor.binding)
    }

    /// The most that any stage sees, be it in the pipeline or not. `u32::MAX` is an array with no size.
    pub(super) fn count(&self, counted: Counted) -> u32 {
        let in_stage = |stage: u32| {
            let visible = self.descriptors.iter().filter(|it| it.stages >> stage & 1 == 1);
            visible.map(|it| self.weight(&it.binding, counted)).fold(0, u32::saturating_add)
        };
        (0..u32::BITS).map(in_stage).max().unwrap_or(0)
    }

    fn weight(&self, binding: &Binding, counted: Counted) -> u32 {
        use BindingKind as Kind;

        // wgpu has other limits for arrays, which come with their features.
        if self.profile == Profile::WebGpu && binding.count != Some(1) {
            return 0;
        }
        let is_external =
            binding.texture.as_ref().is_some_and(|it| it.sample_type == SampleType::External);
        let each = match (counted, binding.kind) {
            // Three planes and a table of colours, a sampler for that, and a buffer of parameters.
            (Counted::SampledTextures, _) if is_external => 4,
            (Counted::Samplers | Counted::UniformBuffers, _) if is_external => 1,
            (Counted::UniformBuffers, Kind::UniformBuffer)
            | (Counted::StorageBuffers, Kind::StorageBuffer)
            | (Counted::SampledTextures, Kind::SampledImage | Kind::UniformTexelBuffer)
            | (Counted::SampledTextures | Counted::Samplers, Kind::CombinedImageSampler)
            | (Counted::StorageTextures, Kind::StorageImage | Kind::StorageTexelBuffer)
            | (Counted::Samplers, Kind::Sampler) => 1,
            _ => 0,
        };
        binding.count.unwrap_or(u32::MAX).saturating_mul(each)
    }
}
