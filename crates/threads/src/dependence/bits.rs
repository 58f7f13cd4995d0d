//! Sets of bits of the thread's index.

use std::ops::{BitOr, BitOrAssign, Sub};

use crate::code::Axis;

/// A block has at most 1024 threads along an axis.
const PER_AXIS: usize = 10;

/// Ten bits for each of x, y and z. Iterating gives the number of each, from the lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct IndexBits(u32);

impl IndexBits {
    pub(crate) const COUNT: usize = 3 * PER_AXIS;
    pub(crate) const NONE: Self = Self(0);

    /// The lowest `count` bits of one axis.
    pub(crate) const fn of_axis(axis: Axis, count: u32) -> Self {
        Self(((1 << count) - 1) << (axis * PER_AXIS))
    }

    pub(crate) const fn only(bit: usize) -> Self {
        Self(1 << bit)
    }

    pub(crate) const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) const fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) const fn contains(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }
}

impl IntoIterator for IndexBits {
    type Item = usize;
    type IntoIter = Bits;

    fn into_iter(self) -> Bits {
        Bits(self.0)
    }
}

pub(crate) struct Bits(u32);

impl Iterator for Bits {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        if self.0 == 0 {
            return None;
        }
        let lowest = self.0.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(lowest as usize)
    }
}

impl BitOr for IndexBits {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for IndexBits {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl Sub for IndexBits {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
