//! The types of uniform, storage and push constant blocks, by their explicit layouts.

use kernelsmith_model::{Field, Interface, Scalar, Type, sorted, vectors};
use spirv::{Decoration, Op, SourceLanguage};

use super::{is_transposed, is_written_in, slang};
use crate::instruction::Instruction;
use crate::module::Module;
use crate::shader::{self, MAX_DEPTH, UNSHAREABLE};
use crate::table::IdTable;
use crate::values::{Values, scalar_type};
use crate::words::Id;

/// Adds types to an interface. An error says why Rust can have no such type.
pub(super) struct Blocks<'a> {
    module: &'a Module<'a>,
    values: &'a Values<'a>,
    is_slang: bool,
    /// SPIR-V gives a struct no size. This is the most that fits wherever the struct is used.
    room: IdTable<'a, Room>,
    structs: IdTable<'a, Result<Type, String>>,
}

#[derive(Clone, Copy)]
struct Room {
    bytes: u32,
    /// The struct is an array's element, so it takes all the room, and the array needs no padding.
    is_stride: bool,
}

/// A member of a struct. Its decorations lay out the matrices in it.
#[derive(Clone, Copy)]
struct Member {
    parent: Id,
    index: u32,
}

struct PlacedMember {
    offset: u32,
    index: u32,
    ty: Id,
}

impl<'a> Blocks<'a> {
    pub(super) fn new(module: &'a Module<'a>, values: &'a Values<'a>) -> Self {
        let mut blocks = Self {
            module,
            values,
            is_slang: is_written_in(module, SourceLanguage::Slang),
            room: IdTable::new(module),
            structs: IdTable::new(module),
        };
        // A type is defined after its parts, so its own room is known before theirs.
        for ty in module.globals().iter().rev() {
            if let Some(stride) = module.decoration(ty.id, Decoration::ArrayStride)
                && matches!(ty.op, Some(Op::TypeArray | Op::TypeRuntimeArray))
            {
                blocks.limit(ty.operand(0), Room { bytes: stride, is_stride: true });
            } else if ty.is(Op::TypeStruct) {
                blocks.limit_members(ty);
            }
        }
        blocks
    }

    /// Each member has room up to the next one.
    fn limit_members(&mut self, ty: &Instruction<'_>) {
        let mut end = self.room.get(ty.id).map_or(u32::MAX, |room| room.bytes);
        let mut members = self.members(ty);
        while let Some(last) = members.pop() {
            self.limit(last.ty, Room { bytes: end.saturating_sub(last.offset), is_stride: false });
            end = last.offset;
        }
    }

    fn limit(&mut self, ty: Id, mut room: Room) {
        if let Some(known) = self.room.get(ty) {
            room.bytes = room.bytes.min(known.bytes);
            room.is_stride |= known.is_stride;
        }
        self.room.set(ty, room);
    }

    /// The members that have an offset, sorted by it.
    fn members(&self, ty: &Instruction<'_>) -> Vec<PlacedMember> {
        let mut members = Vec::new();
        for index in 0..ty.member_count() {
            if let Some(offset) = self.module.member_decoration(ty.id, index, Decoration::Offset) {
                members.push(PlacedMember { offset, index, ty: ty.operand(index as usize) });
            }
        }
        sorted::sort_by_key(&mut members, |member| member.offset);
        members
    }

    /// The type of a block. `name` is for one whose own was stripped.
    pub(super) fn block(
        &mut self,
        table: &mut Interface,
        ty: &Instruction<'_>,
        name: &str,
    ) -> Result<Type, String> {
        self.record(table, ty, name, 0)
    }

    /// A type's name in the source.
    pub(super) fn name(&self, ty: Id) -> Option<String> {
        let name = self.module.name(ty)?;
        Some(if self.is_slang { slang::declared_name(&name).to_owned() } else { name })
    }

    /// Whether the source may have declared a device address of `ty`: a block in GLSL, and any struct
    /// in Slang.
    pub(super) fn is_referable(&self, ty: &Instruction<'_>) -> bool {
        self.module.decoration(ty.id, Decoration::Block).is_some()
            || (self.is_slang && ty.is(Op::TypeStruct) && !self.is_wrapper(ty.id))
    }

    /// Whether the compiler has put the struct `ty` around its one member, as around the array that is
    /// HLSL's `StructuredBuffer<T>`.
    fn is_wrapper(&self, ty: Id) -> bool {
        let name = self.module.name(ty).unwrap_or_default();
        let member = self.module.member_name(ty, 0).unwrap_or_default();
        let is_from_dxc = name.starts_with("type.") && name.contains("StructuredBuffer.");
        let is_from_glslang = member == "@data";
        let is_from_slangc = self.is_slang && (member == "__member0" || slang::is_wrapper(&name));
        is_from_dxc || is_from_glslang || is_from_slangc
    }

    fn record(
        &mut self,
        table: &mut Interface,
        ty: &Instruction<'_>,
        fallback: &str,
        depth: usize,
    ) -> Result<Type, String> {
        if let Some(known) = self.structs.get(ty.id) {
            return known.clone();
        }
        if let &[only] = ty.operands
            && self.is_wrapper(ty.id)
        {
            return self.part(table, only, Member { parent: ty.id, index: 0 }, fallback, depth + 1);
        }
        let name = self.name(ty.id).unwrap_or_else(|| fallback.to_owned());
        let defined = self.define(table, ty, &name, depth);
        self.structs.set(ty.id, defined.clone());
        defined
    }

    fn define(
        &mut self,
        table: &mut Interface,
        ty: &Instruction<'_>,
        name: &str,
        depth: usize,
    ) -> Result<Type, String> {
        let mut fields = Vec::new();
        for PlacedMember { offset, index, ty: member_type } in self.members(ty) {
            let member = Member { parent: ty.id, index };
            let fallback = format!("{name}_{index}");
            let field_type = self.part(table, member_type, member, &fallback, depth + 1)?;
            let field_name =
                self.module.member_name(ty.id, index).unwrap_or_else(|| format!("field_{index}"));
            let vector = self.vector_in(member_type, member);
            fields.push(shader::field(field_name, field_type, offset.into(), vector));
        }
        let is_laid_out = ty.is(Op::TypeStruct) && fields.len() == ty.operands.len();
        let size = match self.values.stride(ty.id) {
            Some(size) if is_laid_out => size,
            _ => return Err(format!("`{name}` has no explicit layout")),
        };
        let size = match self.room.get(ty.id) {
            Some(room) if room.is_stride => room.bytes,
            Some(room) => size.min(room.bytes),
            None => size,
        };
        let fields = without_shared_padding(table, fields, size.into());
        shader::define(table, name, fields, size.into())
    }

    /// The type `id`, which is that of `member` or of its elements.
    fn part(
        &mut self,
        table: &mut Interface,
        id: Id,
        member: Member,
        fallback: &str,
        depth: usize,
    ) -> Result<Type, String> {
        if depth > MAX_DEPTH {
            return Err("its types nest too deeply".to_owned());
        }
        let module = self.module;
        let ty = module.get(id);
        match ty.op {
            Some(Op::TypeStruct) => self.record(table, &ty, fallback, depth),
            Some(Op::TypeVector) => vector(&module.element(&ty), ty.operand(1)),
            Some(Op::TypeMatrix) => self.matrix(table, &ty, member),
            Some(op @ (Op::TypeArray | Op::TypeRuntimeArray)) => {
                let length =
                    if op == Op::TypeArray { self.values.count(ty.operand(1)) } else { Some(0) };
                let length = length.ok_or(UNSHAREABLE)?;
                let stride = module.decoration(id, Decoration::ArrayStride).ok_or(UNSHAREABLE)?;
                let element = self.part(table, ty.operand(0), member, fallback, depth + 1)?;
                shader::array(table, element, length.into(), stride.into())
            }
            // A buffer reference is a device address.
            _ if module.storage_class(id).is_some() => Ok(Type::Scalar(Scalar::U64)),
            _ => number(&ty),
        }
    }

    /// The name of the vector or the matrix that the type `id` of `member` is, or is an array of.
    fn vector_in(&self, id: Id, member: Member) -> Option<String> {
        let module = self.module;
        let mut ty = module.get(id);
        while matches!(ty.op, Some(Op::TypeArray | Op::TypeRuntimeArray)) || self.is_wrapper(ty.id)
        {
            let inner = module.element(&ty);
            if let Some(by_columns) =
                module.name(ty.id).and_then(|name| slang::is_stored_by_columns(&name))
            {
                if !by_columns {
                    return None;
                }
                let column = module.element(&inner);
                let columns = self.values.count(inner.operand(1))?;
                return vectors::name(
                    scalar_type(&module.element(&column))?,
                    columns,
                    column.operand(1),
                );
            }
            ty = inner;
        }
        let element = module.element(&ty);
        match ty.op? {
            Op::TypeVector => vectors::name(scalar_type(&element)?, 1, ty.operand(1)),
            Op::TypeMatrix => {
                let scalar = scalar_type(&module.element(&element))?;
                let by_rows =
                    module.member_decoration(member.parent, member.index, Decoration::RowMajor);
                match (by_rows.is_some(), is_transposed(module)) {
                    (false, false) => vectors::name(scalar, ty.operand(1), element.operand(1)),
                    (true, true) => vectors::name(scalar, element.operand(1), ty.operand(1)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// An array of columns, or of rows if `member` is row-major.
    fn matrix(
        &self,
        table: &Interface,
        ty: &Instruction<'_>,
        member: Member,
    ) -> Result<Type, String> {
        let decoration = |kind| self.module.member_decoration(member.parent, member.index, kind);
        let column = self.module.element(ty);
        let mut outer = ty.operand(1);
        let mut inner = column.operand(1);
        if decoration(Decoration::RowMajor).is_some() {
            std::mem::swap(&mut outer, &mut inner);
        }
        let stride = decoration(Decoration::MatrixStride).ok_or(UNSHAREABLE)?;
        let element = vector(&self.module.element(&column), inner)?;
        shader::array(table, element, outer.into(), stride.into())
    }
}

/// HLSL puts a member into the padding of the array or the matrix before it. No Rust array ends
/// early, so the last element of that one becomes a field of its own. `fields` are sorted by offset.
fn without_shared_padding(table: &Interface, fields: Vec<Field>, size: u64) -> Vec<Field> {
    let mut ends = Vec::new();
    let mut names = Vec::new();
    for field in &fields {
        ends.push(field.offset);
        names.push(field.name.clone());
    }
    ends.push(size);
    let mut split = Vec::new();
    for (index, mut field) in fields.into_iter().enumerate() {
        while let Some(whole) = table.layout(&field.ty)
            && field.offset.saturating_add(whole.size) > ends[index + 1]
            && let Type::Array(element, length @ 1..) = field.ty.clone()
            && !matches!(*element, Type::Scalar(_))
        {
            // The parts of a matrix are no matrix.
            field.vector.take_if(|name| name.starts_with("mat"));
            if length > 1 {
                let ty = Type::Array(element.clone(), length - 1);
                split.push(Field { ty, ..field.clone() });
                let is_taken = |name: &str| names.iter().any(|taken| taken == name);
                field.name = shader::unused_name(&format!("{}_last", field.name), &is_taken);
                field.offset += whole.size - whole.size / length;
            }
            field.ty = match *element {
                Type::Padded(value, _) => *value,
                value => value,
            };
        }
        split.push(field);
    }
    split
}

fn number(ty: &Instruction<'_>) -> Result<Type, String> {
    match scalar_type(ty) {
        None | Some(Scalar::Bool) => Err(UNSHAREABLE.to_owned()),
        Some(scalar) => Ok(Type::Scalar(scalar)),
    }
}

fn vector(component: &Instruction<'_>, length: u32) -> Result<Type, String> {
    Ok(Type::Array(Box::new(number(component)?), length.into()))
}
