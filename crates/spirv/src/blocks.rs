//! The types of uniform, storage and push constant blocks, by their explicit layouts.

use kernelsmith_model::{Interface, Scalar, SortedMap, Type, sorted};
use spirv::{Decoration, Op};

use crate::module::Module;
use crate::shader;
use crate::values::{Layout, Values};
use crate::words::{Id, Instruction};

/// How deep structs and arrays may nest. A matrix and its padding add a few levels to the `Type`.
const MAX_DEPTH: usize = Type::MAX_DEPTH / 2 - 2;

/// Adds types to an interface. An error says why Rust can have no such type.
pub(crate) struct Blocks<'a> {
    module: &'a Module<'a>,
    values: &'a Values<'a>,
    /// SPIR-V gives a struct no size. This is the most that fits wherever the struct is used.
    room: SortedMap<Id, Room>,
    structs: SortedMap<Id, Result<Type, String>>,
}

#[derive(Clone, Copy)]
struct Room {
    bytes: u32,
    /// The struct is an array's element, so it takes all the room, and the array needs no padding.
    is_stride: bool,
}

/// The member of a struct that a type is part of. Its decorations lay out the matrices in it.
#[derive(Clone, Copy)]
struct Member(Id, u32);

impl<'a> Blocks<'a> {
    pub(crate) fn new(module: &'a Module<'a>, values: &'a Values<'a>) -> Self {
        let mut blocks = Self { module, values, room: SortedMap::new(), structs: SortedMap::new() };
        // A type is defined after its parts, so its own room is known before theirs.
        for ty in module.globals().iter().rev() {
            if let Some(stride) = module.decoration(ty.id, Decoration::ArrayStride)
                && matches!(ty.op, Some(Op::TypeArray | Op::TypeRuntimeArray))
            {
                blocks.limit(ty.operand(0), Room { bytes: stride, is_stride: true });
            } else if ty.is(Op::TypeStruct) {
                let mut end = blocks.room.get(&ty.id).map_or(u32::MAX, |room| room.bytes);
                for (offset, _, part) in blocks.members(ty).into_iter().rev() {
                    blocks
                        .limit(part, Room { bytes: end.saturating_sub(offset), is_stride: false });
                    end = offset;
                }
            }
        }
        blocks
    }

    fn limit(&mut self, ty: Id, room: Room) {
        let known = self.room.entry(ty).or_insert(room);
        (known.bytes, known.is_stride) =
            (known.bytes.min(room.bytes), known.is_stride || room.is_stride);
    }

    /// The offset, the index and the type of each member that has an offset, sorted.
    fn members(&self, ty: &Instruction<'_>) -> Vec<(u32, u32, Id)> {
        let placed = (0..).zip(ty.operands).filter_map(|(at, &part)| {
            Some((self.module.member_decoration(ty.id, at, Decoration::Offset)?, at, part))
        });
        let mut members: Vec<_> = placed.collect();
        sorted::sort(&mut members);
        members
    }

    /// The type of a block. `name` is for one whose own was stripped.
    pub(crate) fn block(
        &mut self,
        table: &mut Interface,
        ty: &Instruction<'_>,
        name: &str,
    ) -> Result<Type, String> {
        // HLSL's `StructuredBuffer<T>` is an array, around which the compiler has put a block.
        let is_wrapper = self.module.member_name(ty.id, 0).is_some_and(|it| it == "@data")
            || self
                .module
                .name(ty.id)
                .is_some_and(|it| it.starts_with("type.") && it.contains("StructuredBuffer."));
        match ty.operands {
            &[only] if is_wrapper => self.part(table, only, Member(ty.id, 0), name, 0),
            _ => self.record(table, ty, name, 0),
        }
    }

    fn record(
        &mut self,
        table: &mut Interface,
        ty: &Instruction<'_>,
        fallback: &str,
        depth: usize,
    ) -> Result<Type, String> {
        if let Some(known) = self.structs.get(&ty.id) {
            return known.clone();
        }
        let name = self.module.name(ty.id).unwrap_or_else(|| fallback.to_owned());
        let members = self.members(ty);
        let is_laid_out = ty.is(Op::TypeStruct) && members.len() == ty.operands.len();
        let fields = members.into_iter().map(|(offset, at, part)| {
            let field = self.module.member_name(ty.id, at).unwrap_or_else(|| format!("field_{at}"));
            let part =
                self.part(table, part, Member(ty.id, at), &format!("{name}_{at}"), depth + 1)?;
            Ok(shader::field(field, part, offset.into()))
        });
        let defined = fields.collect::<Result<_, String>>().and_then(|fields| {
            let size = self.values.layout(ty.id).and_then(Layout::stride).filter(|_| is_laid_out);
            let size = size.ok_or_else(|| format!("`{name}` has no explicit layout"))?;
            let size = match self.room.get(&ty.id) {
                Some(room) if room.is_stride => room.bytes,
                Some(room) => size.min(room.bytes),
                None => size,
            };
            shader::define(table, &name, fields, size.into())
        });
        self.structs.insert(ty.id, defined.clone());
        defined
    }

    fn part(
        &mut self,
        table: &mut Interface,
        id: Id,
        member: Member,
        fallback: &str,
        depth: usize,
    ) -> Result<Type, String> {
        let module = self.module;
        let ty = self.module.get(id);
        let unknown = || "it has a type that the host cannot share".to_owned();
        let scalar = |ty: &Instruction<'_>| {
            Values::scalar(ty)
                .filter(|it| *it != Scalar::Bool)
                .map(Type::Scalar)
                .ok_or_else(unknown)
        };
        let vector = |of: &Instruction<'_>, length: u32| {
            Ok::<_, String>(Type::Array(Box::new(scalar(of)?), length.into()))
        };
        match ty.op {
            _ if depth > MAX_DEPTH => Err("its types nest too deeply".to_owned()),
            Some(Op::TypeStruct) => self.record(table, &ty, fallback, depth),
            Some(Op::TypeVector) => vector(&module.element(&ty), ty.operand(1)),
            Some(Op::TypeMatrix) => {
                let decoration = |kind| module.member_decoration(member.0, member.1, kind);
                let column = module.element(&ty);
                let mut outer = ty.operand(1);
                let mut inner = column.operand(1);
                if decoration(Decoration::RowMajor).is_some() {
                    (outer, inner) = (inner, outer);
                }
                let stride = decoration(Decoration::MatrixStride).ok_or_else(unknown)?;
                shader::array(
                    table,
                    vector(&module.element(&column), inner)?,
                    outer.into(),
                    stride.into(),
                )
            }
            Some(op @ (Op::TypeArray | Op::TypeRuntimeArray)) => {
                let length =
                    if op == Op::TypeArray { self.values.count(ty.operand(1)) } else { Some(0) };
                let stride = module.decoration(id, Decoration::ArrayStride);
                let (length, stride) = length.zip(stride).ok_or_else(unknown)?;
                let element = self.part(table, ty.operand(0), member, fallback, depth + 1)?;
                shader::array(table, element, length.into(), stride.into())
            }
            // A buffer reference is a device address.
            _ if module.storage_class(id).is_some() => Ok(Type::Scalar(Scalar::U64)),
            _ => scalar(&ty),
        }
    }
}
