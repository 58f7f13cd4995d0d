//! Values that are a number of the whole block, plus a stride for each bit of the thread's index.
//!
//! A stride for each bit, and not one for each axis, keeps `threadIdx.x % 32` and `threadIdx.x / 32`
//! exact. The number of the block is taken to be no nearer to an overflow than an index is.

use super::{Dependence, IndexBits};
use crate::arithmetic::extend;
use crate::code::Sign;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Linear {
    /// The low bits of the number that the block shares, and how many of them are known.
    offset: i64,
    known: u32,
    /// The bits whose stride is not zero.
    bits: IndexBits,
    strides: [i64; IndexBits::COUNT],
}

impl Linear {
    pub(crate) const UNIFORM: Self = Self { known: 0, ..Self::constant(0) };

    pub(crate) const fn constant(offset: i64) -> Self {
        Self { offset, known: 64, bits: IndexBits::NONE, strides: [0; IndexBits::COUNT] }
    }

    /// The number that `bits` spell, from the lowest up.
    pub(crate) fn index(bits: IndexBits) -> Self {
        let mut index = Self::constant(0);
        let mut stride = 1;
        for bit in bits {
            index.set_stride(bit, stride);
            stride *= 2;
        }
        index
    }

    pub(crate) const fn bits(&self) -> IndexBits {
        self.bits
    }

    pub(crate) const fn as_constant(&self) -> Option<i64> {
        if self.known == 64 && self.bits.is_empty() { Some(self.offset) } else { None }
    }

    fn set_stride(&mut self, bit: usize, stride: i64) {
        self.strides[bit] = stride;
        let only = IndexBits::only(bit);
        self.bits = if stride == 0 { self.bits - only } else { self.bits | only };
    }

    fn set_offset(&mut self, offset: i64, known: u32) {
        self.known = known.min(64);
        self.offset = low_bits(offset, self.known);
    }

    /// The least and the most that the strides add to the offset.
    fn span(&self) -> (i128, i128) {
        let mut least = 0;
        let mut most = 0;
        for bit in self.bits {
            let stride = i128::from(self.strides[bit]);
            if stride < 0 {
                least += stride;
            } else {
                most += stride;
            }
        }
        (least, most)
    }

    /// Whether some thread has a value below the offset's known bits, or below zero.
    pub(crate) fn may_be_negative(&self) -> bool {
        i128::from(self.offset) + self.span().0 < 0
    }

    /// Whether every thread's value is known to be from 0 up to 2 to the power of `width`.
    fn fits(&self, width: u32) -> bool {
        self.known == 64
            && !self.may_be_negative()
            && i128::from(self.offset) + self.span().1 < 1 << width
    }

    /// How many low bits of the offset are known to be zero.
    fn offset_zeros(&self) -> u32 {
        self.offset.trailing_zeros().min(self.known)
    }

    /// Whether `other` fits in low bits that are zero here, so that an `or` of the two adds them.
    pub(crate) fn is_disjoint_from(&self, other: &Self) -> bool {
        let mut zeros = self.offset_zeros();
        for bit in self.bits {
            zeros = zeros.min(self.strides[bit].trailing_zeros());
        }
        other.fits(zeros)
    }

    /// `None` if the strides differ.
    pub(crate) fn either(&self, other: &Self) -> Option<Self> {
        if self.strides != other.strides {
            return None;
        }
        let in_common = (self.offset ^ other.offset).trailing_zeros();
        let mut either = *self;
        either.set_offset(self.offset, in_common.min(self.known).min(other.known));
        Some(either)
    }

    pub(crate) fn plus(&self, other: &Self) -> Self {
        let mut sum = *self;
        sum.set_offset(self.offset.wrapping_add(other.offset), self.known.min(other.known));
        for bit in other.bits {
            sum.set_stride(bit, self.strides[bit].wrapping_add(other.strides[bit]));
        }
        sum
    }

    pub(crate) fn minus(&self, other: &Self) -> Self {
        self.plus(&other.scaled(-1))
    }

    pub(crate) fn scaled(&self, factor: i64) -> Self {
        let mut product = *self;
        product.set_offset(self.offset.wrapping_mul(factor), self.known + factor.trailing_zeros());
        for bit in self.bits {
            product.set_stride(bit, self.strides[bit].wrapping_mul(factor));
        }
        product
    }

    /// `None` if a stride of the product is not known.
    pub(crate) fn times(&self, other: &Self) -> Option<Self> {
        if let Some(factor) = other.as_constant() {
            return Some(self.scaled(factor));
        }
        if let Some(factor) = self.as_constant() {
            return Some(other.scaled(factor));
        }
        if !(self.bits | other.bits).is_empty() {
            return None;
        }
        let mut product = Self::UNIFORM;
        product.set_offset(0, self.offset_zeros() + other.offset_zeros());
        Some(product)
    }

    /// The same in its low `width` bits, and with nothing else in the offset or in a stride.
    fn without_multiples(&self, width: u32) -> Self {
        let mut rest = *self;
        if self.known >= width {
            rest.set_offset(low_bits(self.offset, width), 64);
        }
        for bit in self.bits {
            if self.strides[bit].trailing_zeros() >= width {
                rest.set_stride(bit, 0);
            }
        }
        rest
    }

    /// The low `width` bits.
    pub(crate) fn low(&self, width: u32) -> Dependence {
        if width >= 64 {
            return Dependence::Linear(*self);
        }
        let rest = self.without_multiples(width);
        if rest.fits(width) || rest.bits.is_empty() {
            Dependence::Linear(rest)
        } else {
            Dependence::Unknown(rest.bits)
        }
    }

    /// All but the low `width` bits. `None` if those can carry into the others.
    pub(crate) fn high(&self, width: u32) -> Option<Self> {
        let rest = self.without_multiples(width);
        if !rest.fits(width) && !rest.bits.is_empty() {
            return None;
        }
        let mut high = Self::constant(0);
        let known = if self.known == 64 { 64 } else { self.known.saturating_sub(width) };
        high.set_offset(self.offset >> width, known);
        for bit in self.bits - rest.bits {
            high.set_stride(bit, self.strides[bit] >> width);
        }
        Some(high)
    }

    /// The bits on which it depends whether the value is negative.
    pub(crate) fn bits_of_sign(&self) -> IndexBits {
        if self.bits.is_empty() {
            return self.bits;
        }
        for width in (1..=self.known.min(34)).rev() {
            if let Some(high) = self.high(width) {
                return high.bits;
            }
        }
        self.bits
    }

    /// As an integer of `width` bits, which may have wrapped for some threads.
    pub(crate) fn wrapped(mut self, width: u32) -> Dependence {
        let (least, most) = self.span();
        let half = 1_i128 << (width.clamp(1, 64) - 1);
        if self.known >= width {
            self.set_offset(extend(self.offset, width, Sign::Signed), 64);
        }
        let offset = i128::from(self.offset);
        // An unknown offset is only trusted in an integer that is wide enough for an index.
        let is_trusted = self.known == 64 || width >= 32;
        if self.bits.is_empty() || is_trusted && -half <= offset + least && offset + most < half {
            Dependence::Linear(self)
        } else {
            Dependence::on(self.without_multiples(width).bits)
        }
    }
}

const fn low_bits(value: i64, count: u32) -> i64 {
    if count == 0 { 0 } else { extend(value, count, Sign::Unsigned) }
}
