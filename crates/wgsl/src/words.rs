//! Reads and writes the instructions of a module that naga has made, for the passes that mend it.

use spirv::Op;

pub(crate) type Id = u32;

const HEADER_WORDS: usize = 5;
/// The places of the version and of the bound on ids in the header.
const VERSION: usize = 1;
const BOUND: usize = 3;
/// The specification's limit.
const MAX_ID: Id = 0x3f_ffff;

/// An output that has the module's header, and the words of each instruction.
pub(crate) fn split(module: &[u32]) -> Option<(Output, Vec<&[u32]>)> {
    let (header, mut rest) = module.split_at_checked(HEADER_WORDS)?;
    let next = || rest.split_off(..(*rest.first()? as usize >> 16).max(1));
    Some((Output(header.to_vec()), std::iter::from_fn(next).collect()))
}

pub(crate) fn op(instruction: &[u32]) -> Option<Op> {
    Op::from_u32(instruction[0] & 0xffff)
}

#[derive(Default)]
pub(crate) struct Output(pub Vec<u32>);

impl Output {
    pub(crate) fn version(&self) -> u32 {
        self.0[VERSION]
    }

    pub(crate) fn new_id(&mut self) -> Id {
        self.0[BOUND] += 1;
        self.0[BOUND] - 1
    }

    pub(crate) fn copy(&mut self, instruction: &[u32]) {
        self.0.extend_from_slice(instruction);
    }

    /// `None` if the instruction is too long, or the module has too many ids.
    pub(crate) fn push(&mut self, op: Op, operands: &[&[u32]]) -> Option<()> {
        let operands = operands.concat();
        let length = u16::try_from(operands.len() + 1).ok().filter(|_| self.0[BOUND] <= MAX_ID)?;
        self.0.push(u32::from(length) << 16 | op as u32);
        self.0.extend(operands);
        Some(())
    }
}
