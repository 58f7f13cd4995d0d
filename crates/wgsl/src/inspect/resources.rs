//! The descriptor that a global variable needs.

use kernelsmith_model::{
    Binding, BindingAccess, BindingKind, SampleType, SamplerKind, Texture, TextureDimension,
};
use naga::{
    AddressSpace, ArraySize, GlobalVariable, Handle, ImageClass, ImageDimension, ScalarKind,
    StorageAccess, TypeInner,
};

use super::WgslReader;

struct SampledPair {
    texture: Handle<GlobalVariable>,
    sampler: Handle<GlobalVariable>,
}

impl WgslReader<'_> {
    pub(super) fn binding(self, handle: Handle<GlobalVariable>) -> Option<Binding> {
        let variable = &self.module.global_variables[handle];
        let slot = variable.binding?;
        let (ty, count) = self.descriptor(variable);
        let mut binding = Binding {
            name: variable.name.clone(),
            count,
            ..Binding::new(slot.group, slot.binding, BindingKind::Other)
        };
        match (variable.space, &self.module.types[ty].inner) {
            (AddressSpace::Uniform, _) => {
                binding.kind = BindingKind::UniformBuffer;
                binding.min_size = self.size(ty);
            }
            (AddressSpace::Storage { access }, _) => {
                binding.kind = BindingKind::StorageBuffer;
                binding.access = access_of(access);
                binding.min_size = self.size(ty);
            }
            (_, &TypeInner::Image { class: ImageClass::Storage { access, .. }, .. }) => {
                binding.kind = BindingKind::StorageImage;
                binding.access = access_of(access);
                binding.texture = self.texture(handle);
            }
            (_, TypeInner::Image { .. }) => {
                binding.kind = BindingKind::SampledImage;
                binding.texture = self.texture(handle);
            }
            (_, &TypeInner::Sampler { comparison }) => {
                binding.kind = BindingKind::Sampler;
                binding.sampler = Some(self.sampler(handle, comparison));
            }
            (_, TypeInner::AccelerationStructure { .. }) => {
                binding.kind = BindingKind::AccelerationStructure;
            }
            _ => {}
        }
        Some(binding)
    }

    /// The type of one descriptor of `variable`, and how many there are.
    pub(super) fn descriptor(self, variable: &GlobalVariable) -> (Handle<naga::Type>, Option<u32>) {
        match self.module.types[variable.ty].inner {
            TypeInner::BindingArray { base, size: ArraySize::Constant(count) } => {
                (base, Some(count.get()))
            }
            TypeInner::BindingArray { base, .. } => (base, None),
            _ => (variable.ty, Some(1)),
        }
    }

    /// Each texture and sampler that any entry point uses together.
    fn pairs(self) -> Vec<SampledPair> {
        let mut pairs = Vec::new();
        for at in 0..self.module.entry_points.len() {
            for key in &self.info.get_entry_point(at).sampling_set {
                pairs.push(SampledPair { texture: key.image, sampler: key.sampler });
            }
        }
        pairs
    }

    fn sampler(self, handle: Handle<GlobalVariable>, compares: bool) -> SamplerKind {
        if compares {
            return SamplerKind::Comparison;
        }
        for pair in self.pairs() {
            if pair.sampler == handle
                && let Some(texture) = self.texture_used_as(pair.texture, true)
                && !matches!(texture.sample_type, SampleType::Float | SampleType::External)
            {
                return SamplerKind::NonFiltering;
            }
        }
        SamplerKind::Filtering
    }

    fn texture(self, handle: Handle<GlobalVariable>) -> Option<Texture> {
        let is_sampled = self.pairs().iter().any(|pair| pair.texture == handle);
        self.texture_used_as(handle, is_sampled)
    }

    fn texture_used_as(self, handle: Handle<GlobalVariable>, is_sampled: bool) -> Option<Texture> {
        let (ty, _) = self.descriptor(&self.module.global_variables[handle]);
        let TypeInner::Image { dim, arrayed, class } = self.module.types[ty].inner else {
            return None;
        };
        let of_kind = |kind| match kind {
            ScalarKind::Sint => SampleType::Sint,
            ScalarKind::Uint => SampleType::Uint,
            _ if is_sampled => SampleType::Float,
            _ => SampleType::UnfilterableFloat,
        };
        let (sample_type, storage) = match class {
            ImageClass::Sampled { kind, .. } => (of_kind(kind), None),
            ImageClass::Depth { .. } => (SampleType::Depth, None),
            ImageClass::External => (SampleType::External, None),
            ImageClass::Storage { format, access } => {
                (of_kind(naga::Scalar::from(format).kind), Some((format, access)))
            }
        };
        Some(Texture {
            dimension: match (dim, arrayed) {
                (ImageDimension::D1, false) => TextureDimension::D1,
                (ImageDimension::D1, true) => TextureDimension::D1Array,
                (ImageDimension::D2, false) => TextureDimension::D2,
                (ImageDimension::D2, true) => TextureDimension::D2Array,
                (ImageDimension::D3, _) => TextureDimension::D3,
                (ImageDimension::Cube, false) => TextureDimension::Cube,
                (ImageDimension::Cube, true) => TextureDimension::CubeArray,
            },
            multisampled: class.is_multisampled(),
            sample_type,
            format: storage.map(|(format, _)| format!("{format:?}").to_ascii_lowercase()),
            atomic: storage.is_some_and(|(_, access)| access.contains(StorageAccess::ATOMIC)),
        })
    }
}

const fn access_of(access: StorageAccess) -> BindingAccess {
    match (access.contains(StorageAccess::LOAD), access.contains(StorageAccess::STORE)) {
        (true, false) => BindingAccess::Read,
        (false, true) => BindingAccess::Write,
        _ => BindingAccess::ReadWrite,
    }
}
