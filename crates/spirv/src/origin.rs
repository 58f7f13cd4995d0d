//! How the origins of a result follow from those of its operands, and from its type.

use kernelsmith_inspect::origins::Origins;
use spirv::{Op, StorageClass};

use crate::module::Module;
use crate::pointers;
use crate::words::{Id, Instruction};

/// The origins of a kernel's argument.
pub(crate) fn of_argument(
    module: &Module<'_>,
    index: usize,
    parameter: &Instruction<'_>,
) -> Origins {
    let class = module.storage_class(parameter.ty);
    let ty = module.get(parameter.ty);
    let is_too_narrow = matches!(ty.op, Some(Op::TypeInt | Op::TypeFloat)) && ty.operand(0) < 64;
    // Local memory is sized by an argument, and holds nothing of the caller's.
    let is_blameless = is_too_narrow || class == Some(StorageClass::Workgroup);
    typed(if is_blameless { Origins::UNKNOWN } else { Origins::of_argument(index) }, class)
}

/// The same address, as a pointer of this storage class. A named class settles the address space.
pub(crate) fn typed(origins: Origins, class: Option<StorageClass>) -> Origins {
    match class {
        None | Some(StorageClass::Generic) => origins,
        Some(StorageClass::Workgroup | StorageClass::Function) => {
            Origins::SCRATCH | origins.blame()
        }
        Some(_) => origins.as_global(),
    }
}

/// The origins of a result that depends on its operands alone.
pub(crate) fn derive(
    module: &Module<'_>,
    instruction: &Instruction<'_>,
    of: impl Fn(Id) -> Origins,
) -> Origins {
    let operand = |at| of(instruction.operand(at));
    let union = |ids: &[Id]| ids.iter().fold(Origins::NONE, |all, &id| all | of(id));
    let carried = pointers::carried(instruction);
    let origins = match instruction.op {
        Some(Op::Variable | Op::UntypedVariableKHR) => Origins::STATIC,
        Some(Op::ConstantNull | Op::Undef) => Origins::NULL,
        Some(Op::Constant) => literal(instruction).map_or(Origins::INDEX, Origins::literal),
        Some(Op::ConvertUToPtr) => operand(0).untyped(),
        Some(Op::IAdd | Op::BitwiseOr) => operand(0).plus(operand(1)),
        Some(Op::ISub | Op::PtrDiff) => operand(0).minus(operand(1)),
        Some(Op::SNegate | Op::Not) => Origins::NULL.minus(operand(0)),
        Some(Op::BitwiseXor) => operand(0).xor(operand(1)),
        Some(Op::BitwiseAnd) => match literal(&module.get(instruction.operand(1))) {
            Some(mask) => operand(0).masked(mask),
            None => operand(0).and(operand(1)),
        },
        Some(Op::IMul | Op::ShiftLeftLogical) => union(instruction.operands).scaled(),
        Some(Op::Phi) => carried.iter().step_by(2).fold(Origins::NONE, |all, &id| all | of(id)),
        Some(op) if pointers::is_access_chain(op) && !carried.is_empty() => {
            of(carried[0]).plus(distances(module, instruction, &of).widened())
        }
        _ if carried.is_empty() => distances(module, instruction, &of).scrambled(),
        _ => union(carried),
    };
    typed(origins, module.storage_class(instruction.ty))
}

/// Whether any operand may be a distance. A literal operand that equals an id counts as that id.
fn distances(
    module: &Module<'_>,
    instruction: &Instruction<'_>,
    of: impl Fn(Id) -> Origins,
) -> Origins {
    let values = instruction.operands.iter().filter(|&&id| !module.is_global(id));
    values.fold(Origins::NONE, |all, &id| all | of(id).distance())
}

/// The value of a scalar constant, zero-extended.
fn literal(constant: &Instruction<'_>) -> Option<i64> {
    let bits = u64::from(constant.operand(1)) << 32 | u64::from(constant.operand(0));
    constant.is(Op::Constant).then_some(bits.cast_signed())
}
