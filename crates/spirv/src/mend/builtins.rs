//! icpx reads one axis of a built-in vector, such as the global id, through a cast pointer. Older
//! drivers only know loads of the whole vector.

use kernelsmith_inspect::Malformed;
use spirv::{Decoration, Op};

use crate::instruction::Instruction;
use crate::module::Module;
use crate::table::IdTable;
use crate::words::{Id, Words};

/// A pointer into a built-in vector.
#[derive(Clone, Copy)]
struct Place {
    variable: Id,
    /// The variable's type.
    vector: Id,
    /// In bytes.
    offset: u32,
}

/// The module with a load of the vector and an extraction for each such read. `None` if it has none.
pub fn with_whole_builtins(bytes: &[u8]) -> Result<Option<Vec<u8>>, Malformed> {
    let words = Words::from_bytes(bytes)?;
    let module = Module::index(&words)?;
    let mut casts = IdTable::new(&module);
    let mut has_casts = false;
    for instruction in &module.instructions {
        if let Some(place) = place_of(&module, &casts, instruction) {
            casts.set(instruction.id, place);
            has_casts = true;
        }
    }
    if !has_casts {
        return Ok(None);
    }

    let mut output = words.header_only();
    for (at, raw) in words.instructions().enumerate() {
        let instruction = &module.instructions[at];
        if casts.get(instruction.id).is_some() {
            continue;
        }
        match (instruction.op, casts.get(instruction.operand(0))) {
            (Some(Op::Name | Op::Decorate), Some(_)) => {}
            (Some(Op::Load), Some(place)) => {
                let axis = place.offset / integer_bytes(&module, instruction.ty).unwrap_or(1);
                let whole = output.new_id()?;
                output.push(Op::Load, &[place.vector, whole, place.variable])?;
                output
                    .push(Op::CompositeExtract, &[instruction.ty, instruction.id, whole, axis])?;
            }
            _ => output.copy(raw?),
        }
    }
    Ok(Some(output.to_bytes()))
}

/// Where the result points, if it is derived from a built-in vector by a cast or a constant offset.
/// `casts` has the earlier such results.
fn place_of(
    module: &Module<'_>,
    casts: &IdTable<'_, Place>,
    instruction: &Instruction<'_>,
) -> Option<Place> {
    let offset = match (instruction.op?, instruction.operands) {
        (Op::Bitcast, _) => 0,
        (Op::PtrAccessChain | Op::InBoundsPtrAccessChain, &[_, index]) => {
            let index = module.get(index);
            if !index.is(Op::Constant) {
                return None;
            }
            index.operand(0).checked_mul(integer_bytes(module, module.pointee(instruction))?)?
        }
        _ => return None,
    };
    let base = match casts.get(instruction.operand(0)) {
        Some(&base) => base,
        None => built_in_vector(module, instruction.operand(0))?,
    };
    Some(Place { offset: base.offset.checked_add(offset)?, ..base })
}

fn built_in_vector(module: &Module<'_>, variable: Id) -> Option<Place> {
    module.decoration(variable, Decoration::BuiltIn)?;
    let vector = module.pointee(&module.get(variable));
    module.get(vector).is(Op::TypeVector).then_some(Place { variable, vector, offset: 0 })
}

fn integer_bytes(module: &Module<'_>, ty: Id) -> Option<u32> {
    let ty = module.get(ty);
    let bytes = ty.operand(0) / 8;
    (ty.is(Op::TypeInt) && bytes > 0).then_some(bytes)
}
