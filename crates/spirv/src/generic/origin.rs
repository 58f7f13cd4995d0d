//! How the origins of a result follow from those of its operands, and from its type.

use kernelsmith_inspect::origins::Origins;
use spirv::{Op, StorageClass};

use crate::instruction::Instruction;
use crate::module::Module;
use crate::pointers;
use crate::words::Id;

/// The origins of a kernel's argument.
pub(super) fn of_argument(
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
pub(super) fn typed(origins: Origins, class: Option<StorageClass>) -> Origins {
    match class {
        None | Some(StorageClass::Generic) => origins,
        Some(StorageClass::Workgroup | StorageClass::Function) => {
            Origins::SCRATCH | origins.blame()
        }
        Some(_) => origins.as_global(),
    }
}

/// The origins of a result that depends on its operands alone.
pub(super) fn derive(
    module: &Module<'_>,
    instruction: &Instruction<'_>,
    of: &dyn Fn(Id) -> Origins,
) -> Origins {
    let operand = |at| of(instruction.operand(at));
    let carried = pointers::carried(instruction);
    let origins = match instruction.op {
        Some(Op::Variable | Op::UntypedVariableKHR) => Origins::STATIC,
        Some(Op::ConstantNull | Op::Undef) => Origins::NULL,
        Some(Op::Constant) => Origins::literal(instruction.literal_bits().cast_signed()),
        Some(Op::ConvertUToPtr) => operand(0).untyped(),
        Some(Op::IAdd | Op::BitwiseOr) => operand(0).plus(operand(1)),
        Some(Op::ISub | Op::PtrDiff) => operand(0).minus(operand(1)),
        Some(Op::SNegate | Op::Not) => Origins::NULL.minus(operand(0)),
        Some(Op::BitwiseXor) => operand(0).xor(operand(1)),
        Some(Op::BitwiseAnd) => {
            let mask = module.get(instruction.operand(1));
            if mask.is(Op::Constant) {
                operand(0).masked(mask.literal_bits().cast_signed())
            } else {
                operand(0).and(operand(1))
            }
        }
        Some(Op::IMul | Op::ShiftLeftLogical) => union(instruction.operands, of).scaled(),
        Some(Op::Phi) => {
            let mut all = Origins::NONE;
            for value_and_label in carried.chunks(2) {
                all = all | of(value_and_label[0]);
            }
            all
        }
        Some(op) if pointers::is_access_chain(op) && !carried.is_empty() => {
            of(carried[0]).plus(distances(module, instruction, of).widened())
        }
        _ if carried.is_empty() => distances(module, instruction, of).scrambled(),
        _ => union(carried, of),
    };
    typed(origins, module.storage_class(instruction.ty))
}

/// Whether any operand may be a distance. A literal operand that equals an id counts as that id.
fn distances(
    module: &Module<'_>,
    instruction: &Instruction<'_>,
    of: &dyn Fn(Id) -> Origins,
) -> Origins {
    let mut all = Origins::NONE;
    for &id in instruction.operands {
        if !module.is_global(id) {
            all = all | of(id).distance();
        }
    }
    all
}

fn union(ids: &[Id], of: &dyn Fn(Id) -> Origins) -> Origins {
    let mut all = Origins::NONE;
    for &id in ids {
        all = all | of(id);
    }
    all
}
