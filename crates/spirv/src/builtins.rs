//! icpx reads one axis of a built-in vector, such as the global id, through a cast pointer. Older
//! drivers only know loads of the whole vector.

use kernelsmith_inspect::Malformed;
use kernelsmith_model::SortedMap;
use spirv::{Decoration, Op};

use crate::module::Module;
use crate::words::{Id, Words};

/// A pointer into a built-in vector.
#[derive(Clone, Copy)]
struct Place {
    variable: Id,
    vector: Id,
    offset: u32,
}

/// The module with a load of the vector and an extraction for each such read. `None` if it has none.
pub fn with_whole_builtins(bytes: &[u8]) -> Result<Option<Vec<u8>>, Malformed> {
    let words = Words::new(bytes)?;
    let module = Module::index(&words)?;
    let casts = casts(&module);
    if casts.is_empty() {
        return Ok(None);
    }
    let mut body = Vec::new();
    let mut bound = words.bound();
    let mut emit = |opcode: u32, rest: &[u32]| {
        body.push(u32::try_from((rest.len() + 1) << 16).unwrap_or_default() | opcode);
        body.extend_from_slice(rest);
    };
    for (instruction, raw) in module.instructions.iter().zip(words.instructions()) {
        let (opcode, rest) = raw?;
        match (instruction.op, casts.get(&instruction.operand(0))) {
            _ if casts.contains_key(&instruction.id) => {}
            (Some(Op::Name | Op::Decorate), Some(_)) => {}
            (Some(Op::Load), Some(&Place { variable, vector, offset })) => {
                let axis = offset / integer_bytes(&module, instruction.ty).unwrap_or(1);
                emit(Op::Load as u32, &[vector, bound, variable]);
                emit(Op::CompositeExtract as u32, &[instruction.ty, instruction.id, bound, axis]);
                bound = bound.saturating_add(1);
            }
            _ => emit(opcode, rest),
        }
    }
    Ok(Some(words.with_body(bound, body)))
}

/// The pointers that are derived from built-in vectors by casts and constant offsets.
fn casts(module: &Module<'_>) -> SortedMap<Id, Place> {
    let whole = |variable: Id| {
        let vector = module.pointee(&module.get(variable));
        let is_builtin = module.decoration(variable, Decoration::BuiltIn).is_some();
        (is_builtin && module.get(vector).is(Op::TypeVector)).then_some(Place {
            variable,
            vector,
            offset: 0,
        })
    };
    let mut casts = SortedMap::new();
    for it in &module.instructions {
        let base = || casts.get(&it.operand(0)).copied().or_else(|| whole(it.operand(0)));
        let place = match (it.op, it.operands) {
            (Some(Op::Bitcast), _) => base(),
            (Some(Op::PtrAccessChain | Op::InBoundsPtrAccessChain), &[_, index]) => {
                let index = Some(module.get(index)).filter(|index| index.is(Op::Constant));
                let step = index.zip(integer_bytes(module, module.pointee(it)));
                base().zip(step).and_then(|(base, (index, size))| {
                    let offset = index.operand(0).checked_mul(size)?.checked_add(base.offset)?;
                    Some(Place { offset, ..base })
                })
            }
            _ => None,
        };
        casts.extend(place.map(|place| (it.id, place)));
    }
    casts
}

fn integer_bytes(module: &Module<'_>, ty: Id) -> Option<u32> {
    let ty = module.get(ty);
    Some(ty.operand(0) / 8).filter(|bytes| ty.is(Op::TypeInt) && *bytes > 0)
}
