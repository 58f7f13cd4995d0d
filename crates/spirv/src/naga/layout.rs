//! WGSL's rules for the layout of a buffer, to which naga holds SPIR-V too.

use spirv::{Decoration, Op, StorageClass};

use super::{Member, Verdict};
use crate::instruction::Instruction;
use crate::module::Module;
use crate::shader::MAX_DEPTH;
use crate::table::IdTable;
use crate::values::{Layout, Values};

/// In a uniform buffer, WGSL aligns structs and the elements of arrays to this.
const UNIFORM_ALIGNMENT: u32 = 16;

#[derive(Clone, Copy, PartialEq)]
enum Space {
    Uniform,
    Storage,
    /// naga checks no alignment here.
    PushConstants,
}

/// Lays out types as naga does.
struct Layouter<'a> {
    module: &'a Module<'a>,
    values: &'a Values<'a>,
    space: Space,
    structs: IdTable<'a, Layout>,
}

pub(super) fn check(module: &Module<'_>, values: &Values<'_>) -> Verdict {
    for &space in &[Space::Uniform, Space::Storage, Space::PushConstants] {
        let mut layouter = Layouter { module, values, space, structs: IdTable::new(module) };
        for variable in module.all(Op::Variable) {
            let block = innermost(module, module.get(module.pointee(variable)));
            if block.is(Op::TypeStruct) && space_of(module, variable, &block) == Some(space) {
                layouter.record(&block, 0)?;
            }
        }
    }
    Ok(())
}

fn space_of(
    module: &Module<'_>,
    variable: &Instruction<'_>,
    block: &Instruction<'_>,
) -> Option<Space> {
    let is_buffer_block = module.decoration(block.id, Decoration::BufferBlock).is_some();
    match StorageClass::from_u32(variable.operand(0))? {
        StorageClass::Uniform if !is_buffer_block => Some(Space::Uniform),
        StorageClass::Uniform | StorageClass::StorageBuffer => Some(Space::Storage),
        StorageClass::PushConstant => Some(Space::PushConstants),
        _ => None,
    }
}

pub(super) fn is_array(ty: &Instruction<'_>) -> bool {
    matches!(ty.op, Some(Op::TypeArray | Op::TypeRuntimeArray))
}

/// `ty` without the arrays around it.
pub(super) fn innermost<'a>(module: &Module<'a>, mut ty: Instruction<'a>) -> Instruction<'a> {
    while is_array(&ty) {
        ty = module.element(&ty);
    }
    ty
}

/// Fails unless the vectors of `matrix`, which is in `member`, are as far apart as naga takes them to be.
pub(super) fn check_stride(
    module: &Module<'_>,
    matrix: &Instruction<'_>,
    member: Member,
) -> Verdict {
    let expected = numbers(module, matrix).align;
    match member.decoration(module, Decoration::MatrixStride) {
        Some(stride) if stride != expected => Err(format!(
            "the matrix {} has a stride of {stride} bytes, and naga knows only {expected}; \
             declare its vectors, or a 4×4 matrix",
            member.mention(module)
        )),
        _ => Ok(()),
    }
}

/// The layout of a scalar, a vector or a matrix.
fn numbers(module: &Module<'_>, ty: &Instruction<'_>) -> Layout {
    let mut layout = Layout::EMPTY;
    let mut vector = *ty;
    if ty.is(Op::TypeMatrix) {
        vector = module.element(ty);
    }
    if vector.is(Op::TypeVector) {
        let width = module.element(&vector).operand(0) / 8;
        let length = vector.operand(1);
        layout.size = width.saturating_mul(length);
        layout.align = width.saturating_mul(if length == 2 { 2 } else { 4 }).max(1);
    } else if matches!(ty.op, Some(Op::TypeInt | Op::TypeFloat)) {
        layout.size = ty.operand(0) / 8;
        layout.align = layout.size.max(1);
    }
    if ty.is(Op::TypeMatrix) {
        layout.size = layout.align.saturating_mul(ty.operand(1));
    }
    layout
}

impl Layouter<'_> {
    fn record(&mut self, ty: &Instruction<'_>, depth: usize) -> Verdict<Layout> {
        if let Some(&known) = self.structs.get(ty.id) {
            return Ok(known);
        }
        let module = self.module;
        let mut whole = Layout::EMPTY;
        let mut first_free = 0;
        for index in 0..ty.member_count() {
            let member = Member { parent: ty.id, index };
            let Some(offset) = member.decoration(module, Decoration::Offset) else { continue };
            let member_type = module.get(member.ty(module));
            if member_type.is(Op::TypeMatrix) {
                check_stride(module, &member_type, member)?;
            }
            let layout = self.part(&member_type, member, depth + 1)?;
            let alignment = self.alignment(&member_type, layout);
            let allowed = round_up(offset.max(first_free), alignment);
            if offset != allowed {
                return Err(format!(
                    "{} is at offset {offset}, and WGSL's rules put it at {allowed}; \
                     add padding before it",
                    member.mention(module)
                ));
            }
            whole.size = offset.saturating_add(layout.size);
            whole.align = whole.align.max(layout.align);
            first_free = whole.size;
            if self.space == Space::Uniform && member_type.is(Op::TypeStruct) {
                first_free = round_up(whole.size, UNIFORM_ALIGNMENT);
            }
        }
        whole.size = round_up(whole.size, whole.align);
        self.structs.set(ty.id, whole);
        Ok(whole)
    }

    /// `ty` is the type of `member` or of its elements.
    fn part(&mut self, ty: &Instruction<'_>, member: Member, depth: usize) -> Verdict<Layout> {
        let module = self.module;
        if depth > MAX_DEPTH {
            return Err("its types nest too deeply".to_owned());
        }
        if ty.is(Op::TypeStruct) {
            return self.record(ty, depth);
        }
        if !is_array(ty) {
            return Ok(numbers(module, ty));
        }
        let element = self.part(&module.element(ty), member, depth + 1)?;
        let stride = module.decoration(ty.id, Decoration::ArrayStride).unwrap_or(0);
        let alignment = self.alignment(ty, element);
        if !stride.is_multiple_of(alignment) {
            return Err(format!(
                "the elements of {} are {stride} bytes apart, and WGSL's rules need a multiple \
                 of {alignment}; pad them",
                member.mention(module)
            ));
        }
        let length = self.values.count(ty.operand(1)).unwrap_or(1);
        Ok(Layout { size: stride.saturating_mul(length), ..element })
    }

    /// What an offset or a stride of `ty` must be a multiple of.
    fn alignment(&self, ty: &Instruction<'_>, layout: Layout) -> u32 {
        match self.space {
            Space::PushConstants => 1,
            Space::Uniform if is_array(ty) || ty.is(Op::TypeStruct) => {
                layout.align.max(UNIFORM_ALIGNMENT)
            }
            Space::Uniform | Space::Storage => layout.align,
        }
    }
}

fn round_up(bytes: u32, alignment: u32) -> u32 {
    bytes.checked_next_multiple_of(alignment).unwrap_or(u32::MAX)
}
