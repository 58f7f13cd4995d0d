//! naga gives every array and struct an explicit layout, which Vulkan allows only in buffers
//! (VUID-StandaloneSpirv-None-10684).
//!
//! A type that no buffer holds loses its layout. One that is both in a buffer and in another variable
//! becomes two: a twin takes over the layout and the buffers, and each whole load or store converts.

use std::collections::{HashMap, HashSet};

use kernelsmith_inspect::Malformed;
use kernelsmith_model::SortedMap;
use kernelsmith_spirv::words::{Id, RawInstruction, VERSION_1_4, Words};
use spirv::{Decoration, Op, StorageClass};

/// The specification's limit on an instruction.
const MAX_WORDS: u32 = 0xffff;

/// Fails if an array is too long to convert without `OpCopyLogical`, which SPIR-V 1.4 added.
pub(super) fn in_buffers_only(module: &Words) -> Result<Words, Malformed> {
    let mut rewriter = Rewriter {
        output: module.header_only(),
        aggregates: SortedMap::new(),
        constants: HashMap::new(),
        in_buffers: HashSet::new(),
        twins: HashMap::new(),
        pointees: HashMap::new(),
    };
    rewriter.survey(module)?;
    for instruction in module.instructions() {
        rewriter.rewrite(instruction?)?;
    }
    Ok(rewriter.output)
}

/// An array or a struct type.
#[derive(Clone, Copy)]
struct Aggregate<'m> {
    id: Id,
    op: Op,
    /// The element and the length, or the members.
    parts: &'m [Id],
}

struct Rewriter<'m> {
    output: Words,
    aggregates: SortedMap<Id, Aggregate<'m>>,
    /// The values of the 32-bit constants.
    constants: HashMap<Id, u32>,
    /// The types that a buffer holds.
    in_buffers: HashSet<Id>,
    twins: HashMap<Id, Id>,
    /// For each pointer type into a buffer whose pointee has a twin, and each value of such a type,
    /// that pointee.
    pointees: HashMap<Id, Id>,
}

impl<'m> Rewriter<'m> {
    /// Finds where each type is used, and makes the twins.
    fn survey(&mut self, module: &'m Words) -> Result<(), Malformed> {
        let mut aggregates = Vec::new();
        let mut elsewhere = HashSet::new();
        for instruction in module.instructions() {
            let instruction = instruction?;
            match (instruction.op(), instruction.operands()) {
                (Some(Op::TypePointer), &[_, class, pointee]) if is_buffer(class) => {
                    self.in_buffers.insert(pointee);
                }
                (Some(Op::TypePointer), &[_, class, pointee]) if self.forbids_layout(class) => {
                    elsewhere.insert(pointee);
                }
                (
                    Some(op @ (Op::TypeArray | Op::TypeRuntimeArray | Op::TypeStruct)),
                    &[id, ref parts @ ..],
                ) => aggregates.push(Aggregate { id, op, parts }),
                (Some(Op::Constant), &[_, id, value]) => {
                    self.constants.insert(id, value);
                }
                _ => {}
            }
        }
        add_parts(&mut self.in_buffers, &aggregates);
        add_parts(&mut elsewhere, &aggregates);

        let mut unloadable = HashSet::new();
        for aggregate in aggregates {
            let Aggregate { id, op, parts } = aggregate;
            self.aggregates.insert(id, aggregate);
            if op == Op::TypeRuntimeArray || parts.iter().any(|part| unloadable.contains(part)) {
                unloadable.insert(id);
                continue;
            }
            let has_twinned_part = parts.iter().any(|part| self.twins.contains_key(part));
            if self.in_buffers.contains(&id) && (elsewhere.contains(&id) || has_twinned_part) {
                self.twins.insert(id, self.output.new_id()?);
            }
        }
        Ok(())
    }

    /// Up to SPIR-V 1.4, private and local variables may have a layout.
    fn forbids_layout(&self, class: u32) -> bool {
        use StorageClass::{Function, Private};
        self.output.version() > VERSION_1_4
            || !matches!(StorageClass::from_u32(class), Some(Function | Private))
    }

    fn rewrite(&mut self, instruction: RawInstruction<'_>) -> Result<(), Malformed> {
        let Some(op) = instruction.op() else {
            self.output.copy(instruction);
            return Ok(());
        };
        let operands = instruction.operands();
        match (op, operands) {
            (Op::Decorate, [ty, decoration, ..])
            | (Op::MemberDecorate, [ty, _, decoration, ..]) => {
                if !is_layout(*decoration) || self.in_buffers.contains(ty) {
                    self.push_joined(op, &[self.in_buffer(*ty)], &operands[1..])?;
                }
            }
            (Op::Name | Op::MemberName, [ty, rest @ ..]) if self.twins.contains_key(ty) => {
                self.output.copy(instruction);
                self.push_joined(op, &[self.in_buffer(*ty)], rest)?;
            }
            (Op::TypeArray | Op::TypeRuntimeArray | Op::TypeStruct, [id, ..])
                if self.in_buffers.contains(id) =>
            {
                if self.twins.contains_key(id) {
                    self.output.copy(instruction);
                }
                let mut operands = operands.to_vec();
                for operand in &mut operands {
                    *operand = self.in_buffer(*operand);
                }
                self.output.push(op, &operands)?;
            }
            (Op::TypePointer, &[id, class, pointee])
                if is_buffer(class) && self.twins.contains_key(&pointee) =>
            {
                self.pointees.insert(id, pointee);
                self.output.push(op, &[id, class, self.in_buffer(pointee)])?;
            }
            (Op::Load, [ty, id, pointer, rest @ ..]) if self.pointees.contains_key(pointer) => {
                let loaded = self.output.new_id()?;
                self.push_joined(op, &[self.in_buffer(*ty), loaded, *pointer], rest)?;
                self.convert(loaded, *ty, Direction::FromBuffer, *id)?;
            }
            (Op::Store, [pointer, value, rest @ ..]) if self.pointees.contains_key(pointer) => {
                let converted = self.output.new_id()?;
                self.convert(*value, self.pointees[pointer], Direction::ToBuffer, converted)?;
                self.push_joined(op, &[*pointer, converted], rest)?;
            }
            (
                Op::Variable | Op::AccessChain | Op::FunctionParameter | Op::CopyObject,
                [ty, id, ..],
            ) => {
                if let Some(&pointee) = self.pointees.get(ty) {
                    self.pointees.insert(*id, pointee);
                }
                self.output.copy(instruction);
            }
            _ => self.output.copy(instruction),
        }
        Ok(())
    }

    /// Appends an instruction whose operands are `first` and then `rest`.
    fn push_joined(&mut self, op: Op, first: &[u32], rest: &[u32]) -> Result<(), Malformed> {
        let mut operands = first.to_vec();
        operands.extend_from_slice(rest);
        self.output.push(op, &operands)
    }

    /// Makes `result` from `value`. One of them has the type `ty`, and the other its twin.
    fn convert(
        &mut self,
        value: Id,
        ty: Id,
        direction: Direction,
        result: Id,
    ) -> Result<(), Malformed> {
        let result_type = match direction {
            Direction::FromBuffer => ty,
            Direction::ToBuffer => self.in_buffer(ty),
        };
        if self.output.version() >= VERSION_1_4 {
            return self.output.push(Op::CopyLogical, &[result_type, result, value]);
        }
        let mut pieces = Vec::new();
        for (index, part) in (0..).zip(self.part_types(ty)?) {
            let extracted_type = match direction {
                Direction::FromBuffer => self.in_buffer(part),
                Direction::ToBuffer => part,
            };
            let extracted = self.output.new_id()?;
            self.output.push(Op::CompositeExtract, &[extracted_type, extracted, value, index])?;
            if self.twins.contains_key(&part) {
                let converted = self.output.new_id()?;
                self.convert(extracted, part, direction, converted)?;
                pieces.push(converted);
            } else {
                pieces.push(extracted);
            }
        }
        self.push_joined(Op::CompositeConstruct, &[result_type, result], &pieces)
    }

    /// The type of each element or member.
    fn part_types(&self, ty: Id) -> Result<Vec<Id>, Malformed> {
        let Aggregate { op, parts, .. } = self.aggregates[&ty];
        let (Op::TypeArray, &[element, length]) = (op, parts) else { return Ok(parts.to_vec()) };
        match self.constants.get(&length) {
            Some(&length) if length < MAX_WORDS => Ok(vec![element; length as usize]),
            _ => Err(Malformed::new("an array is too long to convert")),
        }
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

/// Adds to `types` all that they are made of.
fn add_parts(types: &mut HashSet<Id>, aggregates: &[Aggregate<'_>]) {
    // A type is defined after its parts, so going backwards finds them all.
    for aggregate in aggregates.iter().rev() {
        if types.contains(&aggregate.id) {
            for &part in aggregate.parts {
                types.insert(part);
            }
        }
    }
}

fn is_buffer(class: u32) -> bool {
    use StorageClass::{PushConstant, StorageBuffer, Uniform};
    matches!(StorageClass::from_u32(class), Some(Uniform | StorageBuffer | PushConstant))
}

fn is_layout(decoration: u32) -> bool {
    use Decoration::{ArrayStride, ColMajor, MatrixStride, Offset};
    matches!(Decoration::from_u32(decoration), Some(ArrayStride | Offset | MatrixStride | ColMajor))
}
