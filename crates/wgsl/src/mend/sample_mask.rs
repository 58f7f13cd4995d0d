//! naga declares `sample_mask` as the `u32` that it is in WGSL. In Vulkan it is an array
//! (VUID-SampleMask-SampleMask-04359).

use std::collections::{HashMap, HashSet};

use kernelsmith_inspect::Malformed;
use kernelsmith_spirv::words::{Id, Words};
use spirv::{BuiltIn, Decoration, Op};

/// What an access chain to a mask's only element needs.
#[derive(Clone, Copy)]
struct Element {
    pointer_type: Id,
    zero: Id,
}

pub(super) fn as_array(module: &Words) -> Result<Words, Malformed> {
    let mut output = module.header_only();
    let mut masks = HashSet::<Id>::new();
    let mut pointees = HashMap::<Id, Id>::new();
    let mut elements = HashMap::<Id, Element>::new();
    for instruction in module.instructions() {
        let instruction = instruction?;
        match (instruction.op(), instruction.operands()) {
            (Some(Op::Decorate), &[id, decoration, value])
                if decoration == Decoration::BuiltIn as u32
                    && value == BuiltIn::SampleMask as u32 =>
            {
                masks.insert(id);
                output.copy(instruction);
            }
            (Some(Op::TypePointer), &[id, _, pointee]) => {
                pointees.insert(id, pointee);
                output.copy(instruction);
            }
            (Some(Op::Variable), &[pointer_type, id, class, ..]) if masks.contains(&id) => {
                let word = pointees[&pointer_type];
                let zero = output.new_id()?;
                let one = output.new_id()?;
                let array = output.new_id()?;
                let array_pointer = output.new_id()?;
                output.push(Op::Constant, &[word, zero, 0])?;
                output.push(Op::Constant, &[word, one, 1])?;
                output.push(Op::TypeArray, &[array, word, one])?;
                output.push(Op::TypePointer, &[array_pointer, class, array])?;
                output.push(Op::Variable, &[array_pointer, id, class])?;
                elements.insert(id, Element { pointer_type, zero });
            }
            (Some(Op::Load), &[ty, id, mask]) if elements.contains_key(&mask) => {
                let pointer = elements[&mask].point_into(mask, &mut output)?;
                output.push(Op::Load, &[ty, id, pointer])?;
            }
            (Some(Op::Store), &[mask, value]) if elements.contains_key(&mask) => {
                let pointer = elements[&mask].point_into(mask, &mut output)?;
                output.push(Op::Store, &[pointer, value])?;
            }
            _ => output.copy(instruction),
        }
    }
    Ok(output)
}

impl Element {
    fn point_into(self, mask: Id, output: &mut Words) -> Result<Id, Malformed> {
        let pointer = output.new_id()?;
        output.push(Op::AccessChain, &[self.pointer_type, pointer, mask, self.zero])?;
        Ok(pointer)
    }
}
