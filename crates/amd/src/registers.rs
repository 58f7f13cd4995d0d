//! What each instruction does to the origins of the registers.
//!
//! A register holds half an address. The upper half decides which memory the address is in, so an
//! access is judged by that half. Memory is not followed: what is loaded is unknown.

use std::ops::Range;

use kernelsmith_inspect::origins::Origins;
use kernelsmith_model::{Parameter, ParameterKind};

use crate::listing::{Instruction, Operation};
use crate::opcode::{contains_any, starts_with_any, writes_first_operand};
use crate::operand::{self, Operand, selected};

/// The longest array that the compiler keeps in registers and indexes at run time.
const MAX_INDEXED_REGISTERS: usize = 32;

/// Scales an index to elements of 64 bytes.
const MAX_INDEX_SHIFT: i64 = 6;

/// What the loads of a kernel can give.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub(crate) parameters: &'a [Parameter],
    /// Part of every value that comes from memory or from a call.
    pub(crate) escaped: Origins,
}

#[derive(Clone)]
pub(crate) struct Registers(Vec<Origins>);

impl Registers {
    /// All undefined.
    pub(crate) fn new() -> Self {
        Self(vec![Origins::NULL; operand::REGISTERS])
    }

    pub(crate) fn set(&mut self, registers: Range<usize>, origins: Origins) {
        self.0[registers].fill(origins);
    }

    /// All that any of these registers may hold.
    pub(crate) fn union(&self, registers: Range<usize>) -> Origins {
        let mut all = Origins::NONE;
        for &origins in &self.0[registers] {
            all = all | origins;
        }
        all
    }

    /// Adds what `other` may hold, and returns whether that was anything new.
    pub(crate) fn absorb(&mut self, other: &Self) -> bool {
        let mut grew = false;
        for (ours, theirs) in self.0.iter_mut().zip(&other.0) {
            let merged = *ours | *theirs;
            grew |= merged != *ours;
            *ours = merged;
        }
        grew
    }

    /// The origins of the address of a flat access.
    pub(crate) fn address(&self, access: &Instruction<'_>) -> Origins {
        let operands = Operand::all(access.operands);
        let at = usize::from(writes_first_operand(access.opcode, &operands));
        // From gfx12.5 on, the address may be a scalar base with a vector offset.
        if let Some(base) = operands.last()
            && base.is_scalar_pair()
        {
            return self.word(base, 1);
        }
        operands.get(at).map_or(Origins::UNKNOWN, |address| self.word(address, 1))
    }

    /// All that the operands of an instruction may hold.
    pub(crate) fn read_by(&self, instruction: &Instruction<'_>) -> Origins {
        self.all_of(&Operand::all(instruction.operands))
    }

    pub(crate) fn execute(&mut self, instruction: &Instruction<'_>, inputs: Inputs<'_>) {
        // Two operations in one instruction read before either writes.
        let (first, second) = instruction.operations();
        let mut writes = self.writes(first, inputs);
        if let Some(second) = second {
            writes.append(&mut self.writes(second, inputs));
        }
        for &(register, origins) in &writes {
            self.0[register] = origins;
        }
    }

    /// Each register that `operation` writes, with what it then holds.
    fn writes(&self, operation: Operation<'_>, inputs: Inputs<'_>) -> Vec<(usize, Origins)> {
        let Operation { opcode, operands: text } = operation;
        let operands = Operand::all(text);
        let mut writes = Vec::new();
        let [Operand::Registers(written), sources @ ..] = &operands[..] else { return writes };
        if !writes_first_operand(opcode, &operands) {
            return writes;
        }
        if let Some(candidates) = other_destinations(opcode, written, sources) {
            let moved = self.all_of(&operands);
            for &register in &candidates {
                writes.push((register, self.0[register] | moved));
            }
            return writes;
        }
        // These leave some lanes, or some bytes, of the destination as they were.
        let is_partial =
            contains_any(opcode, &["_dpp", "_d16"]) || text.contains("UNUSED_PRESERVE");
        for register in written.clone() {
            let word = register - written.start;
            let origins = if opcode.contains("_load_") {
                self.loaded(sources, operand::offset(text), word, inputs)
            } else if opcode.contains("permute") || opcode.starts_with("ds_swizzle") {
                self.all_of(&sources[sources.len().saturating_sub(1)..])
            } else if opcode.starts_with("ds_") || opcode.contains("_atomic_") {
                Origins::UNKNOWN | inputs.escaped
            } else if opcode == "v_pk_mov_b32" {
                self.source_word(sources, word, selected(text, word))
            } else {
                self.computed(opcode, &operands, word)
            };
            writes.push((register, if is_partial { origins | self.0[register] } else { origins }));
        }
        writes
    }

    fn loaded(&self, sources: &[Operand], offset: u32, word: usize, inputs: Inputs<'_>) -> Origins {
        let mut address = Origins::NONE;
        for source in sources {
            if source.registers().len() == 2 {
                address = address | self.word(source, 1);
            }
        }
        if address == Origins::OFFSET_TABLE {
            Origins::STATIC
        } else if address == Origins::ARGUMENT_BLOCK {
            let is_fixed = sources[1..].iter().all(|source| matches!(source, Operand::Number(_)));
            argument(inputs.parameters, u64::from(offset) + 4 * word as u64, is_fixed)
        } else {
            address.loaded() | inputs.escaped
        }
    }

    fn computed(&self, opcode: &str, operands: &[Operand], word: usize) -> Origins {
        let name =
            opcode.split_once('_').map_or(opcode, |(_, name)| name.trim_start_matches("dual_"));
        let is = |prefixes: &[&str]| starts_with_any(name, prefixes);
        // A vector operation with a carry names where that goes as its second operand.
        let carries =
            opcode.starts_with("v_") && (name.contains("_co_") || is(&["mad_u64", "mad_i64"]));
        let sources = operands.get(1 + usize::from(carries)..).unwrap_or_default();
        let source = |at: usize| self.source_word(sources, at, word);
        let a = source(0);
        let b = source(1);
        let old = self.word(&operands[0], word);
        let result = if name.contains("saveexec") || name.contains("_f") {
            Origins::UNKNOWN
        } else if is(&["mov_", "movk_", "accvgpr_", "readfirstlane_", "readlane_", "getreg_"]) {
            return a;
        } else if is(&["cndmask_", "cselect_", "min_", "max_"]) {
            return a | b;
        } else if is(&["writelane_", "cmov"]) {
            return a | old;
        } else if is(&["getpc_", "get_pc_"]) {
            Origins::STATIC
        } else if sources.contains(&Operand::OffsetTable) {
            Origins::OFFSET_TABLE
        } else if is(&["sext_"]) && a == Origins::STATIC {
            // On gfx12 the upper half of the program counter is sign-extended.
            a
        } else if is(&["addk_"]) {
            old.plus(a)
        } else if is(&["lshl_add_"]) && sources.get(1) == Some(&Operand::Number(0)) {
            a.plus(source(2))
        } else if is(&["mad_u64", "mad_i64", "mad_co_"]) {
            source(2).plus((a | b).widened())
        } else if is(&["lshl_add_", "lshl_or_", "mad_"]) {
            source(2).plus((a | b).scaled())
        } else if is(&["add3_", "or3_"]) {
            a.plus(b).plus(source(2))
        } else if is(&["add_", "addc_", "or_b"]) && !name.contains("lshl") {
            a.plus(b)
        } else if is(&["subrev_", "subbrev_"]) {
            b.minus(a)
        } else if is(&["sub_", "subb_"]) {
            a.minus(b)
        } else if is(&["and_b"]) {
            and(name, sources, a, b)
        } else if is(&["xor_b"]) {
            a.xor(b)
        } else if is(&["not_b"]) {
            Origins::NULL.minus(a)
        } else if name == "lshl_b32"
            && a == Origins::SCRATCH
            && sources.get(1) == Some(&Operand::Number(16))
        {
            // Older compilers read an aperture as 16 bits, and shift them into place.
            a
        } else if is(&["mul_hi_"]) || is(&["ashr"]) && sources.contains(&Operand::Number(31)) {
            self.all_of(sources).widened()
        } else if is(&["lshl_b64", "lshlrev_b64"])
            && sources.iter().any(|shift| matches!(shift, Operand::Number(..=MAX_INDEX_SHIFT)))
        {
            // So few bits move into the upper half that an index stays one.
            (a | b).scaled() | self.all_of(sources).distance()
        } else {
            self.all_of(sources).scrambled()
        };
        // The arguments are told apart by their offsets, which arithmetic on their address loses.
        result.replacing(Origins::ARGUMENT_BLOCK, Origins::STATIC)
    }

    /// The origins of one word of an operand, or of its last.
    fn word(&self, operand: &Operand, word: usize) -> Origins {
        match operand {
            Operand::Registers(range) => self.0[(range.start + word).min(range.end - 1)],
            Operand::Aperture => Origins::SCRATCH,
            Operand::Number(number) => Origins::literal(*number),
            Operand::OffsetTable | Operand::Other => Origins::INDEX,
        }
    }

    fn source_word(&self, sources: &[Operand], source: usize, word: usize) -> Origins {
        sources.get(source).map_or(Origins::UNKNOWN, |operand| self.word(operand, word))
    }

    fn all_of(&self, operands: &[Operand]) -> Origins {
        let mut all = Origins::NONE;
        for operand in operands {
            let origins = match operand {
                Operand::Registers(range) => self.union(range.clone()),
                _ => self.word(operand, 0),
            };
            all = all | origins;
        }
        all
    }
}

/// What a load at `offset` in the kernel's arguments gives. It `is_fixed` if no register adds to that.
fn argument(parameters: &[Parameter], offset: u64, is_fixed: bool) -> Origins {
    for (index, parameter) in parameters.iter().enumerate() {
        let end = u64::from(parameter.offset.unwrap_or(0)) + u64::from(parameter.size.unwrap_or(0));
        if offset >= end {
            continue;
        }
        return match parameter {
            Parameter { size: Some(..8), .. } => Origins::UNKNOWN,
            Parameter { kind: Some(ParameterKind::Global), .. } if is_fixed => {
                Origins::of_argument(index).as_global()
            }
            _ => Origins::of_argument(index),
        };
    }
    // A hidden argument is one of the runtime's buffers, or a number such as a grid's offset.
    if is_fixed { Origins::STATIC | Origins::NULL } else { Origins::UNKNOWN }
}

fn and(name: &str, sources: &[Operand], a: Origins, b: Origins) -> Origins {
    // A literal that masks one half alone keeps whatever address that half belongs to.
    let mask = |literal: i64| if name.contains("b64") { literal } else { -1 };
    match sources {
        [Operand::Number(literal), _] => b.masked(mask(*literal)),
        [_, Operand::Number(literal)] => a.masked(mask(*literal)),
        _ => a.and(b),
    }
}

/// The registers that an instruction may write, if they are more than its first operand.
fn other_destinations(
    opcode: &str,
    first: &Range<usize>,
    sources: &[Operand],
) -> Option<Vec<usize>> {
    match sources {
        _ if opcode.contains("_movreld") || opcode.contains("_movrelsd") => {
            let end = operand::REGISTERS.min(first.start + MAX_INDEXED_REGISTERS);
            Some((first.start..end).collect())
        }
        [Operand::Registers(second)] if opcode.starts_with("v_") && opcode.contains("_swap") => {
            Some(vec![first.start, second.start])
        }
        _ => None,
    }
}
