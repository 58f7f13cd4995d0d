//! Which operands of an instruction can be addresses, and what it does with them.

use kernelsmith_model::AccessKind::{self, Atomic, Load, Store};
use spirv::{GlslStd450Op, Op, OpenclStd100Op};

use crate::instruction::Instruction;
use crate::module::Module;
use crate::words::Id;

/// A function of one of the two standard libraries.
#[derive(Clone, Copy)]
pub(crate) enum Library {
    OpenCl(OpenclStd100Op),
    Glsl(GlslStd450Op),
}

impl Library {
    pub(crate) fn called_by(module: &Module<'_>, call: &Instruction<'_>) -> Option<Self> {
        const OPENCL: u32 = u32::from_le_bytes(*b"Open");
        const GLSL: u32 = u32::from_le_bytes(*b"GLSL");
        const STD: u32 = u32::from_le_bytes(*b"CL.s");
        match (call.op?, module.get(call.operand(0)).operands) {
            (Op::ExtInst, [OPENCL, STD, ..]) => {
                OpenclStd100Op::from_u32(call.operand(1)).map(Self::OpenCl)
            }
            (Op::ExtInst, [GLSL, ..]) => GlslStd450Op::from_u32(call.operand(1)).map(Self::Glsl),
            _ => None,
        }
    }

    /// Operands count from the instruction's first, so the function's own start at 2.
    fn accesses(self) -> &'static [(AccessKind, usize)] {
        use OpenclStd100Op as Cl;
        match self {
            Self::OpenCl(Cl::vloadn | Cl::vload_half | Cl::vload_halfn | Cl::vloada_halfn) => {
                &[(Load, 3)]
            }
            Self::OpenCl(
                Cl::vstoren
                | Cl::vstore_half
                | Cl::vstore_half_r
                | Cl::vstore_halfn
                | Cl::vstore_halfn_r
                | Cl::vstorea_halfn
                | Cl::vstorea_halfn_r
                | Cl::remquo,
            ) => &[(Store, 4)],
            Self::OpenCl(Cl::fract | Cl::frexp | Cl::lgamma_r | Cl::modf | Cl::sincos)
            | Self::Glsl(GlslStd450Op::Modf | GlslStd450Op::Frexp) => &[(Store, 3)],
            _ => &[],
        }
    }
}

/// How an instruction reads or writes memory, each with the index of the operand that is the pointer.
pub(crate) fn accesses(
    module: &Module<'_>,
    instruction: &Instruction<'_>,
) -> &'static [(AccessKind, usize)] {
    match instruction.op {
        Some(Op::ExtInst) => match Library::called_by(module, instruction) {
            Some(function) => function.accesses(),
            None => &[],
        },
        Some(op) => accessed_operands(op),
        None => &[],
    }
}

fn accessed_operands(op: Op) -> &'static [(AccessKind, usize)] {
    match op {
        Op::Load
        | Op::CooperativeMatrixLoadKHR
        | Op::CooperativeMatrixLoadNV
        | Op::CooperativeMatrixLoadTensorNV
        | Op::CooperativeVectorLoadNV
        | Op::SubgroupBlockReadINTEL
        | Op::MaskedGatherINTEL => &[(Load, 0)],
        Op::Store
        | Op::CooperativeMatrixStoreKHR
        | Op::CooperativeMatrixStoreNV
        | Op::CooperativeMatrixStoreTensorNV
        | Op::CooperativeVectorStoreNV
        | Op::SubgroupBlockWriteINTEL => &[(Store, 0)],
        Op::MaskedScatterINTEL => &[(Store, 1)],
        Op::CopyMemory | Op::CopyMemorySized => &[(Store, 0), (Load, 1)],
        Op::GroupAsyncCopy => &[(Store, 1), (Load, 2)],
        Op::CooperativeVectorMatrixMulNV => &[(Load, 2)],
        Op::CooperativeVectorMatrixMulAddNV => &[(Load, 2), (Load, 5)],
        Op::CooperativeVectorOuterProductAccumulateNV
        | Op::CooperativeVectorReduceSumAccumulateNV
        | Op::AtomicFlagTestAndSet
        | Op::AtomicFlagClear
        | Op::AtomicFAddEXT
        | Op::AtomicFMinEXT
        | Op::AtomicFMaxEXT => &[(Atomic, 0)],
        _ if (Op::AtomicLoad..=Op::AtomicXor).contains(&op) => &[(Atomic, 0)],
        _ => &[],
    }
}

pub(crate) const fn is_access_chain(op: Op) -> bool {
    matches!(
        op,
        Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain
            | Op::UntypedAccessChainKHR
            | Op::UntypedInBoundsAccessChainKHR
            | Op::UntypedPtrAccessChainKHR
            | Op::UntypedInBoundsPtrAccessChainKHR
    )
}

/// The operands whose address the result may carry on. The labels of a phi are among them, and
/// stand for nothing.
pub(crate) fn carried<'a>(instruction: &Instruction<'a>) -> &'a [Id] {
    let all = instruction.operands;
    let range = match instruction.op {
        Some(
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain
            | Op::RawAccessChainNV
            | Op::ImageTexelPointer
            | Op::Bitcast
            | Op::CopyObject
            | Op::CopyLogical
            | Op::PtrCastToGeneric
            | Op::GenericCastToPtr
            | Op::GenericCastToPtrExplicit
            | Op::ConvertPtrToU
            | Op::ConvertUToPtr
            | Op::UConvert
            | Op::SConvert
            | Op::CompositeExtract
            | Op::VectorExtractDynamic
            | Op::ExpectKHR
            | Op::ISub,
        ) => 0..1,
        Some(
            Op::UntypedAccessChainKHR
            | Op::UntypedInBoundsAccessChainKHR
            | Op::UntypedPtrAccessChainKHR
            | Op::UntypedInBoundsPtrAccessChainKHR,
        ) => 1..2,
        Some(
            Op::IAdd
            | Op::BitwiseAnd
            | Op::BitwiseOr
            | Op::BitwiseXor
            | Op::CompositeInsert
            | Op::VectorShuffle,
        ) => 0..2,
        Some(Op::Select) => 1..3,
        Some(
            Op::Phi | Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite,
        ) => 0..all.len(),
        _ => 0..0,
    };
    all.get(range).unwrap_or_default()
}

/// Visits every operand that can be an address. Of an unknown instruction, that is all of them.
pub(crate) fn for_each_mentioned(
    module: &Module<'_>,
    instruction: &Instruction<'_>,
    visit: &mut dyn FnMut(Id),
) {
    for &(_, operand) in accesses(module, instruction) {
        visit(instruction.operand(operand));
    }
    let others = match instruction.op {
        Some(Op::FunctionCall | Op::FunctionPointerCallINTEL | Op::AsmCallINTEL) => {
            instruction.operands_from(1)
        }
        Some(Op::AtomicStore | Op::AtomicExchange | Op::AtomicCompareExchange) => {
            instruction.operands_from(3)
        }
        Some(Op::Store | Op::UntypedArrayLengthKHR) => {
            instruction.operands.get(1..2).unwrap_or_default()
        }
        Some(Op::ArrayLength) => instruction.operands.get(..1).unwrap_or_default(),
        None
        | Some(
            Op::ReturnValue | Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff | Op::EmitMeshTasksEXT,
        ) => instruction.operands,
        Some(_) => carried(instruction),
    };
    for &id in others {
        visit(id);
    }
}
