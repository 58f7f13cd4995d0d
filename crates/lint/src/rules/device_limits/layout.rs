//! The descriptors that a device counts for one entry point.

use kernelsmith_model::sets::{Descriptor, Layouts, Stages};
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
    pub(super) fn of(
        module: &'a Module,
        kernel: &Kernel,
        profile: Profile,
        layouts: &Layouts,
    ) -> Self {
        if let Some(generated) = generated_for(module, kernel)
            && let Some(layout) = layouts.get(&(module.backend, module.name.clone()))
            && let Some(descriptors) = layout.descriptors_of(&kernel.name)
        {
            return Self { descriptors, generated: Some(generated), profile };
        }
        Self::used_by(kernel, profile)
    }

    pub(super) fn used_by(kernel: &Kernel, profile: Profile) -> Self {
        let mut descriptors = Vec::new();
        if let Some(shader) = &kernel.shader {
            for binding in &shader.bindings {
                descriptors.push(Descriptor::new(String::new(), binding, Stages(1)));
            }
        }
        Self { descriptors, generated: None, profile }
    }

    pub(super) fn vertex_buffers(&self) -> &[VertexBuffer] {
        self.generated.map_or(&[], |(_, entry)| &entry.vertex_buffers)
    }

    pub(super) fn widest_vertex(&self) -> Option<u32> {
        let mut widest = None;
        for buffer in self.vertex_buffers() {
            widest = widest.max(self.size_of(&buffer.ty));
        }
        widest
    }

    /// The layout for wgpu has the whole block of push constants, with the padding at its end.
    pub(super) fn immediate_bytes(&self) -> Option<u32> {
        if self.profile != Profile::WebGpu {
            return None;
        }
        let (interface, entry) = self.generated?;
        let (name, ..) = entry.push_constants.as_ref()?;
        self.size_of(interface.blocks.get(name)?)
    }

    fn size_of(&self, ty: &Type) -> Option<u32> {
        let (interface, _) = self.generated?;
        interface.layout(ty)?.size.try_into().ok()
    }

    /// The highest `number` of any binding.
    pub(super) fn highest(&self, number: fn(&Binding) -> u32) -> Option<u32> {
        let mut highest = None;
        for descriptor in &self.descriptors {
            highest = highest.max(Some(number(&descriptor.binding)));
        }
        highest
    }

    /// The buffer of `kind` that needs the most bytes. Of equal ones, the last.
    pub(super) fn largest(&self, kind: BindingKind) -> Option<&Binding> {
        let mut largest: Option<&Binding> = None;
        for Descriptor { binding, .. } in &self.descriptors {
            if binding.kind == kind
                && largest.is_none_or(|other| binding.min_size >= other.min_size)
            {
                largest = Some(binding);
            }
        }
        largest
    }

    /// The most that any stage sees, be it in the pipeline or not. `u32::MAX` is an array with no size.
    pub(super) fn count(&self, counted: Counted) -> u32 {
        let mut most = 0;
        for stage in 0..u32::BITS {
            let mut count: u32 = 0;
            for descriptor in &self.descriptors {
                if descriptor.stages.0 & (1 << stage) != 0 {
                    count = count.saturating_add(self.weight(descriptor, counted));
                }
            }
            most = most.max(count);
        }
        most
    }

    /// The buffers of `kind` that have a dynamic offset.
    pub(super) fn dynamic(&self, kind: BindingKind) -> u32 {
        let mut count: u32 = 0;
        for Descriptor { binding, has_dynamic_offset, .. } in &self.descriptors {
            if *has_dynamic_offset && binding.kind == kind {
                count = count.saturating_add(binding.count.unwrap_or(u32::MAX));
            }
        }
        count
    }

    fn weight(&self, descriptor: &Descriptor, counted: Counted) -> u32 {
        use BindingKind as Kind;

        let binding = &descriptor.binding;
        // wgpu has other limits for arrays, which come with their features.
        if self.profile == Profile::WebGpu && descriptor.is_array() {
            return 0;
        }
        let is_external = binding
            .texture
            .as_ref()
            .is_some_and(|texture| texture.sample_type == SampleType::External);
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

/// The entry point of `kernel` in the module's bindings, if it has those.
fn generated_for<'a>(
    module: &'a Module,
    kernel: &Kernel,
) -> Option<(&'a Interface, &'a EntryPoint)> {
    let interface = module.interface.as_ref()?;
    let entry = interface.entry_points.get(&kernel.name)?;
    (entry.stage == kernel.shader.as_ref()?.stage).then_some((interface, entry))
}
