//! What a host binds and sets: descriptors, push constants and specialisation constants.

use kernelsmith_model::{
    Binding, BindingAccess, BindingKind, PushConstants, SpecializationConstant, sorted,
};
use spirv::{Decoration, Dim, Op, StorageClass};

use crate::instruction::Instruction;
use crate::reader::ModuleReader;
use crate::shader;
use crate::values::Values;
use crate::words::Id;

/// The value of an image type's `Sampled` operand when it is used with no sampler.
const STORAGE: u32 = 2;

impl<'a> ModuleReader<'a> {
    /// The descriptors of `variables`, sorted.
    pub(crate) fn bindings(&self, variables: &[Instruction<'_>]) -> Vec<Binding> {
        let mut bound = Vec::new();
        for variable in variables {
            if self.module.decoration(variable.id, Decoration::Binding).is_some() {
                bound.push(variable);
            }
        }
        sorted::sort_by_key(&mut bound, |variable| self.module.position(variable.id));
        let mut bindings = Vec::new();
        for variable in bound {
            if let Some(binding) = self.binding(variable) {
                bindings.push(binding);
            }
        }
        shader::combine_samplers(&mut bindings);
        shader::descriptors(bindings)
    }

    /// The type of one descriptor of `variable`, and how many there are.
    pub(crate) fn descriptor(&self, variable: &Instruction<'_>) -> (Instruction<'a>, Option<u32>) {
        let module = self.module;
        let mut ty = module.get(module.pointee(variable));
        let mut count = Some(1_u32);
        while matches!(ty.op, Some(Op::TypeArray | Op::TypeRuntimeArray)) {
            count = match (count, self.values.count(ty.operand(1))) {
                (Some(count), Some(length)) => count.checked_mul(length),
                _ => None,
            };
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
            name: module.variable_name(variable.id, ty.id),
            access: self.binding_access(variable.id, &ty, kind),
            count,
            min_size: self.values.stride(ty.id),
            texture: self.sampling.texture(module, variable.id, &image),
            sampler: if has_sampler { Some(self.sampling.sampler(variable.id)) } else { None },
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
        let writable = matches!(
            kind,
            BindingKind::StorageBuffer
                | BindingKind::StorageImage
                | BindingKind::StorageTexelBuffer
                | BindingKind::Other
        );
        if !writable || self.has_qualifier(variable, ty, Decoration::NonWritable) {
            BindingAccess::Read
        } else if self.has_qualifier(variable, ty, Decoration::NonReadable) {
            BindingAccess::Write
        } else {
            BindingAccess::ReadWrite
        }
    }

    /// GLSL puts a block's qualifier on each of its members, and WGSL on the variable.
    fn has_qualifier(&self, variable: Id, ty: &Instruction<'_>, qualifier: Decoration) -> bool {
        if self.module.decoration(variable, qualifier).is_some() {
            return true;
        }
        if !ty.is(Op::TypeStruct) {
            return false;
        }
        for member in 0..ty.member_count() {
            if self.module.member_decoration(ty.id, member, qualifier).is_none() {
                return false;
            }
        }
        true
    }

    pub(crate) fn push_constants(&self, variable: &Instruction<'_>) -> PushConstants {
        let module = self.module;
        let block = module.get(module.pointee(variable));
        let mut lowest = None;
        for member in 0..block.member_count() {
            if let Some(offset) = module.member_decoration(block.id, member, Decoration::Offset) {
                lowest = Some(offset.min(lowest.unwrap_or(offset)));
            }
        }
        let offset = lowest.unwrap_or(0);
        PushConstants {
            name: module.variable_name(variable.id, block.id),
            offset,
            size: self.values.layout(block.id).and_then(|layout| layout.size.checked_sub(offset)),
            metal_slot: None,
        }
    }

    pub(crate) fn specialization_constants(&self) -> Vec<SpecializationConstant> {
        let module = self.module;
        let mut constants = Vec::new();
        for global in module.globals() {
            if let Some(id) = module.decoration(global.id, Decoration::SpecId)
                && let Some((scalar, default)) =
                    literal(&self.values, global.id, &module.get(global.ty))
            {
                let name = module.name(global.id);
                constants.push(SpecializationConstant { id, name, scalar, default, assumed: None });
            }
        }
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
