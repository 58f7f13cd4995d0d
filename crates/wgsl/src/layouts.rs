//! naga gives every array and struct an explicit layout, which Vulkan allows only in buffers
//! (VUID-StandaloneSpirv-None-10684).
//!
//! A type that no buffer holds loses its layout. One that is both in a buffer and in another variable
//! becomes two: a twin takes over the layout and the buffers, and each whole load or store converts.

use std::collections::{HashMap, HashSet};

use kernelsmith_model::SortedMap;
use spirv::{Decoration, Op, StorageClass};

use crate::words::{self, Id, Output, op};

/// The last version in which private and local variables may have a layout.
const SPIRV_1_4: u32 = 0x0001_0400;
/// The specification's limit on an instruction.
const MAX_WORDS: usize = 0xffff;

/// `None` if an array is too long to convert without `OpCopyLogical`, which SPIR-V 1.4 added.
pub(crate) fn in_buffers_only(module: &[u32]) -> Option<Vec<u32>> {
    let (output, instructions) = words::split(module)?;
    let mut rewriter = Rewriter { output, ..Rewriter::default() };
    rewriter.survey(&instructions);
    for words in instructions {
        rewriter.rewrite(words)?;
    }
    Some(rewriter.output.0)
}

#[derive(Default)]
struct Rewriter<'m> {
    output: Output,
    /// The arrays and structs, each with its opcode and its operands.
    aggregates: SortedMap<Id, (Op, &'m [u32])>,
    constants: HashMap<Id, u32>,
    in_buffers: HashSet<Id>,
    twins: HashMap<Id, Id>,
    /// For each pointer type into a buffer whose pointee has a twin, and each value of such a type,
    /// that pointee.
    pointees: HashMap<Id, Id>,
}

impl<'m> Rewriter<'m> {
    fn survey(&mut self, instructions: &[&'m [u32]]) {
        let mut order = Vec::new();
        let mut elsewhere = HashSet::new();
        for words in instructions {
            match (op(words), &words[1..]) {
                (Some(Op::TypePointer), &[_, class, pointee]) if is_buffer(class) => {
                    self.in_buffers.insert(pointee);
                }
                (Some(Op::TypePointer), &[_, class, pointee]) if self.forbids_layout(class) => {
                    elsewhere.insert(pointee);
                }
                (
                    Some(op @ (Op::TypeArray | Op::TypeRuntimeArray | Op::TypeStruct)),
                    [id, parts @ ..],
                ) => {
                    self.aggregates.insert(*id, (op, parts));
                    order.push(*id);
                }
                (Some(Op::Constant), &[_, id, value]) => drop(self.constants.insert(id, value)),
                _ => {}
            }
        }
        // A type is defined after its parts, so going backwards finds them all.
        for id in order.iter().rev() {
            for set in [&mut self.in_buffers, &mut elsewhere] {
                if set.contains(id) {
                    set.extend(self.aggregates[id].1);
                }
            }
        }
        let mut unloadable = HashSet::new();
        for id in order {
            let (op, parts) = self.aggregates[&id];
            if op == Op::TypeRuntimeArray || parts.iter().any(|part| unloadable.contains(part)) {
                unloadable.insert(id);
            } else if self.in_buffers.contains(&id)
                && (elsewhere.contains(&id)
                    || parts.iter().any(|part| self.twins.contains_key(part)))
            {
                let twin = self.output.new_id();
                self.twins.insert(id, twin);
            }
        }
    }

    fn forbids_layout(&self, class: u32) -> bool {
        use StorageClass::{Function, Private};
        self.output.version() > SPIRV_1_4
            || !matches!(StorageClass::from_u32(class), Some(Function | Private))
    }

    fn rewrite(&mut self, words: &[u32]) -> Option<()> {
        let (Some(op), operands) = (op(words), &words[1..]) else {
            self.output.copy(words);
            return Some(());
        };
        match (op, operands) {
            (Op::Decorate, [ty, decoration, ..])
            | (Op::MemberDecorate, [ty, _, decoration, ..]) => {
                if !is_layout(*decoration) || self.in_buffers.contains(ty) {
                    self.output.push(op, &[&[self.in_buffer(*ty)], &operands[1..]])?;
                }
            }
            (Op::Name | Op::MemberName, [ty, rest @ ..]) if self.twins.contains_key(ty) => {
                self.output.copy(words);
                self.output.push(op, &[&[self.in_buffer(*ty)], rest])?;
            }
            (Op::TypeArray | Op::TypeRuntimeArray | Op::TypeStruct, [id, ..])
                if self.in_buffers.contains(id) =>
            {
                if self.twins.contains_key(id) {
                    self.output.copy(words);
                }
                let operands: Vec<_> = operands.iter().map(|&it| self.in_buffer(it)).collect();
                self.output.push(op, &[&operands])?;
            }
            (Op::TypePointer, &[id, class, pointee])
                if is_buffer(class) && self.twins.contains_key(&pointee) =>
            {
                self.pointees.insert(id, pointee);
                self.output.push(op, &[&[id, class, self.in_buffer(pointee)]])?;
            }
            (Op::Load, [ty, id, rest @ ..]) if self.pointees.contains_key(rest.first()?) => {
                let loaded = self.output.new_id();
                self.output.push(op, &[&[self.in_buffer(*ty), loaded], rest])?;
                self.convert(loaded, *ty, Direction::FromBuffer, *id)?;
            }
            (Op::Store, [pointer, value, rest @ ..]) if self.pointees.contains_key(pointer) => {
                let converted = self.output.new_id();
                self.convert(*value, self.pointees[pointer], Direction::ToBuffer, converted)?;
                self.output.push(op, &[&[*pointer, converted], rest])?;
            }
            (
                Op::Variable | Op::AccessChain | Op::FunctionParameter | Op::CopyObject,
                [ty, id, ..],
            ) => {
                self.pointees.extend(self.pointees.get(ty).map(|&pointee| (*id, pointee)));
                self.output.copy(words);
            }
            _ => self.output.copy(words),
        }
        Some(())
    }

    /// Makes `result` from `value`. One of them has the type `ty`, and the other its twin.
    fn convert(&mut self, value: Id, ty: Id, direction: Direction, result: Id) -> Option<()> {
        let ends = |this: &Self, ty| match direction {
            Direction::FromBuffer => (this.in_buffer(ty), ty),
            Direction::ToBuffer => (ty, this.in_buffer(ty)),
        };
        let result_type = ends(self, ty).1;
        if self.output.version() >= SPIRV_1_4 {
            return self.output.push(Op::CopyLogical, &[&[result_type, result, value]]);
        }
        let parts = match self.aggregates[&ty] {
            (Op::TypeArray, &[element, length]) => {
                vec![
                    element;
                    Some(*self.constants.get(&length)? as usize).filter(|it| *it < MAX_WORDS)?
                ]
            }
            (_, members) => members.to_vec(),
        };
        let mut converted = Vec::with_capacity(parts.len());
        for (at, part) in (0..).zip(parts) {
            let mut piece = self.output.new_id();
            self.output.push(Op::CompositeExtract, &[&[ends(self, part).0, piece, value, at]])?;
            if self.twins.contains_key(&part) {
                let extracted = std::mem::replace(&mut piece, self.output.new_id());
                self.convert(extracted, part, direction, piece)?;
            }
            converted.push(piece);
        }
        self.output.push(Op::CompositeConstruct, &[&[result_type, result], &converted])
    }

    /// The type that stands for `ty` in a buffer.
    fn in_buffer(&self, ty: Id) -> Id {
        self.twins.get(&ty).copied().unwrap_or(ty)
    }
}

#[derive(Clone, Copy)]
enum Direction {
    FromBuffer,
    ToBuffer,
}

fn is_buffer(class: u32) -> bool {
    use StorageClass::{PushConstant, StorageBuffer, Uniform};
    matches!(StorageClass::from_u32(class), Some(Uniform | StorageBuffer | PushConstant))
}

fn is_layout(decoration: u32) -> bool {
    use Decoration::{ArrayStride, ColMajor, MatrixStride, Offset};
    matches!(Decoration::from_u32(decoration), Some(ArrayStride | Offset | MatrixStride | ColMajor))
}
