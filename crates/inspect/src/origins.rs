//! Where a value may have come from: the lattice that the pointer traces of all formats share.
//!
//! A value is a set of alternatives, and merging two paths takes their union. What a trace cannot
//! follow is the alternative [`Origins::UNKNOWN`], so no merge drops it. An access is excused only
//! if every alternative is the kernel's *own* memory: shared memory, the stack, the device heap or
//! a variable of the module.
//!
//! Machine code does not tell a pointer from a number. The one assumption made here is C's: adding
//! an offset to an address stays within its object. An offset that was itself computed from an own
//! address, as in `tile + (p - tile)`, breaks that assumption, and is tracked as a distance.

use std::ops::BitOr;

/// The alternatives of one value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origins {
    kinds: u16,
    /// A bit for each kernel argument that the value came from, or was loaded through. The last bit
    /// stands for all later arguments. These only name the culprit, and never decide an excuse.
    arguments: u64,
}

const NULL: u16 = 1;
const INDEX: u16 = 1 << 1;
const UNKNOWN: u16 = 1 << 2;
const DISTANCE: u16 = 1 << 3;
const GLOBAL: u16 = 1 << 4;
const SCRATCH: u16 = 1 << 5;
const STATIC: u16 = 1 << 6;
const ARGUMENT_BLOCK: u16 = 1 << 7;
const OFFSET_TABLE: u16 = 1 << 8;

const NUMBER: u16 = NULL | INDEX | UNKNOWN;
const OWN: u16 = SCRATCH | STATIC | ARGUMENT_BLOCK | OFFSET_TABLE;
const ADDRESS: u16 = OWN | GLOBAL;

impl Origins {
    /// No path has reached the value yet.
    pub const NONE: Self = Self::of(0);
    /// Zero, or an undefined value. No access goes through it.
    pub const NULL: Self = Self::of(NULL);
    /// A literal, or an offset that is computed from 32-bit numbers. As an address it is unknown.
    pub const INDEX: Self = Self::of(INDEX);
    /// Anything, including an address in an argument's memory.
    pub const UNKNOWN: Self = Self::of(UNKNOWN);
    /// An address in shared memory or on the stack.
    pub const SCRATCH: Self = Self::of(SCRATCH);
    /// An address in the module's variables, the device heap or the runtime's own buffers.
    pub const STATIC: Self = Self::of(STATIC);
    /// The address of the kernel's arguments themselves.
    pub const ARGUMENT_BLOCK: Self = Self::of(ARGUMENT_BLOCK);
    /// An address in the global offset table.
    pub const OFFSET_TABLE: Self = Self::of(OFFSET_TABLE);

    const fn of(kinds: u16) -> Self {
        Self { kinds, arguments: 0 }
    }

    pub const fn literal(value: i64) -> Self {
        if value == 0 { Self::NULL } else { Self::INDEX }
    }

    /// The bits of an argument, which may be a pointer or a number.
    pub fn of_argument(index: usize) -> Self {
        Self { kinds: UNKNOWN, arguments: 1 << index.min(63) }
    }

    /// The same value, now known to be a pointer into global memory.
    pub const fn as_global(self) -> Self {
        if self.is_within(STATIC | NULL) { self } else { Self { kinds: GLOBAL, ..self } }
    }

    const fn has(self, kinds: u16) -> bool {
        self.kinds & kinds != 0
    }

    const fn is_within(self, kinds: u16) -> bool {
        self.kinds & !kinds == 0
    }

    /// Whether every alternative is proven to be no argument's memory.
    pub const fn is_own(self) -> bool {
        self.has(OWN) && self.is_within(OWN | NULL)
    }

    /// Whether every alternative is an address in a known space, or null.
    pub const fn is_address(self) -> bool {
        self.has(ADDRESS) && self.is_within(ADDRESS | NULL)
    }

    /// Whether some alternative is not accounted for by the kernel's own memory.
    pub const fn may_be_foreign(self) -> bool {
        !self.is_within(OWN | NULL)
    }

    /// Whether the value was computed from literals and indices alone.
    pub const fn is_index(self) -> bool {
        self.is_within(NULL | INDEX)
    }

    /// Whether it is an argument's on one path, and in shared memory or on the stack on another.
    pub const fn is_mixed(self) -> bool {
        self.has(SCRATCH | ARGUMENT_BLOCK) && self.is_traced()
    }

    /// Whether some alternative leads back to an argument.
    pub const fn is_traced(self) -> bool {
        self.arguments != 0
    }

    /// The indices of the arguments that the value may have come from.
    pub fn arguments(self) -> impl Iterator<Item = usize> {
        bits(self.arguments)
    }

    /// The argument to blame: the only one, or else the only one that `is_likely`.
    pub fn argument(self, is_likely: impl Fn(usize) -> bool) -> Option<u32> {
        let mut likely = 0_u64;
        for index in self.arguments() {
            if is_likely(index) {
                likely |= 1 << index;
            }
        }
        let suspects = if self.arguments.is_power_of_two() { self.arguments } else { likely };
        let index = suspects.trailing_zeros();
        (suspects.is_power_of_two() && index < 63).then_some(index)
    }

    /// What is read from memory that the trace does not follow. A pointer that is found behind an
    /// argument counts as that argument's.
    pub const fn loaded(self) -> Self {
        Self { kinds: UNKNOWN, ..self }
    }

    /// The part of a value that must survive whatever is done to it: that it may be a distance.
    pub const fn distance(self) -> Self {
        Self::of(self.kinds & DISTANCE)
    }

    /// The same value, with the alternative `old` replaced by `new`.
    pub fn replacing(self, old: Self, new: Self) -> Self {
        if self.has(old.kinds) {
            Self { kinds: self.kinds & !old.kinds, ..self } | new
        } else {
            self
        }
    }

    /// The result of a sign extension, or of a product of 32-bit numbers.
    pub fn widened(self) -> Self {
        Self::INDEX | self.distance()
    }

    /// The result of a multiplication or a left shift.
    pub fn scaled(self) -> Self {
        if self.is_index() { Self::INDEX } else { self.scrambled() }
    }

    /// The result of an operation that has no rule of its own.
    pub fn scrambled(self) -> Self {
        Self::UNKNOWN | self.distance()
    }

    /// A sum, or a bitwise or, of every alternative with every other.
    pub fn plus(self, other: Self) -> Self {
        // Indexing a null pointer is no access. AMD's casts to generic all have a null alternative.
        if self.is_address() && other.is_index() {
            return self;
        }
        if other.is_address() && self.is_index() {
            return other;
        }
        let sum = self.share_of_sum(other) | other.share_of_sum(self);
        if self.has(OWN) && other.has(OWN) { sum | Self::of(DISTANCE) } else { sum }
    }

    /// What is left of this value in its sum with `other`.
    fn share_of_sum(self, other: Self) -> Self {
        // A number is absorbed as an offset, unless the other side may be a number too.
        let kinds = if other.has(NUMBER) { self.kinds } else { self.kinds & !NUMBER };
        let may_be_base = self.has(GLOBAL) || (other.has(NUMBER) && !other.is_address());
        Self { kinds, arguments: if may_be_base { self.arguments } else { 0 } }
    }

    pub fn minus(self, other: Self) -> Self {
        let mut difference = other.distance() | self.distance();
        if other.has(NUMBER) {
            difference = difference | self.plus(Self::of(other.kinds & NUMBER));
        }
        if other.has(ADDRESS) {
            difference = difference | Self::UNKNOWN;
        }
        // Null counts here: a compiler may subtract first, and add the other address later.
        let leaves_own = other.has(OWN) && !self.is_within(OWN);
        if leaves_own || self.has(OWN) && other.has(GLOBAL) {
            difference = difference | Self::of(DISTANCE);
        }
        difference
    }

    /// A bitwise and with a value that may clear the address altogether.
    pub fn and(self, other: Self) -> Self {
        self.plus(other) | Self::INDEX
    }

    /// A bitwise and with a literal, which either aligns an address or keeps only its low bits.
    pub fn masked(self, mask: i64) -> Self {
        if u32::try_from(mask).is_ok() { Self::UNKNOWN } else { self }
    }

    /// An exclusive or, which swizzles an address, or hides a second address in it.
    pub fn xor(self, other: Self) -> Self {
        let hides = (self | other).has(OWN) && !self.is_index() && !other.is_index();
        if hides { Self::of(UNKNOWN | DISTANCE) } else { self.plus(other) }
    }
}

/// What only SPIR-V needs, whose pointers have types.
impl Origins {
    /// Whether every alternative is a pointer that was cast from global memory.
    pub const fn is_global(self) -> bool {
        self.has(GLOBAL) && self.is_within(GLOBAL | STATIC | NULL)
    }

    /// A pointer that is made from this integer. Drivers do not infer the space of such a pointer.
    pub fn untyped(self) -> Self {
        self.replacing(Self::of(GLOBAL), Self::UNKNOWN)
    }

    /// The arguments alone, with no alternative.
    pub const fn blame(self) -> Self {
        Self { kinds: 0, ..self }
    }

    /// The same alternatives, blamed only on the arguments that `other` has too.
    pub const fn blamed_on(self, other: Self) -> Self {
        Self { arguments: self.arguments & other.arguments, ..self }
    }
}

impl BitOr for Origins {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { kinds: self.kinds | other.kinds, arguments: self.arguments | other.arguments }
    }
}

/// The indices of the bits that are set.
pub fn bits(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        if set == 0 {
            return None;
        }
        let lowest = set.trailing_zeros() as usize;
        set &= set - 1;
        Some(lowest)
    })
}

#[cfg(test)]
mod tests {
    use super::Origins;

    const TILE: Origins = Origins::SCRATCH;

    #[test]
    fn an_own_address_stays_own_under_offsets_alignment_and_null_checks() {
        let offset = Origins::of_argument(0);
        for address in [
            TILE.plus(offset),
            TILE.minus(offset),
            TILE.plus(TILE.minus(TILE)),
            TILE.plus(Origins::NULL.minus(TILE).masked(15)),
            TILE.masked(-16).xor(Origins::INDEX),
            (TILE | Origins::NULL).plus(offset.widened().scaled()),
        ] {
            assert!(address.is_own() && !address.is_traced(), "{address:?}");
        }
    }

    #[test]
    fn no_way_to_choose_between_an_own_address_and_another_is_excused() {
        let mask = Origins::UNKNOWN;
        let argument = Origins::of_argument(0);
        for other in [argument, argument.as_global(), argument.scaled(), Origins::UNKNOWN] {
            for address in [
                TILE | other,
                (TILE | other).plus(Origins::INDEX),
                TILE.and(mask).plus(other.and(mask)),
                TILE.xor(TILE.xor(other).and(mask)),
                TILE.plus(other.minus(TILE).scaled()),
                TILE.plus(other).minus(TILE),
                (TILE | Origins::NULL).minus(TILE).plus(other).scaled().plus(TILE),
                (TILE | Origins::NULL).plus(other | Origins::NULL),
            ] {
                assert!(!address.is_own(), "{other:?} {address:?}");
            }
        }
    }
}
