//! Double-precision arithmetic in code whose data is not double.

use spirv::{Op, StorageClass};

use crate::instruction::Instruction;
use crate::module::Module;
use crate::pointers::{self, Library};
use crate::reach::Reachable;
use crate::words::Id;

/// The indices of the instructions that compute in double precision. There are none for an entry
/// point that takes, reads or writes doubles, where they are intended.
pub(crate) fn stray(module: &Module<'_>, entry: Id, reach: &Reachable<'_>) -> Vec<usize> {
    let mut found = Vec::new();
    for &at in &reach.code {
        if computes_double(module, &module.instructions[at]) {
            found.push(at);
        }
    }
    if found.is_empty() || has_double_data(module, entry, reach) {
        return Vec::new();
    }
    found
}

fn has_double_data(module: &Module<'_>, entry: Id, reach: &Reachable<'_>) -> bool {
    module.parameters(entry).iter().any(|parameter| is_double(module, parameter.ty))
        || reach.code.iter().any(|&at| moves_double_data(module, &module.instructions[at]))
}

/// Conversions do not count: `printf` needs them.
fn computes_double(module: &Module<'_>, instruction: &Instruction<'_>) -> bool {
    match instruction.op {
        Some(Op::ExtInst) => {
            is_double(module, instruction.ty)
                && Library::called_by(module, instruction).is_some()
                && pointers::accesses(module, instruction).is_empty()
        }
        Some(op) if (Op::FOrdEqual..=Op::FUnordGreaterThanEqual).contains(&op) => {
            is_double(module, module.get(instruction.operand(0)).ty)
        }
        Some(op) => (Op::FNegate..=Op::Dot).contains(&op) && is_double(module, instruction.ty),
        None => false,
    }
}

fn moves_double_data(module: &Module<'_>, instruction: &Instruction<'_>) -> bool {
    for &(_, operand) in pointers::accesses(module, instruction) {
        let pointer = module.get(instruction.operand(operand));
        let is_variable = matches!(
            module.storage_class(pointer.ty),
            Some(StorageClass::Function | StorageClass::Private)
        );
        if !is_variable && is_double(module, module.pointee(&pointer)) {
            return true;
        }
    }
    false
}

/// A double, or a vector or matrix of them.
fn is_double(module: &Module<'_>, ty: Id) -> bool {
    let mut ty = module.get(ty);
    if ty.is(Op::TypeMatrix) {
        ty = module.get(ty.operand(0));
    }
    if ty.is(Op::TypeVector) {
        ty = module.get(ty.operand(0));
    }
    ty.is(Op::TypeFloat) && ty.operand(0) == 64
}
