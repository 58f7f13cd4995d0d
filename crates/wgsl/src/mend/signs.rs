//! To clamp the coordinates of `textureLoad`, naga subtracts a vector of signed ones. Where the
//! coordinates are unsigned, that constant's parts do not have its type, which SPIR-V requires.

use std::collections::HashMap;

use kernelsmith_inspect::Malformed;
use kernelsmith_spirv::words::{Id, Words};
use spirv::Op;

/// The module with each constant vector made of constants of its own component type.
pub(super) fn matched(module: &Words) -> Result<Words, Malformed> {
    let mut output = module.header_only();
    // By vector type, and by scalar constant.
    let mut component_types = HashMap::<Id, Id>::new();
    let mut constant_types = HashMap::<Id, Id>::new();
    let mut constant_values = HashMap::<Id, u32>::new();
    for instruction in module.instructions() {
        let instruction = instruction?;
        match (instruction.op(), instruction.operands()) {
            (Some(Op::TypeVector), &[id, component, _]) => {
                component_types.insert(id, component);
            }
            (Some(Op::Constant), &[ty, id, value]) => {
                constant_types.insert(id, ty);
                constant_values.insert(id, value);
            }
            (Some(Op::ConstantComposite), [ty, _, ..]) if component_types.contains_key(ty) => {
                let wanted = component_types[ty];
                let mut operands = instruction.operands().to_vec();
                for part in &mut operands[2..] {
                    if constant_types.get(part).is_some_and(|&found| found != wanted) {
                        let value = constant_values[part];
                        *part = output.new_id()?;
                        output.push(Op::Constant, &[wanted, *part, value])?;
                    }
                }
                output.push(Op::ConstantComposite, &operands)?;
                continue;
            }
            _ => {}
        }
        output.copy(instruction);
    }
    Ok(output)
}
