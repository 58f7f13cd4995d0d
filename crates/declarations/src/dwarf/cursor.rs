//! Reads the numbers and strings of DWARF from bytes.

pub(super) struct Cursor<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) at: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    pub(super) fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.at..)?.get(..count.try_into().ok()?)?;
        self.at += taken.len();
        Some(taken)
    }

    /// A little-endian number.
    pub(super) fn fixed(&mut self, size: u64) -> Option<u64> {
        let mut number = 0;
        for &byte in self.take(size)?.iter().rev() {
            number = number << 8 | u64::from(byte);
        }
        Some(number)
    }

    pub(super) fn text(&mut self) -> Option<&'a [u8]> {
        let length = self.bytes.get(self.at..)?.iter().position(|byte| *byte == 0)?;
        self.take(length as u64 + 1).map(|text| &text[..length])
    }

    /// A LEB128 number, and how many bits it was written with.
    fn leb128(&mut self) -> Option<(u64, u32)> {
        let mut number = 0_u64;
        let mut bits = 0_u32;
        loop {
            let byte = self.fixed(1)?;
            number |= (byte & 0x7f).checked_shl(bits).unwrap_or(0);
            bits = bits.saturating_add(7);
            if byte < 0x80 {
                return Some((number, bits));
            }
        }
    }

    pub(super) fn unsigned(&mut self) -> Option<u64> {
        self.leb128().map(|(number, _)| number)
    }

    pub(super) fn signed(&mut self) -> Option<i64> {
        let (number, bits) = self.leb128()?;
        let unused = 64_u32.saturating_sub(bits);
        Some((number << unused).cast_signed() >> unused)
    }
}
