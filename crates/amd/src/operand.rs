//! The operands of an instruction, with all registers numbered in one range.

use std::ops::Range;

const SCALARS: usize = 128;
/// The number of `v0`.
pub(crate) const FIRST_VECTOR: usize = SCALARS;
const FIRST_ACCUMULATOR: usize = FIRST_VECTOR + 256;
/// The number of `vcc_lo`, which the compiler also uses as an ordinary register.
const VCC: usize = SCALARS - 2;
pub(crate) const REGISTERS: usize = FIRST_ACCUMULATOR + 256;

#[derive(PartialEq, Eq)]
pub(crate) enum Operand {
    /// Not empty, and below [`REGISTERS`].
    Registers(Range<usize>),
    /// The base of shared or private memory in the generic address space.
    Aperture,
    /// The distance to a symbol's entry in the global offset table.
    OffsetTable,
    Number(i64),
    Other,
}

impl Operand {
    /// There is at least one.
    pub(crate) fn all(text: &str) -> Vec<Self> {
        let mut operands = Vec::new();
        for operand in text.split(',') {
            operands.push(Self::parse(operand));
        }
        operands
    }

    /// Empty for an operand that is no register.
    pub(crate) fn registers(&self) -> Range<usize> {
        match self {
            Self::Registers(range) => range.clone(),
            _ => 0..0,
        }
    }

    pub(crate) fn is_scalar_pair(&self) -> bool {
        matches!(self, Self::Registers(range) if range.len() == 2 && range.start < SCALARS)
    }

    fn parse(text: &str) -> Self {
        // Modifiers such as `offset:16` follow the last operand.
        let text = text.split_ascii_whitespace().next().unwrap_or_default();
        match text {
            "src_shared_base" | "src_private_base" | "hwreg(HW_REG_SH_MEM_BASES" => Self::Aperture,
            "vcc" => Self::Registers(VCC..VCC + 2),
            "vcc_lo" => Self::Registers(VCC..VCC + 1),
            "vcc_hi" => Self::Registers(VCC + 1..VCC + 2),
            _ if text.contains("@gotpcrel") => Self::OffsetTable,
            _ => match registers(text.trim_matches(['-', '|'])) {
                Some(range) => Self::Registers(range),
                None => number(text).map_or(Self::Other, Self::Number),
            },
        }
    }
}

/// Reads `v3` and `s[4:7]`.
fn registers(text: &str) -> Option<Range<usize>> {
    let (base, numbers) = match text.split_at_checked(1)? {
        ("s", numbers) => (0, numbers),
        ("v", numbers) => (FIRST_VECTOR, numbers),
        ("a", numbers) => (FIRST_ACCUMULATOR, numbers),
        _ => return None,
    };
    let numbers = numbers.trim_matches(['[', ']']);
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    let first = first.parse::<u8>().ok()?;
    let last = last.parse::<u8>().ok()?;
    (first <= last).then(|| base + usize::from(first)..base + usize::from(last) + 1)
}

fn number(text: &str) -> Option<i64> {
    match text.strip_prefix("0x") {
        Some(hex) => i64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The constant that a load adds to its address.
pub(crate) fn offset(operands: &str) -> u32 {
    let text = match operands.split_once("offset:") {
        Some((_, modifier)) => modifier,
        None => operands.rsplit_once(',').map_or(operands, |(_, last)| last),
    };
    let word = text.split_ascii_whitespace().next().unwrap_or_default();
    number(word).and_then(|number| number.try_into().ok()).unwrap_or(0)
}

/// Which word of a source `op_sel:[0,1]` selects.
pub(crate) fn selected(operands: &str, source: usize) -> usize {
    let list = operands.split_once("op_sel:[").map_or("", |(_, list)| list);
    usize::from(list.as_bytes().get(2 * source) == Some(&b'1'))
}
