//! The types at the end of an opcode.

use kernelsmith_threads::code::Sign;

#[derive(Clone, Copy)]
pub(super) struct Type {
    /// `None` for a float, and for several integers in one register.
    pub sign: Option<Sign>,
    pub bits: u32,
    /// How many bytes of the opcode come before it.
    pub start: usize,
}

impl Type {
    pub(super) fn last_of(opcode: &str) -> Self {
        let (kind, bits, length) = match *opcode.as_bytes() {
            [.., b'.', kind, b'3', b'2'] => (kind, 32, 4),
            [.., b'.', kind, b'6', b'4'] => (kind, 64, 4),
            [.., b'.', kind, b'1', b'6'] => (kind, 16, 4),
            [.., b'.', kind, b'8'] => (kind, 8, 3),
            [.., b'.', b'p', b'r', b'e', b'd'] => (b'u', 1, 5),
            _ => (b'f', 64, 0),
        };
        let sign = match kind {
            b's' => Some(Sign::Signed),
            b'u' | b'b' => Some(Sign::Unsigned),
            _ => None,
        };
        Self { sign, bits, start: opcode.len() - length }
    }
}
