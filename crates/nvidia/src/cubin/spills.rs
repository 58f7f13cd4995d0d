//! The bytes that a function spills. ptxas lists the instructions, and its own figure is the sum of
//! their widths. To that it adds the registers that a callee saves for its caller, which it does not list.

use std::ops::Range;

use kernelsmith_model::{SortedSet, impl_binary};

/// Bytes per thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spills {
    pub stores: u32,
    pub loads: u32,
}

impl_binary!(Spills { stores, loads });

impl Spills {
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            stores: self.stores.saturating_add(other.stores),
            loads: self.loads.saturating_add(other.loads),
        }
    }
}

/// The machine code of one section.
#[derive(Clone, Copy)]
pub(super) struct Code<'a> {
    pub bytes: &'a [u8],
    pub capability: u32,
}

impl Code<'_> {
    /// What the listed instruction at `offset` moves. `None` if it is not one that we know.
    pub(super) fn listed(self, offset: u32) -> Option<Spills> {
        self.access(offset)?.moved()
    }

    /// What the function in `range` saves and restores, apart from the `listed` instructions.
    ///
    /// It stores a register of its caller's in a slot of its frame, and loads the same one from there.
    pub(super) fn saved(self, range: &Range<u64>, listed: &SortedSet<u32>) -> Spills {
        let step = if self.is_volta_or_later() { 16 } else { 8 };
        let end = u32::try_from(range.end.min(self.bytes.len() as u64)).unwrap_or(u32::MAX);
        let mut accesses = Vec::new();
        let mut slots = Vec::new();
        for offset in (u32::try_from(range.start).unwrap_or(end)..end).step_by(step) {
            if let Some(access) = self.access(offset)
                && access.may_save()
                && !listed.contains(&offset)
            {
                slots.push((access.kind == Kind::Store, access.slot()));
                accesses.push(access);
            }
        }
        let slots = SortedSet::from_iter(slots);
        let mut total = Spills::default();
        for access in &accesses {
            if slots.contains(&(access.kind != Kind::Store, access.slot())) {
                total = total.plus(access.moved().unwrap_or_default());
            }
        }
        total
    }

    fn is_volta_or_later(self) -> bool {
        self.capability >= 70
    }

    fn access(self, offset: u32) -> Option<Access> {
        let instruction = self.bytes.get(offset as usize..)?;
        if self.is_volta_or_later() {
            Access::since_volta(u128::from_le_bytes(*instruction.first_chunk()?))
        } else if offset.is_multiple_of(32) {
            // This word schedules the next three.
            None
        } else {
            Access::before_volta(u64::from_le_bytes(*instruction.first_chunk()?).into())
        }
    }
}

/// An instruction that may spill. All but its kind are fields of its encoding.
#[derive(Clone, Copy)]
struct Access {
    kind: Kind,
    width: u32,
    /// The register that is stored or loaded.
    register: u32,
    /// The register that has the address, and what is added to it.
    base: u32,
    displacement: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Store,
    Load,
    /// With `enable_smem_spilling`. ptxas lists these, and does not count them.
    Shared,
}

impl Access {
    fn since_volta(instruction: u128) -> Option<Self> {
        let field = |bits| field(instruction, bits);
        let (kind, register) = match field(0..9) {
            0x187 => (Kind::Store, field(32..40)),
            0x183 => (Kind::Load, field(16..24)),
            0x188 | 0x184 => (Kind::Shared, 0),
            _ => return None,
        };
        let base = field(24..32);
        Some(Self { kind, width: field(73..76), register, base, displacement: field(40..64) })
    }

    fn before_volta(instruction: u128) -> Option<Self> {
        let field = |bits| field(instruction, bits);
        let kind = match field(48..64) & !7 {
            0xef50 => Kind::Store,
            0xef40 => Kind::Load,
            _ => return None,
        };
        let register = field(0..8);
        let base = field(8..16);
        Some(Self { kind, width: field(48..51), register, base, displacement: field(20..44) })
    }

    fn moved(self) -> Option<Spills> {
        const BYTES_BY_WIDTH: [u32; 7] = [1, 1, 2, 2, 4, 8, 16];
        let bytes = || BYTES_BY_WIDTH.get(self.width as usize).copied();
        Some(match self.kind {
            Kind::Store => Spills { stores: bytes()?, loads: 0 },
            Kind::Load => Spills { stores: 0, loads: bytes()? },
            Kind::Shared => Spills::default(),
        })
    }

    /// Whether it moves, at a fixed place in the frame, a register that a caller relies on.
    fn may_save(self) -> bool {
        const STACK_POINTER: u32 = 1;
        self.kind != Kind::Shared
            && self.base == STACK_POINTER
            && matches!(self.register, 2 | 16..255)
    }

    fn slot(self) -> [u32; 3] {
        [self.displacement, self.register, self.width]
    }
}

/// `bits` are at most 32.
#[expect(clippy::cast_possible_truncation, reason = "the field is masked")]
fn field(instruction: u128, bits: Range<u32>) -> u32 {
    ((instruction >> bits.start) & ((1 << (bits.end - bits.start)) - 1)) as u32
}
