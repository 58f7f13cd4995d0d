//! Repairs the interface lists of a module's entry points.
//!
//! From SPIR-V 1.4 on, an entry point must list every global variable that it uses. LLVM's translator
//! leaves out the constants that it makes itself, as for the zeros of `float a[10] = {0}`. Drivers run
//! such a module, and spirv-val refuses it.

use kernelsmith_inspect::Malformed;
use kernelsmith_model::SortedSet;
use spirv::{Op, StorageClass};

use crate::words::{Id, VERSION_1_4, Words, after_string};

/// The module with every constant variable in every interface, or `None` if they are there already.
/// An interface may list more than is used.
pub fn with_constants_listed(bytes: &[u8]) -> Result<Option<Vec<u8>>, Malformed> {
    let words = Words::from_bytes(bytes)?;
    if words.version() < VERSION_1_4 {
        return Ok(None);
    }
    let constants = constant_variables(&words)?;
    let mut output = words.header_only();
    let mut has_changed = false;
    for instruction in words.instructions() {
        let instruction = instruction?;
        let (Some(Op::EntryPoint), [_model, _function, name_and_interface @ ..]) =
            (instruction.op(), instruction.operands())
        else {
            output.copy(instruction);
            continue;
        };
        let listed: SortedSet<Id> = after_string(name_and_interface).iter().copied().collect();
        let mut operands = instruction.operands().to_vec();
        for constant in &constants {
            if !listed.contains(constant) {
                operands.push(*constant);
                has_changed = true;
            }
        }
        output.push(Op::EntryPoint, &operands)?;
    }
    Ok(if has_changed { Some(output.to_bytes()) } else { None })
}

fn constant_variables(words: &Words) -> Result<Vec<Id>, Malformed> {
    let mut variables = Vec::new();
    for instruction in words.instructions() {
        let instruction = instruction?;
        if instruction.op() == Some(Op::Variable)
            && let &[_ty, id, class, ..] = instruction.operands()
            && class == StorageClass::UniformConstant as u32
        {
            variables.push(id);
        }
    }
    Ok(variables)
}
