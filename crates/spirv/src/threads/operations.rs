//! Lowers the instructions that compute a value from other values.

use kernelsmith_threads::code::Sign::{Signed, Unsigned};
use kernelsmith_threads::code::{self, Operand, Sign};
use spirv::{GroupOperation, Op};

use super::Lowerer;
use crate::instruction::Instruction;

/// An operation that is done for each component by itself.
#[derive(Clone, Copy)]
enum Componentwise {
    Plain(code::Op),
    Compare(&'static str, Sign),
    Convert(Sign),
    Not,
}

impl Lowerer<'_> {
    pub(super) fn add_operation(&mut self, instruction: &Instruction<'_>) {
        if instruction.is(Op::Undef) {
            return;
        }
        if varies_by_itself(instruction) {
            return self.set_all(instruction.id, code::Op::Varying);
        }
        let result = self.rearranged(instruction).or_else(|| self.componentwise(instruction));
        let result = result.unwrap_or_else(|| vec![self.mix_of_operands(instruction)]);
        self.set(instruction.id, &result);
    }

    /// With no grammar, an operand counts if it is the id of a value of a function.
    fn mix_of_operands(&mut self, instruction: &Instruction<'_>) -> Operand {
        let ids = match instruction.op {
            Some(Op::ExtInst) => instruction.operands_from(2),
            Some(Op::CompositeExtract | Op::ArrayLength) => {
                instruction.operands.get(..1).unwrap_or_default()
            }
            Some(Op::CompositeInsert | Op::VectorShuffle) => {
                instruction.operands.get(..2).unwrap_or_default()
            }
            _ => instruction.operands,
        };
        let mut operands = Vec::new();
        // Debug information names variables, and does not touch them.
        if !self.module.get(instruction.ty).is(Op::TypeVoid) {
            for id in ids {
                if self.variables.contains_key(id) {
                    operands.append(&mut self.read(*id));
                }
            }
        }
        self.code.compute(code::Op::Mix, 64, &operands)
    }

    /// The scalars of an instruction that only moves them.
    fn rearranged(&mut self, instruction: &Instruction<'_>) -> Option<Vec<Operand>> {
        let type_of = |position| self.module.get(instruction.operand(position)).ty;
        match instruction.op? {
            Op::Bitcast if self.bits(type_of(0)) != self.bits(instruction.ty) => None,
            Op::CopyObject
            | Op::CopyLogical
            | Op::Bitcast
            | Op::PtrCastToGeneric
            | Op::GenericCastToPtr
            | Op::CompositeConstruct => {
                let mut scalars = Vec::new();
                for &part in instruction.operands {
                    scalars.append(&mut self.read(part));
                }
                Some(scalars)
            }
            Op::CompositeExtract => {
                let range = self.scalars_at(type_of(0), instruction.operands_from(1))?;
                Some(self.read(instruction.operand(0))[range].to_vec())
            }
            Op::CompositeInsert => {
                let range = self.scalars_at(type_of(1), instruction.operands_from(2))?;
                let part = self.read(instruction.operand(0));
                let mut scalars = self.read(instruction.operand(1));
                (part.len() == range.len()).then(|| scalars[range].copy_from_slice(&part))?;
                Some(scalars)
            }
            Op::VectorShuffle => {
                let mut both = self.read(instruction.operand(0));
                both.append(&mut self.read(instruction.operand(1)));
                let mut scalars = Vec::new();
                for &component in instruction.operands_from(2) {
                    scalars.push(both.get(component as usize).copied().unwrap_or(Operand::Absent));
                }
                Some(scalars)
            }
            _ => None,
        }
    }

    fn componentwise(&mut self, instruction: &Instruction<'_>) -> Option<Vec<Operand>> {
        let operation = componentwise(instruction.op?)?;
        let count = self.scalars(instruction.ty).len();
        let bits = self.bits(instruction.ty);
        let from = self.bits(self.module.get(instruction.operand(0)).ty);
        let mut all = Vec::new();
        for &id in instruction.operands {
            let scalars = self.read(id);
            // The condition of a select may be one for all components.
            if scalars.len() != count && scalars.len() != 1 {
                return None;
            }
            all.push(scalars);
        }
        let mut result = Vec::new();
        for component in 0..count {
            let mut operands = Vec::new();
            for scalars in &all {
                operands.push(scalars[component.min(scalars.len() - 1)]);
            }
            result.push(match (operation, &operands[..]) {
                (Componentwise::Plain(op), _) => self.code.compute(op, bits, &operands),
                (Componentwise::Compare(relation, sign), &[a, b]) => {
                    self.code.compare(relation, sign, from, a, b)
                }
                (Componentwise::Convert(sign), &[a]) if bits > from => {
                    self.code.extend(a, from, sign, bits)
                }
                (Componentwise::Convert(_), _) => {
                    self.code.compute(code::Op::Truncate, bits, &operands)
                }
                (Componentwise::Not, &[a]) => {
                    self.code.compute(code::Op::Xor, bits, &[a, Operand::Constant(-1)])
                }
                _ => return None,
            });
        }
        Some(result)
    }
}

fn componentwise(op: Op) -> Option<Componentwise> {
    use Componentwise::{Compare, Convert, Not, Plain};
    Some(match op {
        Op::IAdd => Plain(code::Op::Add),
        Op::ISub => Plain(code::Op::Subtract),
        Op::IMul => Plain(code::Op::Multiply),
        Op::UDiv => Plain(code::Op::Divide(Unsigned)),
        Op::SDiv => Plain(code::Op::Divide(Signed)),
        Op::UMod => Plain(code::Op::Remainder(Unsigned)),
        Op::SRem => Plain(code::Op::Remainder(Signed)),
        Op::ShiftLeftLogical => Plain(code::Op::ShiftLeft),
        Op::ShiftRightLogical => Plain(code::Op::ShiftRight(Unsigned)),
        Op::ShiftRightArithmetic => Plain(code::Op::ShiftRight(Signed)),
        Op::BitwiseAnd | Op::LogicalAnd => Plain(code::Op::And),
        Op::BitwiseOr | Op::LogicalOr => Plain(code::Op::Or),
        Op::BitwiseXor | Op::LogicalNotEqual => Plain(code::Op::Xor),
        Op::Select => Plain(code::Op::Select),
        Op::SMod
        | Op::SNegate
        | Op::FAdd
        | Op::FSub
        | Op::FMul
        | Op::FDiv
        | Op::FNegate
        | Op::ConvertFToU
        | Op::ConvertFToS
        | Op::ConvertSToF
        | Op::ConvertUToF
        | Op::FConvert => Plain(code::Op::Mix),
        Op::Not | Op::LogicalNot => Not,
        Op::UConvert => Convert(Unsigned),
        Op::SConvert => Convert(Signed),
        Op::IEqual | Op::LogicalEqual => Compare("eq", Unsigned),
        Op::INotEqual => Compare("ne", Unsigned),
        Op::ULessThan => Compare("lt", Unsigned),
        Op::SLessThan => Compare("lt", Signed),
        Op::ULessThanEqual => Compare("le", Unsigned),
        Op::SLessThanEqual => Compare("le", Signed),
        Op::UGreaterThan => Compare("gt", Unsigned),
        Op::SGreaterThan => Compare("gt", Signed),
        Op::UGreaterThanEqual => Compare("ge", Unsigned),
        Op::SGreaterThanEqual => Compare("ge", Signed),
        _ => return None,
    })
}

/// Whether the result differs between invocations that give the same operands.
fn varies_by_itself(instruction: &Instruction<'_>) -> bool {
    let Some(op) = instruction.op else { return false };
    let has_group_operation = op == Op::GroupNonUniformBallotBitCount
        || (Op::GroupIAdd..=Op::GroupSMax).contains(&op)
        || (Op::GroupNonUniformIAdd..=Op::GroupNonUniformLogicalXor).contains(&op);
    let scans = [GroupOperation::InclusiveScan as u32, GroupOperation::ExclusiveScan as u32];
    has_group_operation && scans.contains(&instruction.operand(1))
        || matches!(
            op,
            Op::GroupNonUniformElect
                | Op::GroupNonUniformInverseBallot
                | Op::ReadClockKHR
                | Op::SubgroupBlockReadINTEL
                | Op::CooperativeMatrixLoadKHR
                | Op::CooperativeMatrixLoadNV
        )
}
