//! An instruction, with its result split off from its operands.

use kernelsmith_model::text;
use spirv::Op;

use crate::words::Id;

#[derive(Clone, Copy)]
pub(crate) struct Instruction<'a> {
    /// `None` for an opcode that is newer than our tables.
    pub op: Option<Op>,
    /// The type of the result, or 0.
    pub ty: Id,
    /// The result, or 0.
    pub id: Id,
    pub operands: &'a [u32],
}

impl<'a> Instruction<'a> {
    /// What an id stands for when nothing defines it.
    pub(crate) const UNDEFINED: Self = Self { op: None, ty: 0, id: 0, operands: &[] };

    pub(crate) fn bytes(&self) -> usize {
        4 * (1 + usize::from(self.ty != 0) + usize::from(self.id != 0) + self.operands.len())
    }

    pub(crate) fn is(&self, op: Op) -> bool {
        self.op == Some(op)
    }

    /// An operand. A missing one reads as 0, which is no id.
    pub(crate) fn operand(&self, at: usize) -> u32 {
        if at < self.operands.len() { self.operands[at] } else { 0 }
    }

    pub(crate) fn operands_from(&self, at: usize) -> &'a [u32] {
        self.operands.get(at..).unwrap_or_default()
    }

    /// How many members a struct type has.
    pub(crate) fn member_count(&self) -> u32 {
        u32::try_from(self.operands.len()).unwrap_or(u32::MAX)
    }

    /// The value of an `OpConstant` or an `OpSpecConstant`, zero-extended.
    pub(crate) fn literal_bits(&self) -> u64 {
        u64::from(self.operand(1)) << 32 | u64::from(self.operand(0))
    }

    /// The literal string that starts at an operand.
    pub(crate) fn string(&self, at: usize) -> String {
        let mut bytes = Vec::new();
        for word in self.operands_from(at) {
            for &byte in &word.to_le_bytes() {
                if byte == 0 {
                    return text::lossy(bytes);
                }
                bytes.push(byte);
            }
        }
        text::lossy(bytes)
    }
}
