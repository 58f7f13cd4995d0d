//! What each instruction does with doubles.

use std::ops::Range;

use crate::listing::Instruction;
use crate::opcode::{contains_any, writes_first_operand};
use crate::operand::{Operand, selected};

/// An instruction, or one half of a dual one. An operand that is no register is an empty range.
pub(super) struct Part<'a> {
    opcode: &'a str,
    text: &'a str,
    pub(super) written: Range<usize>,
    pub(super) sources: Vec<Range<usize>>,
}

impl<'a> Part<'a> {
    pub(super) fn all(instruction: &Instruction<'a>) -> Vec<Self> {
        let (first, second) = instruction.operations();
        let mut parts = vec![Self::new(first.opcode, first.operands)];
        if let Some(second) = second {
            parts.push(Self::new(second.opcode, second.operands));
        }
        parts
    }

    fn new(opcode: &'a str, text: &'a str) -> Self {
        let operands = Operand::all(text);
        let mut sources = Vec::new();
        for operand in &operands {
            sources.push(operand.registers());
        }
        let written =
            if writes_first_operand(opcode, &operands) { sources.remove(0) } else { 0..0 };
        Self { opcode, text, written, sources }
    }

    /// The upper half of each double that an operation reads.
    pub(super) fn doubles(&self) -> Vec<usize> {
        // The second operand of `v_div_scale` is a mask that it writes.
        let first = usize::from(self.opcode.starts_with("v_div_scale"));
        let mut halves = Vec::new();
        for source in self.sources.get(first..).unwrap_or_default() {
            if source.len() > 1 {
                halves.push(source.end - 1);
            }
        }
        if self.opcode.starts_with("v_fmac") && self.written.len() > 1 {
            halves.push(self.written.end - 1);
        }
        halves
    }

    /// The registers that `register` becomes a copy of, but for its sign.
    pub(super) fn copied_to(&self, register: usize) -> Vec<usize> {
        let is = |names: &[&str]| contains_any(self.opcode, names);
        let word = register - self.written.start;
        let (sources, word) = if is(&["pk_mov_"]) {
            (word..word + 1, selected(self.text, word))
        } else if is(&["_mov_", "accvgpr_", "readfirstlane_", "readlane_", "swizzle"]) {
            (0..1, word)
        } else if is(&["cndmask_", "cselect_", "_and_b", "_xor_b"]) {
            (0..2, word)
        } else if is(&["permute"]) {
            (1..2, word)
        } else if is(&["_bfi_"]) {
            (1..3, word)
        } else {
            return Vec::new();
        };
        let mut originals = Vec::new();
        for source in self.sources.get(sources).unwrap_or_default() {
            if word < source.len() {
                originals.push(source.start + word);
            }
        }
        originals
    }
}

/// Whether an instruction loads or stores for the author, which a spill or a shuffle does not.
pub(super) fn moves_data(instruction: &Instruction<'_>) -> bool {
    let opcode = instruction.opcode;
    let accesses =
        opcode.starts_with("ds_") || contains_any(opcode, &["_load_", "_store_", "_atomic_"]);
    accesses && !contains_any(opcode, &["permute", "swizzle"]) && !instruction.is_spill
}

pub(crate) fn changes_precision(opcode: &str) -> bool {
    opcode.starts_with("v_cvt_f32_f64") || opcode.starts_with("v_cvt_f64_f32")
}

pub(super) fn is_operation(opcode: &str) -> bool {
    opcode.starts_with("v_") && opcode.contains("_f64")
}

pub(super) fn makes_double(opcode: &str) -> bool {
    let narrows = opcode.starts_with("v_cvt_") && !opcode.starts_with("v_cvt_f64");
    is_operation(opcode)
        && !narrows
        && !opcode.starts_with("v_cmp")
        && !opcode.starts_with("v_frexp_exp")
}

/// `powf` and its kin take doubles apart, and `printf` converts to them. Neither is arithmetic.
pub(super) fn computes(opcode: &str) -> bool {
    !opcode.starts_with("v_cvt_") && !opcode.starts_with("v_frexp_")
}
