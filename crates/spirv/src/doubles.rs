//! Double-precision arithmetic in code whose data is not double.

use spirv::{Op, StorageClass};

use crate::module::Module;
use crate::pointers::{self, Library};
use crate::reach::Reachable;
use crate::words::{Id, Instruction};

/// The indices of the instructions that compute in double precision. There are none for an entry
/// point that takes, reads or writes doubles, where they are intended.
pub(crate) fn stray(module: &Module<'_>, entry: Id, reach: &Reachable<'_>) -> Vec<usize> {
    let computing = reach.instructions().filter(|(_, it)| computes_double(module, it));
    let found: Vec<_> = computing.map(|(at, _)| at).collect();
    let intended = || {
        module.parameters(entry).any(|parameter| is_double(module, parameter.ty))
            || reach.instructions().any(|(_, it)| moves_double_data(module, it))
    };
    if found.is_empty() || intended() { Vec::new() } else { found }
}

/// Conversions do not count: `printf` needs them.
fn computes_double(module: &Module<'_>, instruction: &Instruction<'_>) -> bool {
    match instruction.op {
        Some(Op::ExtInst) => {
            is_double(module, instruction.ty)
                && Library::called_by(module, instruction).is_some()
                && pointers::accesses(module, instruction).next().is_none()
        }
        Some(op) if (Op::FOrdEqual..=Op::FUnordGreaterThanEqual).contains(&op) => {
            is_double(module, module.get(instruction.operand(0)).ty)
        }
        Some(op) => (Op::FNegate..=Op::Dot).contains(&op) && is_double(module, instruction.ty),
        None => false,
    }
}

fn moves_double_data(module: &Module<'_>, instruction: &Instruction<'_>) -> bool {
    pointers::accesses(module, instruction).any(|(_, pointer)| {
        let pointer = module.get(pointer);
        let is_variable = matches!(
            module.storage_class(pointer.ty),
            Some(StorageClass::Function | StorageClass::Private)
        );
        !is_variable && is_double(module, module.pointee(&pointer))
    })
}

/// A double, or a vector or matrix of them.
fn is_double(module: &Module<'_>, ty: Id) -> bool {
    let mut ty = module.get(ty);
    for wrapper in [Op::TypeMatrix, Op::TypeVector] {
        if ty.is(wrapper) {
            ty = module.get(ty.operand(0));
        }
    }
    ty.is(Op::TypeFloat) && ty.operand(0) == 64
}
