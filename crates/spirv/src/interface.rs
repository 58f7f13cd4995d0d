//! What a host binds and sets: descriptors, push constants and specialisation constants.

use kernelsmith_model::{
    Binding, BindingAccess, BindingKind, PushConstants, SpecializationConstant, sorted,
};
use spirv::{Decoration, Dim, Op, StorageClass};

use crate::values::{Layout, Values};
use crate::words::{Id, Instruction};
use crate::{ModuleReader, shader};

/// The value of an image type's `Sampled` operand when it is used with no sampler.
const STORAGE: u32 = 2;

impl<'a> ModuleReader<'a> {
    /// The descriptors of `variables`, sorted.
    pub(crate) fn bindings(
        &self,
        variables: impl Iterator<Item = Instruction<'a>>,
    ) -> Vec<Binding> {
        let mut variables: Vec<_> = variables.collect();
        sorted::sort_by_key(&mut variables, |it| self.module.position(it.id));
        let mut bindings: Vec<_> = variables.iter().filter_map(|it| self.binding(it)).collect();
        shader::combine_samplers(&mut bindings);
        shader::descriptors(bindings)
    }

    /// The type of one descriptor of `variable`, and how many there are.
    pub(crate) fn descriptor(&self, variable: &Instruction<'_>) -> (Instruction<'a>, Option<u32>) {
        let module = self.module;
        let mut ty = module.get(module.pointee(variable));
        let mut count = Some(1_u32);
        while matches!(ty.op, Some(Op::TypeArray | Op::TypeRuntimeArray)) {
            let length = self.values.count(ty.operand(1));
            count = count.zip(length).and_then(|(count, length)| count.checked_mul(length));
            ty = module.element(&ty);
        }
        (ty, count)
    }

    pub(crate) fn binding(&self, variable: &Instruction<'_>) -> Option<Binding> {
        let module = self.module;
        let binding = module.decoration(variable.id, Decoration::Binding)?;
        let set = module.decoration(variable.id, Decoration::DescriptorSet).unwrap_or(0);
        let (ty, count) = self.descriptor(variable);
        let kind = self.binding_kind(variable, &ty);
        let image = if ty.is(Op::TypeSampledImage) { module.element(&ty) } else { ty };
        let has_sampler = matches!(kind, BindingKind::Sampler | BindingKind::CombinedImageSampler);
        Some(Binding {
            name: module.name(variable.id).or_else(|| module.name(ty.id)),
            access: self.binding_access(variable.id, &ty, kind),
            count,
            min_size: self.values.layout(ty.id).and_then(Layout::stride),
            texture: self.sampling.texture(module, variable.id, &image),
            sampler: has_sampler.then(|| self.sampling.sampler(variable.id)),
            ..Binding::new(set, binding, kind)
        })
    }

    fn binding_kind(&self, variable: &Instruction<'_>, ty: &Instruction<'_>) -> BindingKind {
        let is_buffer_block = self.module.decoration(ty.id, Decoration::BufferBlock).is_some();
        match (self.module.storage_class(variable.ty), ty.op) {
            (Some(StorageClass::Uniform), _) if !is_buffer_block => BindingKind::UniformBuffer,
            (Some(StorageClass::Uniform | StorageClass::StorageBuffer), _) => {
                BindingKind::StorageBuffer
            }
            (_, Some(Op::TypeSampler)) => BindingKind::Sampler,
            (_, Some(Op::TypeImage)) => image_kind(ty),
            (_, Some(Op::TypeSampledImage)) => match image_kind(&self.module.get(ty.operand(0))) {
                BindingKind::SampledImage => BindingKind::CombinedImageSampler,
                kind => kind,
            },
            (_, Some(Op::TypeAccelerationStructureKHR)) => BindingKind::AccelerationStructure,
            _ => BindingKind::Other,
        }
    }

    fn binding_access(
        &self,
        variable: Id,
        ty: &Instruction<'_>,
        kind: BindingKind,
    ) -> BindingAccess {
        // GLSL puts a block's qualifier on each of its members, and WGSL on the variable.
        let is = |decoration| {
            let on_member =
                |(at, _)| self.module.member_decoration(ty.id, at, decoration).is_some();
            self.module.decoration(variable, decoration).is_some()
                || ty.is(Op::TypeStruct) && (0..).zip(ty.operands).all(on_member)
        };
        let writable = matches!(
            kind,
            BindingKind::StorageBuffer
                | BindingKind::StorageImage
                | BindingKind::StorageTexelBuffer
                | BindingKind::Other
        );
        if !writable || is(Decoration::NonWritable) {
            BindingAccess::Read
        } else if is(Decoration::NonReadable) {
            BindingAccess::Write
        } else {
            BindingAccess::ReadWrite
        }
    }

    pub(crate) fn push_constants(&self, variable: &Instruction<'_>) -> PushConstants {
        let module = self.module;
        let block = module.get(module.pointee(variable));
        let offset_of = |(at, _)| module.member_decoration(block.id, at, Decoration::Offset);
        let offset = (0..).zip(block.operands).filter_map(offset_of).min().unwrap_or(0);
        PushConstants {
            name: module.name(variable.id).or_else(|| module.name(block.id)),
            offset,
            size: self.values.layout(block.id).and_then(|layout| layout.size.checked_sub(offset)),
            metal_slot: None,
        }
    }

    pub(crate) fn specialization_constants(&self) -> Vec<SpecializationConstant> {
        let module = self.module;
        let describe = |constant: &Instruction<'_>| {
            let id = module.decoration(constant.id, Decoration::SpecId)?;
            let (scalar, default) = literal(&self.values, constant.id, &module.get(constant.ty))?;
            let name = module.name(constant.id);
            Some(SpecializationConstant { id, name, scalar, default, assumed: None })
        };
        let mut constants: Vec<_> = module.globals().iter().filter_map(describe).collect();
        // glslang declares a constant twice when it is also a workgroup size. Keep the named one.
        sorted::sort_by_key(&mut constants, |constant| (constant.id, constant.name.is_none()));
        constants.dedup_by_key(|constant| constant.id);
        constants
    }
}

fn image_kind(image: &Instruction<'_>) -> BindingKind {
    match (Dim::from_u32(image.operand(1)), image.operand(5)) {
        (Some(Dim::DimSubpassData), _) => BindingKind::InputAttachment,
        (Some(Dim::DimBuffer), STORAGE) => BindingKind::StorageTexelBuffer,
        (Some(Dim::DimBuffer), _) => BindingKind::UniformTexelBuffer,
        (_, STORAGE) => BindingKind::StorageImage,
        _ => BindingKind::SampledImage,
    }
}

/// A scalar constant's type and value, as Rust writes them.
fn literal(values: &Values<'_>, constant: Id, ty: &Instruction<'_>) -> Option<(String, String)> {
    let bits = values.bits(constant)?;
    let width = ty.operand(0);
    Some(match (ty.op?, width) {
        (Op::TypeBool, _) => ("bool".into(), (bits != 0).to_string()),
        (Op::TypeInt, _) if ty.operand(1) == 0 => (format!("u{width}"), bits.to_string()),
        (Op::TypeInt, _) => (format!("i{width}"), values.signed(constant)?.to_string()),
        (_, 32) => ("f32".into(), format!("{:?}", f32::from_bits(bits.try_into().ok()?))),
        (_, 64) => ("f64".into(), format!("{:?}", f64::from_bits(bits))),
        _ => (format!("f{width}"), format!("{bits:#x}")),
    })
}
