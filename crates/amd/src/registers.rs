//! What each instruction does to the origins of the registers.
//!
//! A register holds half an address. The upper half decides which memory the address is in, so an
//! access is judged by that half. Memory is not followed: what is loaded is unknown.

use std::ops::Range;

use kernelsmith_inspect::origins::Origins;
use kernelsmith_model::{Parameter, ParameterKind};

use crate::listing::Instruction;
use crate::operand::{self, Operand};

/// The longest array that the compiler keeps in registers and indexes at run time.
const MAX_INDEXED_REGISTERS: usize = 32;

/// Scales an index to elements of 64 bytes.
const MAX_INDEX_SHIFT: i64 = 6;

/// What the loads of a kernel can give.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub parameters: &'a [Parameter],
    /// Part of every value that comes from memory or from a call.
    pub escaped: Origins,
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
        self.0[registers].iter().fold(Origins::NONE, |all, one| all | *one)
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
        let base = operands.last().filter(|it| it.is_scalar_pair()).or(operands.get(at));
        base.map_or(Origins::UNKNOWN, |address| self.word(address, 1))
    }

    /// All that the operands of an instruction may hold.
    pub(crate) fn read_by(&self, instruction: &Instruction<'_>) -> Origins {
        self.all_of(&Operand::all(instruction.operands))
    }

    pub(crate) fn execute(&mut self, instruction: &Instruction<'_>, inputs: Inputs<'_>) {
        // Two operations in one instruction read before either writes.
        let second = instruction.operands.split_once(" :: ");
        let first = second.map_or(instruction.operands, |it| it.0);
        let mut writes = self.writes(instruction.opcode, first, inputs);
        if let Some((opcode, operands)) = second.and_then(|(_, second)| second.split_once(' ')) {
            writes.extend(self.writes(opcode, operands, inputs));
        }
        for (register, origins) in writes {
            self.0[register] = origins;
        }
    }

    fn writes(&self, opcode: &str, text: &str, inputs: Inputs<'_>) -> Vec<(usize, Origins)> {
        let operands = Operand::all(text);
        let [Operand::Registers(written), sources @ ..] = &operands[..] else { return Vec::new() };
        if !writes_first_operand(opcode, &operands) {
            return Vec::new();
        }
        if let Some(candidates) = other_destinations(opcode, written, sources) {
            let moved = self.all_of(&operands);
            return candidates.into_iter().map(|at| (at, self.0[at] | moved)).collect();
        }
        // These leave some lanes, or some bytes, of the destination as they were.
        let is_partial = ["_dpp", "_d16"].iter().any(|mark| opcode.contains(mark))
            || text.contains("UNUSED_PRESERVE");
        let write = |(word, register): (usize, usize)| {
            let origins = if opcode.contains("_load_") {
                self.loaded(sources, operand::offset(text), word, inputs)
            } else if opcode.contains("permute") || opcode.starts_with("ds_swizzle") {
                self.all_of(&sources[sources.len().saturating_sub(1)..])
            } else if opcode.starts_with("ds_") || opcode.contains("_atomic_") {
                Origins::UNKNOWN | inputs.escaped
            } else if opcode == "v_pk_mov_b32" {
                sources.get(word).map_or(Origins::UNKNOWN, |it| self.word(it, selected(text, word)))
            } else {
                self.computed(opcode, &operands, word)
            };
            (register, if is_partial { origins | self.0[register] } else { origins })
        };
        written.clone().enumerate().map(write).collect()
    }

    fn loaded(&self, sources: &[Operand], offset: u32, word: usize, inputs: Inputs<'_>) -> Origins {
        let pairs =
            sources.iter().filter(|it| matches!(it, Operand::Registers(range) if range.len() == 2));
        let address = pairs.fold(Origins::NONE, |all, pair| all | self.word(pair, 1));
        if address == Origins::OFFSET_TABLE {
            return Origins::STATIC;
        } else if address != Origins::ARGUMENT_BLOCK {
            return address.loaded() | inputs.escaped;
        }
        let at = u64::from(offset) + 4 * word as u64;
        let end =
            |it: &Parameter| u64::from(it.offset.unwrap_or(0)) + u64::from(it.size.unwrap_or(0));
        let is_fixed = sources.iter().skip(1).all(|it| matches!(it, Operand::Number(_)));
        match inputs.parameters.iter().enumerate().find(|(_, parameter)| at < end(parameter)) {
            Some((_, Parameter { size: Some(..8), .. })) => Origins::UNKNOWN,
            Some((index, Parameter { kind: Some(ParameterKind::Global), .. })) if is_fixed => {
                Origins::of_argument(index).as_global()
            }
            Some((index, _)) => Origins::of_argument(index),
            // A hidden argument is one of the runtime's buffers, or a number such as a grid's offset.
            None if is_fixed => Origins::STATIC | Origins::NULL,
            None => Origins::UNKNOWN,
        }
    }

    fn computed(&self, opcode: &str, operands: &[Operand], word: usize) -> Origins {
        let name =
            opcode.split_once('_').map_or(opcode, |(_, name)| name.trim_start_matches("dual_"));
        let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        // A vector operation with a carry names where that goes as its second operand.
        let carries =
            opcode.starts_with("v_") && (name.contains("_co_") || is(&["mad_u64", "mad_i64"]));
        let sources = operands.get(1 + usize::from(carries)..).unwrap_or_default();
        let source = |at: usize| sources.get(at).map_or(Origins::UNKNOWN, |it| self.word(it, word));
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
            && sources.iter().any(|it| matches!(it, Operand::Number(..=MAX_INDEX_SHIFT)))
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

    fn all_of(&self, operands: &[Operand]) -> Origins {
        operands.iter().fold(Origins::NONE, |all, operand| match operand {
            Operand::Registers(range) => all | self.union(range.clone()),
            _ => all | self.word(operand, 0),
        })
    }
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
            Some((first.start..operand::REGISTERS).take(MAX_INDEXED_REGISTERS).collect())
        }
        [Operand::Registers(second)] if opcode.starts_with("v_") && opcode.contains("_swap") => {
            Some(vec![first.start, second.start])
        }
        _ => None,
    }
}

/// Which word of a source `op_sel:[0,1]` selects.
pub(crate) fn selected(operands: &str, source: usize) -> usize {
    let list = operands.split_once("op_sel:[").map_or("", |(_, list)| list);
    usize::from(list.as_bytes().get(2 * source) == Some(&b'1'))
}

pub(crate) fn writes_first_operand(opcode: &str, operands: &[Operand]) -> bool {
    if opcode.contains("_atomic_") {
        // A buffer atomic returns the old value in its data operand. Others have an operand more.
        return operands.len() > if opcode.starts_with("flat_") { 2 } else { 3 };
    }
    if let Some(name) = opcode.strip_prefix("ds_") {
        return ["read", "load", "_rtn", "permute", "swizzle", "append", "consume"]
            .iter()
            .any(|part| name.contains(part));
    }
    let only_reads = ["s_cmp", "s_bitcmp", "s_setpc", "s_set_pc", "s_set_gpr_idx", "v_cmpx"];
    !opcode.contains("_store_") && !only_reads.iter().any(|prefix| opcode.starts_with(prefix))
}
