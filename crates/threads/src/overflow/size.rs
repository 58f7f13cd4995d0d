//! How large each value of a kernel can be.

use crate::analysis::Analysis;
use crate::code::Op;
use crate::values::{Definition, UNDEFINED, Value};

#[derive(Clone, Copy)]
pub(super) struct Size {
    /// The bits of its magnitude, at most.
    pub width: u32,
    /// It is computed from the indices and sizes of the launch alone, as the plain thread index is.
    pub is_of_launch: bool,
    /// It depends on the index of the thread or of the block.
    pub is_of_position: bool,
}

impl Size {
    const ANY: Self = Self { width: 64, is_of_launch: false, is_of_position: false };

    pub(super) fn of_all(analysis: &Analysis<'_>) -> Vec<Self> {
        let mut sizes = Vec::new();
        for (value, definition) in analysis.values.all.iter().enumerate() {
            let mut size = Self::of(definition, &sizes, analysis);
            size.is_of_position |= !analysis.bits(value).is_empty();
            sizes.push(size);
        }
        sizes
    }

    /// What a loop carries is not among the `earlier` values, and can be anything.
    fn of(definition: &Definition, earlier: &[Self], analysis: &Analysis<'_>) -> Self {
        let mut all = Self { width: 0, is_of_launch: true, is_of_position: false };
        let size_of = |operand: Value| earlier.get(operand).copied().unwrap_or(Self::ANY);
        for &operand in &definition.operands {
            if operand != UNDEFINED {
                let size = size_of(operand);
                all.width = all.width.max(size.width);
                all.is_of_launch &= size.is_of_launch;
                all.is_of_position |= size.is_of_position;
            }
        }
        if definition.op == Op::Phi {
            return all;
        }
        let [a, b] = [size_of(definition.operands[0]), size_of(definition.operands[1])];
        let amount = analysis.values.constant(definition.operands[1]);
        let amount = amount.and_then(|amount| u32::try_from(amount).ok());
        let width = match definition.op {
            Op::Constant(constant) => 64 - constant.unsigned_abs().leading_zeros(),
            Op::ThreadIndex(_) | Op::BlockSize(_) | Op::Lane => 10,
            Op::BlockIndex(0) | Op::GridSize(0) => 31,
            Op::BlockIndex(_) | Op::GridSize(_) => 16,
            Op::Add | Op::Subtract => all.width + 1,
            Op::Multiply => a.width + b.width,
            Op::ShiftLeft => a.width.saturating_add(amount.unwrap_or(64)),
            Op::ShiftRight(_) => a.width.saturating_sub(amount.unwrap_or(0)),
            Op::Extend { from, .. } => a.width.min(from),
            Op::And if amount.is_some() => b.width,
            Op::Remainder(_) | Op::Minimum(_) => a.width.min(b.width),
            Op::Equal | Op::Less(_) => 1,
            Op::Divide(_) | Op::Truncate | Op::Copy => a.width,
            Op::And | Op::Or | Op::Xor | Op::Maximum(_) | Op::Select => all.width,
            _ => return Self { width: definition.bits, is_of_launch: false, ..all },
        };
        all.is_of_position |= matches!(definition.op, Op::BlockIndex(_));
        Self { width: width.min(definition.bits), ..all }
    }
}
