//! One instruction, as `nvdisasm` prints it.

use kernelsmith_inspect::machine::GridEffect;
use kernelsmith_model::AccessKind;

use crate::cuda_runtime;

/// ``/*0120*/ @!P0 BRA `(.L_x_3) ;``
pub(super) struct Line<'a> {
    pub(super) offset: u32,
    pub(super) guard: Option<&'a str>,
    pub(super) opcode: &'a str,
    pub(super) operands: &'a str,
    pub(super) source: Option<(&'a str, u32)>,
    /// As in a `GridOrder`, for an instruction that has one.
    pub(super) inlining: Vec<(&'a str, u32)>,
}

impl<'a> Line<'a> {
    pub(super) fn parse(text: &'a str, source: Option<(&'a str, u32)>) -> Option<Self> {
        let (offset, rest) = text.strip_prefix("/*")?.split_once('*')?;
        let offset = u32::from_str_radix(offset, 16).ok()?;
        let (first, rest) = split_word(rest.get(1..)?);
        let guard = first.strip_prefix('@');
        let (opcode, operands) = if guard.is_some() { split_word(rest) } else { (first, rest) };
        Some(Self { offset, guard, opcode, operands, source, inlining: Vec::new() })
    }

    /// The opcode without its modifiers.
    pub(super) fn name(&self) -> &'a str {
        let bytes = self.opcode.as_bytes();
        let length = bytes.len();
        let mut end = 0;
        while end < length && bytes[end] != b'.' {
            end += 1;
        }
        &self.opcode[..end]
    }

    /// A generic access counts as a global one.
    pub(super) fn grid_effect(&self) -> Option<GridEffect> {
        let kind = match self.name().as_bytes() {
            b"ACQBULK" => return Some(GridEffect::Waits),
            b"CALL" => return Some(GridEffect::Calls),
            b"LDG" | b"LD" | b"LDGSTS" | b"UTMALDG" | b"TEX" | b"TLD" | b"SULD" => AccessKind::Load,
            b"UBLKCP" if self.opcode.contains(".S.G") => AccessKind::Load,
            b"UBLKCP" if self.opcode.contains(".G.S") => AccessKind::Store,
            b"STG" | b"ST" | b"UTMASTG" | b"SUST" => AccessKind::Store,
            b"ATOMG" | b"ATOM" | b"RED" | b"REDG" | b"UTMAREDG" | b"UBLKRED" => AccessKind::Atomic,
            _ => return None,
        };
        Some(GridEffect::AccessesGlobalMemory(kind))
    }

    /// The first `most` operands.
    pub(super) fn first_operands(&self, most: usize) -> Vec<&'a str> {
        let mut operands = Vec::new();
        for operand in self.operands.split(',') {
            operands.push(operand.trim_matches([' ', ';']));
            if operands.len() == most {
                break;
            }
        }
        operands
    }

    /// The labels and symbols that the operands name, as in `` `(.L_x_3) `` and `"BRANCH_TARGETS a,b"`.
    pub(super) fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.operands.split(['(', ')', ',', ' ', '"'])
    }

    pub(super) fn is_conditional(&self) -> bool {
        let is_predicate = |operand: &&str| operand.trim_start_matches(['!', 'U']).starts_with('P');
        self.guard.is_some()
            || self.first_operands(usize::MAX).iter().any(is_predicate)
            || self.opcode.contains(".DIV")
            || self.opcode.contains(".CONV")
    }

    /// Whether it calls what the driver supplies, as `printf` and `assert` do.
    pub(super) fn calls_runtime(&self) -> bool {
        self.opcode.starts_with("CALL.ABS")
            && (!self.operands.contains('`') || self.names().any(cuda_runtime::is_c_library))
    }
}

/// The first word of `text`, and what follows it.
fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    let bytes = text.as_bytes();
    let length = bytes.len();
    let mut end = 0;
    while end < length && !matches!(bytes[end], b' ' | b';') {
        end += 1;
    }
    text.split_at(end)
}
