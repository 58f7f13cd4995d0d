//! Constant expressions, evaluated component by component.

use spirv::Op;

use crate::instruction::Instruction;
use crate::module::Module;
use crate::table::IdTable;
use crate::words::Id;

/// The longest vector that OpenCL has. A longer one has no value here, which bounds the memory.
const MAX_COMPONENTS: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Scalar {
    /// The value, zero-extended.
    pub bits: u64,
    /// How many of the 64 bits its type lacks.
    spare: u32,
}

impl Scalar {
    fn new(bits: u64, ty: &Instruction<'_>) -> Self {
        let width = ty.operands.first().copied().unwrap_or(64);
        let spare = 64 - width.clamp(1, 64);
        Self { bits: bits & (u64::MAX >> spare), spare }
    }

    pub(crate) const fn signed(self) -> i64 {
        (self.bits << self.spare).cast_signed() >> self.spare
    }
}

#[derive(Clone)]
enum Value<'a> {
    /// A vector, or with one component a scalar. Each may be unknown.
    Components(Vec<Option<Scalar>>),
    /// The members of a struct, an array or a matrix.
    Aggregate(&'a [Id]),
}

/// The table is filled in the order of definition, so nothing here recurses.
pub(crate) struct Constants<'a> {
    module: &'a Module<'a>,
    values: IdTable<'a, Value<'a>>,
}

impl<'a> Constants<'a> {
    pub(crate) fn of(module: &'a Module<'a>) -> Self {
        let mut constants = Self { module, values: IdTable::new(module) };
        for global in module.globals() {
            if global.ty != 0
                && let Some(value) = constants.evaluate(global)
            {
                constants.values.set(global.id, value);
            }
        }
        constants
    }

    pub(crate) fn scalar(&self, id: Id) -> Option<Scalar> {
        match self.components(id)? {
            [only] => *only,
            _ => None,
        }
    }

    fn components(&self, id: Id) -> Option<&[Option<Scalar>]> {
        match self.values.get(id)? {
            Value::Components(components) => Some(components),
            Value::Aggregate(_) => None,
        }
    }

    fn evaluate(&self, constant: &Instruction<'a>) -> Option<Value<'a>> {
        let ty = self.module.get(constant.ty);
        match (constant.op?, ty.op?) {
            (Op::CompositeExtract, _) => {
                let mut value = self.values.get(constant.operand(0))?.clone();
                for &index in constant.operands_from(1) {
                    value = self.part(&value, index as usize)?;
                }
                Some(value)
            }
            (_, Op::TypeVector) => {
                let component_type = self.module.get(ty.operand(0));
                self.evaluate_components(constant, &component_type, ty.operand(1) as usize)
            }
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                Some(Value::Aggregate(constant.operands))
            }
            (Op::Select, _) => {
                let chosen = if self.scalar(constant.operand(0))?.bits == 0 { 2 } else { 1 };
                self.values.get(constant.operand(chosen)).cloned()
            }
            (_, Op::TypeBool | Op::TypeInt | Op::TypeFloat) => {
                self.evaluate_components(constant, &ty, 1)
            }
            _ => None,
        }
    }

    fn evaluate_components(
        &self,
        constant: &Instruction<'_>,
        component_type: &Instruction<'_>,
        count: usize,
    ) -> Option<Value<'a>> {
        if count > MAX_COMPONENTS {
            return None;
        }
        let mut components = Vec::with_capacity(count);
        for at in 0..count {
            let bits = self.component(constant, at);
            components.push(bits.map(|bits| Scalar::new(bits, component_type)));
        }
        Some(Value::Components(components))
    }

    fn part(&self, whole: &Value<'a>, at: usize) -> Option<Value<'a>> {
        match whole {
            Value::Components(components) => Some(Value::Components(vec![*components.get(at)?])),
            Value::Aggregate(members) => self.values.get(*members.get(at)?).cloned(),
        }
    }

    /// The bits of one component of a vector, or of a scalar.
    fn component(&self, constant: &Instruction<'_>, at: usize) -> Option<u64> {
        // A scalar stands for each component, as the condition of a `Select` may.
        let input = |operand| match self.components(constant.operand(operand))? {
            [only] => *only,
            components => *components.get(at)?,
        };
        let bits = |operand| Some(input(operand)?.bits);
        Some(match constant.op? {
            Op::Constant | Op::SpecConstant => constant.literal_bits(),
            Op::ConstantTrue | Op::SpecConstantTrue => 1,
            Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull => 0,
            Op::ConstantComposite | Op::SpecConstantComposite => bits(at)?,
            Op::CompositeInsert if constant.operand(2) as usize == at => bits(0)?,
            Op::CompositeInsert => bits(1)?,
            Op::VectorShuffle => {
                let first = self.components(constant.operand(0))?;
                let second = self.components(constant.operand(1))?;
                let index = *constant.operands.get(2 + at)? as usize;
                let chosen = if index < first.len() {
                    first[index]
                } else {
                    *second.get(index - first.len())?
                };
                chosen?.bits
            }
            Op::Select => bits(if bits(0)? == 0 { 2 } else { 1 })?,
            Op::UConvert => bits(0)?,
            Op::SConvert => input(0)?.signed().cast_unsigned(),
            Op::SNegate => bits(0)?.wrapping_neg(),
            Op::Not => !bits(0)?,
            Op::LogicalNot => (bits(0)? == 0).into(),
            op => match unsigned_operation(op, bits(0)?, bits(1)?) {
                Some(result) => result,
                None => {
                    signed_operation(op, input(0)?.signed(), input(1)?.signed())?.cast_unsigned()
                }
            },
        })
    }
}

fn unsigned_operation(op: Op, a: u64, b: u64) -> Option<u64> {
    Some(match op {
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b)?,
        Op::UMod => a.checked_rem(b)?,
        Op::ShiftLeftLogical => a.checked_shl(b.try_into().ok()?)?,
        Op::ShiftRightLogical => a.checked_shr(b.try_into().ok()?)?,
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::BitwiseXor => a ^ b,
        Op::IEqual | Op::LogicalEqual => (a == b).into(),
        Op::INotEqual | Op::LogicalNotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::ULessThanEqual => (a <= b).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::UGreaterThanEqual => (a >= b).into(),
        _ => return None,
    })
}

fn signed_operation(op: Op, a: i64, b: i64) -> Option<i64> {
    Some(match op {
        Op::SDiv => a.checked_div(b)?,
        Op::SRem => a.checked_rem(b)?,
        Op::SMod => a.checked_rem(b)?.checked_add(b)?.checked_rem(b)?,
        Op::ShiftRightArithmetic => a.checked_shr(b.try_into().ok()?)?,
        Op::SLessThan => (a < b).into(),
        Op::SLessThanEqual => (a <= b).into(),
        Op::SGreaterThan => (a > b).into(),
        Op::SGreaterThanEqual => (a >= b).into(),
        _ => return None,
    })
}
