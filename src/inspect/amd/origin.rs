//! What each instruction does to the origins of the registers.
//!
//! The upper half of an address decides which memory it is in, so that half is what counts.

use std::ops::{BitOr, Range};

use super::listing::Instruction;
use super::operand::{self, Operand};
use crate::model::Parameter;

/// Where the bits of one register may have come from: a set of the constants below, and of the
/// first [`Origin::ARGUMENTS`] arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Origin(u64);

impl Origin {
    /// A constant, or nothing yet.
    const NOTHING: Self = Self(0);
    const ARGUMENTS: u32 = 61;
    /// An address in shared memory, on the stack, or in the module's or the runtime's own data.
    const OWN: Self = Self(1 << Self::ARGUMENTS);
    /// The address of the block of arguments.
    pub(super) const BLOCK: Self = Self(2 << Self::ARGUMENTS);
    /// Anything.
    pub(super) const FOREIGN: Self = Self(4 << Self::ARGUMENTS);

    const fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    const fn arguments(self) -> Self {
        Self(self.0 & (Self::OWN.0 - 1))
    }

    /// It provably is no argument's memory.
    pub(super) fn is_own(self) -> bool {
        self == Self::OWN
    }

    /// It is shared or private memory on some paths only.
    pub(super) fn is_mixed(self) -> bool {
        self.has(Self::OWN) && !self.is_own()
    }

    /// The argument that it came from, if there is just one.
    pub(super) fn argument(self) -> Option<u32> {
        self.arguments().0.is_power_of_two().then(|| self.0.trailing_zeros())
    }

    /// A sum. An address of our own outweighs what is added to it.
    fn plus(self, other: Self) -> Self {
        match (self.has(Self::OWN), other.has(Self::OWN)) {
            (true, false) => self,
            (false, true) => other,
            _ if (self | other).has(Self::BLOCK) => Self::FOREIGN,
            _ => self | other,
        }
    }
}

impl BitOr for Origin {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone)]
pub(super) struct Registers(Vec<Origin>);

impl Registers {
    pub(super) fn new() -> Self {
        Self(vec![Origin::NOTHING; operand::REGISTERS])
    }

    pub(super) fn set(&mut self, registers: Range<usize>, origin: Origin) {
        self.0[registers].fill(origin);
    }

    /// Adds what `other` may hold. Says whether that was anything new.
    pub(super) fn absorb(&mut self, other: &Self) -> bool {
        let mut grew = false;
        for (ours, theirs) in self.0.iter_mut().zip(&other.0) {
            grew |= theirs.0 & !ours.0 != 0;
            ours.0 |= theirs.0;
        }
        grew
    }

    /// The origin of the address of a flat access.
    pub(super) fn address(&self, access: &Instruction<'_>) -> Origin {
        let operands = Operand::all(access.operands);
        let at = usize::from(writes_first_operand(access.opcode, &operands));
        operands.get(at).map_or(Origin::FOREIGN, |address| self.word(address, 1))
    }

    pub(super) fn execute(&mut self, instruction: &Instruction<'_>, parameters: &[Parameter]) {
        // Two operations in one instruction read before either writes.
        let second = instruction.operands.split_once(" :: ");
        let mut writes = self.writes(
            instruction.opcode,
            second.map_or(instruction.operands, |it| it.0),
            parameters,
        );
        if let Some((opcode, operands)) = second.and_then(|(_, second)| second.split_once(' ')) {
            writes.extend(self.writes(opcode, operands, parameters));
        }
        for (register, origin) in writes {
            self.0[register] = origin;
        }
    }

    fn writes(&self, opcode: &str, text: &str, parameters: &[Parameter]) -> Vec<(usize, Origin)> {
        let operands = Operand::all(text);
        let [Operand::Registers(written), sources @ ..] = &operands[..] else { return Vec::new() };
        if !writes_first_operand(opcode, &operands) {
            return Vec::new();
        }
        let origin = |word| {
            if opcode.contains("_load_") {
                self.loaded(sources, operand::offset(text), word, parameters)
            } else {
                self.computed(opcode, &operands, word)
            }
        };
        written.clone().enumerate().map(|(word, register)| (register, origin(word))).collect()
    }

    fn loaded(
        &self,
        sources: &[Operand],
        offset: u32,
        word: usize,
        parameters: &[Parameter],
    ) -> Origin {
        let pairs =
            sources.iter().filter(|it| matches!(it, Operand::Registers(range) if range.len() == 2));
        let address = pairs.fold(Origin::NOTHING, |all, pair| all | self.word(pair, 1));
        if address != Origin::BLOCK {
            return Origin::FOREIGN | address.arguments();
        }
        let at = u64::from(offset) + 4 * word as u64;
        let end =
            |it: &Parameter| u64::from(it.offset.unwrap_or(0)) + u64::from(it.size.unwrap_or(0));
        match parameters.iter().position(|parameter| at < end(parameter)) {
            Some(index) => Origin::FOREIGN | Origin(1 << index.min(63)).arguments(),
            // The hidden arguments, which the runtime sets.
            None if sources.iter().skip(1).all(|it| matches!(it, Operand::Number(_))) => {
                Origin::OWN
            }
            None => Origin::FOREIGN,
        }
    }

    fn computed(&self, opcode: &str, operands: &[Operand], word: usize) -> Origin {
        let name =
            opcode.split_once('_').map_or(opcode, |(_, name)| name.trim_start_matches("dual_"));
        let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        // A vector operation with a carry names where that goes as its second operand.
        let carries =
            opcode.starts_with("v_") && (name.contains("_co_") || is(&["mad_u64", "mad_i64"]));
        let source = |at: usize| {
            operands
                .get(at + 1 + usize::from(carries))
                .map_or(Origin::NOTHING, |it| self.word(it, word))
        };
        if is(&["mov_", "movk_", "accvgpr_", "readfirstlane_", "readlane_", "getreg_"]) {
            source(0)
        } else if is(&["cndmask_", "cselect_", "pk_mov_"]) {
            source(0) | source(1)
        } else if is(&["writelane_", "cmov", "addk_"]) {
            source(0) | self.word(&operands[0], word)
        } else if is(&["getpc_", "get_pc_"]) {
            Origin::OWN
        } else if name == "lshl_add_u64" && operands.get(2) == Some(&Operand::Number(0)) {
            source(0).plus(source(2))
        } else if is(&["lshl_add_u64", "mad_u64", "mad_i64", "mad_co_"]) {
            source(2).plus(Origin::FOREIGN)
        } else if is(&["add", "and_b", "or_b"]) && !name.contains("_f") {
            source(0).plus(source(1)).plus(if is(&["add3"]) { source(2) } else { Origin::NOTHING })
        } else if is(&["sub_", "subb_"]) && !source(1).has(Origin::OWN) {
            source(0).plus(Origin::FOREIGN)
        } else if name == "lshl_b32"
            && source(0).is_own()
            && operands.get(2) == Some(&Operand::Number(16))
        {
            // Older compilers read an aperture as 16 bits, and shift them into place.
            Origin::OWN
        } else {
            Origin::FOREIGN
        }
    }

    /// The origin of one word of an operand, or of its last.
    fn word(&self, operand: &Operand, word: usize) -> Origin {
        match operand {
            Operand::Registers(range) => self.0[(range.start + word).min(range.end - 1)],
            Operand::Aperture => Origin::OWN,
            Operand::Number(_) | Operand::Other => Origin::NOTHING,
        }
    }
}

fn writes_first_operand(opcode: &str, operands: &[Operand]) -> bool {
    if opcode.contains("_atomic_") {
        // One that returns the old value has an operand more.
        return operands.len() > if opcode.starts_with("flat_") { 2 } else { 3 };
    }
    if let Some(name) = opcode.strip_prefix("ds_") {
        return ["read", "load", "_rtn", "permute", "swizzle"]
            .iter()
            .any(|part| name.contains(part));
    }
    let only_reads = ["s_cmp", "s_bitcmp", "s_setpc", "s_set_pc", "v_cmpx"];
    !opcode.contains("_store_") && !only_reads.iter().any(|prefix| opcode.starts_with(prefix))
}
