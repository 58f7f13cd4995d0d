//! naga's `subgroupBarrier` orders only subgroup memory, which Vulkan does not have
//! (VUID-StandaloneSpirv-MemorySemantics-10870).

use std::collections::HashMap;

use kernelsmith_inspect::Malformed;
use kernelsmith_spirv::words::{Id, Words};
use spirv::{MemorySemantics, Op};

const SUBGROUP_ONLY: MemorySemantics =
    MemorySemantics::ACQUIRE_RELEASE.union(MemorySemantics::SUBGROUP_MEMORY);
/// What GLSL's `subgroupBarrier` orders.
const ALL_MEMORY: MemorySemantics = MemorySemantics::ACQUIRE_RELEASE
    .union(MemorySemantics::UNIFORM_MEMORY)
    .union(MemorySemantics::WORKGROUP_MEMORY)
    .union(MemorySemantics::IMAGE_MEMORY);

pub(super) fn with_storage_classes(module: &Words) -> Result<Words, Malformed> {
    let mut output = module.header_only();
    // The shader may use the same constant as a number, so it stays.
    let mut replacements = HashMap::<Id, Id>::new();
    for instruction in module.instructions() {
        let instruction = instruction?;
        match (instruction.op(), instruction.operands()) {
            (Some(Op::Constant), &[ty, id, value]) if value == SUBGROUP_ONLY.bits() => {
                let replacement = output.new_id()?;
                output.push(Op::Constant, &[ty, replacement, ALL_MEMORY.bits()])?;
                replacements.insert(id, replacement);
                output.copy(instruction);
            }
            (Some(op @ (Op::ControlBarrier | Op::MemoryBarrier)), [scopes @ .., semantics])
                if replacements.contains_key(semantics) =>
            {
                let mut operands = scopes.to_vec();
                operands.push(replacements[semantics]);
                output.push(op, &operands)?;
            }
            _ => output.copy(instruction),
        }
    }
    Ok(output)
}
