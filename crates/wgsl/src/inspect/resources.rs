//! The descriptor that a global variable needs.

use kernelsmith_model::{
    Binding, BindingAccess, BindingKind, SampleType, SamplerKind, Texture, TextureDimension,
};
use naga::{
    AddressSpace, ArraySize, GlobalVariable, Handle, ImageClass, ImageDimension, ScalarKind,
    StorageAccess, TypeInner,
};

use super::WgslReader;

impl WgslReader<'_> {
    pub(super) fn binding(self, handle: Handle<GlobalVariable>) -> Option<Binding> {
        let variable = &self.module.global_variables[handle];
        let slot = variable.binding?;
        let (ty, count) = self.descriptor(variable);
        let of = |kind| Binding {
            name: variable.name.clone(),
            count,
            ..Binding::new(slot.group, slot.binding, kind)
        };
        Some(match (variable.space, &self.module.types[ty].inner) {
            (AddressSpace::Uniform, _) => {
                Binding { min_size: self.size(ty), ..of(BindingKind::UniformBuffer) }
            }
            (AddressSpace::Storage { access }, _) => Binding {
                access: access_of(access),
                min_size: self.size(ty),
                ..of(BindingKind::StorageBuffer)
            },
            (_, &TypeInner::Image { class: ImageClass::Storage { access, .. }, .. }) => Binding {
                access: access_of(access),
                texture: self.texture(handle),
                ..of(BindingKind::StorageImage)
            },
            (_, TypeInner::Image { .. }) => {
                Binding { texture: self.texture(handle), ..of(BindingKind::SampledImage) }
            }
            (_, &TypeInner::Sampler { comparison }) => Binding {
                sampler: Some(self.sampler(handle, comparison)),
                ..of(BindingKind::Sampler)
            },
            (_, TypeInner::AccelerationStructure { .. }) => of(BindingKind::AccelerationStructure),
            _ => of(BindingKind::Other),
        })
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
    fn pairs(self) -> impl Iterator<Item = (Handle<GlobalVariable>, Handle<GlobalVariable>)> {
        let entries =
            (0..self.module.entry_points.len()).map(move |at| self.info.get_entry_point(at));
        entries.flat_map(|entry| &entry.sampling_set).map(|pair| (pair.image, pair.sampler))
    }

    fn sampler(self, handle: Handle<GlobalVariable>, compares: bool) -> SamplerKind {
        let mut textures =
            self.pairs().filter(|pair| pair.1 == handle).filter_map(|pair| self.texture(pair.0));
        if compares {
            SamplerKind::Comparison
        } else if textures
            .all(|it| matches!(it.sample_type, SampleType::Float | SampleType::External))
        {
            SamplerKind::Filtering
        } else {
            SamplerKind::NonFiltering
        }
    }

    fn texture(self, handle: Handle<GlobalVariable>) -> Option<Texture> {
        let (ty, _) = self.descriptor(&self.module.global_variables[handle]);
        let TypeInner::Image { dim, arrayed, class } = self.module.types[ty].inner else {
            return None;
        };
        let of_kind = |kind| match kind {
            ScalarKind::Sint => SampleType::Sint,
            ScalarKind::Uint => SampleType::Uint,
            _ if self.pairs().any(|pair| pair.0 == handle) => SampleType::Float,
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
