//! naga does not declare all that an unsized binding array or a cooperative matrix requires.

use std::collections::HashSet;

use kernelsmith_inspect::Malformed;
use kernelsmith_spirv::words::{Id, Words};
use spirv::{Capability, MemoryModel, Op};

pub(crate) fn declared(module: &Words) -> Result<Words, Malformed> {
    let mut runtime_arrays = HashSet::<Id>::new();
    let mut array_pointers = HashSet::<Id>::new();
    let mut has_unsized_binding = false;
    let mut has_matrices = false;
    let mut present = Vec::new();
    for instruction in module.instructions() {
        let instruction = instruction?;
        match (instruction.op(), instruction.operands()) {
            (Some(op @ (Op::Capability | Op::Extension)), operands) => {
                present.push((op, operands.to_vec()));
            }
            (Some(Op::TypeRuntimeArray), &[id, _]) => {
                runtime_arrays.insert(id);
            }
            (Some(Op::TypePointer), &[id, _, pointee]) if runtime_arrays.contains(&pointee) => {
                array_pointers.insert(id);
            }
            (Some(Op::Variable), [ty, ..]) => has_unsized_binding |= array_pointers.contains(ty),
            (Some(Op::TypeCooperativeMatrixKHR), _) => has_matrices = true,
            _ => {}
        }
    }

    let mut capabilities = Vec::new();
    let mut extensions = Vec::new();
    if has_unsized_binding {
        capabilities.push(Capability::RuntimeDescriptorArray);
        extensions.push("SPV_EXT_descriptor_indexing");
    }
    if has_matrices {
        capabilities.push(Capability::VulkanMemoryModel);
        extensions.push("SPV_KHR_cooperative_matrix");
        extensions.push("SPV_KHR_vulkan_memory_model");
    }

    let mut output = module.header_only();
    let declare = |op: Op, operands: Vec<u32>, output: &mut Words| {
        let declaration = (op, operands);
        if present.contains(&declaration) { Ok(()) } else { output.push(op, &declaration.1) }
    };
    for capability in capabilities {
        declare(Op::Capability, vec![capability as u32], &mut output)?;
    }
    for instruction in module.instructions() {
        let instruction = instruction?;
        // Extensions follow the capabilities.
        if instruction.op() != Some(Op::Capability) {
            for extension in extensions.drain(..) {
                declare(Op::Extension, string(extension), &mut output)?;
            }
        }
        match (instruction.op(), instruction.operands()) {
            (Some(Op::MemoryModel), &[addressing, _]) if has_matrices => {
                output.push(Op::MemoryModel, &[addressing, MemoryModel::Vulkan as u32])?;
            }
            _ => output.copy(instruction),
        }
    }
    Ok(output)
}

/// A literal string, with its NUL.
fn string(text: &str) -> Vec<u32> {
    let mut words = vec![0; text.len() / 4 + 1];
    for (at, byte) in text.bytes().enumerate() {
        words[at / 4] |= u32::from(byte) << (8 * (at % 4));
    }
    words
}
