//! The set of places that a pointer may have come from.

use std::ops::BitOr;

/// All that a value may point into. With no origin at all, it was made from plain numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Origins {
    /// A bit for each argument whose memory it may point into. The last stands for all later ones.
    pub(super) arguments: u64,
    /// A bit for each argument that it may point at, in the block of arguments.
    parameters: u64,
    /// A bit for each object that is no argument's.
    objects: u64,
    /// It may come from somewhere that cannot be followed.
    unknown: bool,
    /// It may have been read back from the stack.
    pub(super) via_stack: bool,
}

const SHARED: u64 = 1;
const HEAP: u64 = 1 << 1;
/// The module's variables, which the host and other kernels can fill with anything.
const VARIABLES: u64 = 1 << 2;
/// Objects on the stack take the other bits in turn.
const STACK: u64 = !(SHARED | HEAP | VARIABLES);

impl Origins {
    pub(super) const NONE: Self =
        Self { arguments: 0, parameters: 0, objects: 0, unknown: false, via_stack: false };
    pub(super) const UNKNOWN: Self = Self { unknown: true, ..Self::NONE };
    pub(super) const SHARED: Self = Self { objects: SHARED, ..Self::NONE };
    pub(super) const HEAP: Self = Self { objects: HEAP, ..Self::NONE };
    pub(super) const VARIABLE: Self = Self { objects: VARIABLES, ..Self::NONE };

    pub(super) fn argument(index: usize) -> Self {
        Self { arguments: 1 << index.min(63), ..Self::NONE }
    }

    /// Objects whose numbers are near each other are told apart.
    pub(super) const fn stack_object(number: usize) -> Self {
        let turn = number % STACK.count_ones() as usize;
        Self { objects: 1 << STACK.trailing_zeros() << turn, ..Self::NONE }
    }

    /// Points at the arguments themselves, where `self` points behind them.
    pub(super) const fn address_of_parameters(self) -> Self {
        Self { parameters: self.arguments, ..Self::NONE }
    }

    pub(super) fn is_no_arguments(self) -> bool {
        self.arguments == 0 && !self.unknown && (self.objects | self.parameters) != 0
    }

    /// Whether it was put together from numbers, as the address of the driver's workspace is.
    pub(super) fn is_made_up(self) -> bool {
        self == Self::NONE
    }

    /// Whether it may point at something that is not in global memory.
    pub(super) fn may_be_elsewhere(self) -> bool {
        self.objects & (SHARED | STACK) != 0 || self.parameters != 0
    }
}

impl BitOr for Origins {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            arguments: self.arguments | other.arguments,
            parameters: self.parameters | other.parameters,
            objects: self.objects | other.objects,
            unknown: self.unknown | other.unknown,
            via_stack: self.via_stack | other.via_stack,
        }
    }
}

/// The origins of the pointers that each object may hold.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Contents([Origins; 64]);

impl Contents {
    pub(super) const EMPTY: Self = Self([Origins::NONE; 64]);

    pub(super) fn store(&mut self, address: Origins, value: Origins) {
        for object in bits(address.objects) {
            self.0[object] = self.0[object] | value;
        }
    }

    /// A pointer that is found behind an argument counts as that argument's.
    pub(super) fn load(&self, address: Origins) -> Origins {
        let behind = Origins {
            arguments: address.arguments | address.parameters,
            unknown: address.unknown || address.objects & VARIABLES != 0,
            via_stack: address.via_stack || address.objects & STACK != 0,
            ..Origins::NONE
        };
        bits(address.objects).fold(behind, |all, object| all | self.0[object])
    }
}

/// The indices of the bits that are set.
pub(super) fn bits(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then_some(set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}
