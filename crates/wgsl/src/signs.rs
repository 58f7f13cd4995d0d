//! To clamp the coordinates of `textureLoad`, naga subtracts a vector of signed ones. Where the
//! coordinates are unsigned, that constant's parts do not have its type, which SPIR-V requires.

use std::collections::HashMap;

use spirv::Op;

use crate::words::{self, op};

/// The module with each constant vector made of constants of its own component type.
pub(crate) fn matched(module: &[u32]) -> Option<Vec<u32>> {
    let (mut output, instructions) = words::split(module)?;
    let mut components = HashMap::new();
    let mut constants = HashMap::new();
    for words in instructions {
        match (op(words), &words[1..]) {
            (Some(Op::TypeVector), &[id, component, _]) => drop(components.insert(id, component)),
            (Some(Op::Constant), &[ty, id, value]) => drop(constants.insert(id, (ty, value))),
            (Some(Op::ConstantComposite), [ty, id, parts @ ..]) if components.contains_key(ty) => {
                let wanted = components[ty];
                let mut parts = parts.to_vec();
                for part in &mut parts {
                    if let Some(&(_, value)) = constants.get(part).filter(|it| it.0 != wanted) {
                        *part = output.new_id();
                        output.push(Op::Constant, &[&[wanted, *part, value]])?;
                    }
                }
                output.push(Op::ConstantComposite, &[&[*ty, *id], &parts])?;
                continue;
            }
            _ => {}
        }
        output.copy(words);
    }
    Some(output.0)
}
