//! How one value depends on the thread.

mod bits;
mod linear;
#[cfg(test)]
mod tests;

pub(crate) use self::bits::IndexBits;
pub(crate) use self::linear::Linear;
use crate::arithmetic::{extend, fold, log2, shift};
use crate::code::{Op, Sign};

/// A value that depends on no bit of the thread's index is the same for the block. One that depends
/// on no bit of the lane is the same for a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "most values are linear")]
pub(crate) enum Dependence {
    /// It has a stride in each bit of the index.
    Linear(Linear),
    /// Two threads have the same value if their indices agree in these bits.
    Unknown(IndexBits),
}

impl Dependence {
    pub(crate) const UNIFORM: Self = Self::Linear(Linear::UNIFORM);

    pub(crate) const fn constant(value: i64) -> Self {
        Self::Linear(Linear::constant(value))
    }

    /// Any function of these bits.
    pub(crate) const fn on(bits: IndexBits) -> Self {
        if bits.is_empty() { Self::UNIFORM } else { Self::Unknown(bits) }
    }

    pub(crate) const fn bits(&self) -> IndexBits {
        match self {
            Self::Linear(linear) => linear.bits(),
            Self::Unknown(bits) => *bits,
        }
    }

    pub(crate) const fn as_constant(&self) -> Option<i64> {
        match self {
            Self::Linear(linear) => linear.as_constant(),
            Self::Unknown(_) => None,
        }
    }

    /// This or `other`, where all threads choose alike.
    pub(crate) fn either(&self, other: &Self) -> Self {
        if let (Self::Linear(a), Self::Linear(b)) = (self, other)
            && let Some(either) = a.either(b)
        {
            return Self::Linear(either);
        }
        Self::on(self.bits() | other.bits())
    }

    /// The result of an operation that works on each thread by itself.
    pub(crate) fn of(op: Op, bits: u32, [a, b, c]: [&Self; 3]) -> Self {
        if op == Op::Select {
            return if a.bits().is_empty() {
                b.either(c)
            } else {
                Self::on(a.bits() | b.bits() | c.bits())
            };
        }
        let is_unary = matches!(op, Op::Truncate | Op::Extend { .. });
        if let Some(a) = a.as_constant()
            && let Some(b) = if is_unary { Some(0) } else { b.as_constant() }
            && let Some(result) = fold(op, bits, a, b, 0)
        {
            return Self::constant(result);
        }
        if let (Self::Linear(a), Self::Linear(b)) = (a, b)
            && let Some(result) = of_linear(op, bits, a, b)
        {
            return result;
        }
        Self::on(a.bits() | b.bits() | c.bits())
    }
}

/// `None` if nothing is known beyond that the result depends on its operands.
fn of_linear(op: Op, bits: u32, a: &Linear, b: &Linear) -> Option<Dependence> {
    let result = match op {
        Op::Extend { from, sign: Sign::Unsigned } if a.may_be_negative() => {
            return Some(a.low(from));
        }
        Op::Truncate | Op::Extend { .. } => *a,
        Op::Add => a.plus(b),
        Op::Subtract => a.minus(b),
        Op::Multiply => a.times(b)?,
        Op::ShiftLeft => a.scaled(1 << shift(b.as_constant()?, bits)?),
        Op::Or if a.is_disjoint_from(b) || b.is_disjoint_from(a) => a.plus(b),
        Op::Xor if b.as_constant() == Some(-1) => b.minus(a),
        Op::And => return masked(a, b).or_else(|| masked(b, a)),
        Op::Equal => return Some(Dependence::on(a.minus(b).low(bits).bits())),
        Op::Less(Sign::Signed) => return Some(Dependence::on(a.minus(b).bits_of_sign())),
        // What follows is only so for values that are not negative.
        _ if a.may_be_negative() || b.may_be_negative() => return None,
        Op::Less(Sign::Unsigned) => return Some(Dependence::on(a.minus(b).bits_of_sign())),
        Op::ShiftRight(_) => a.high(shift(b.as_constant()?, bits)?)?,
        Op::Divide(_) => a.high(log2(b.as_constant()?)?)?,
        Op::Remainder(_) => return Some(a.low(log2(b.as_constant()?)?)),
        _ => return None,
    };
    Some(result.wrapped(bits))
}

/// `value & mask`, for a mask that is a constant.
fn masked(value: &Linear, mask: &Linear) -> Option<Dependence> {
    let mask = mask.as_constant()?;
    let start = mask.trailing_zeros();
    let end = 64 - mask.leading_zeros();
    if mask == 0 {
        return Some(Dependence::constant(0));
    }
    let low = value.low(end);
    let is_one_field = extend(!(mask >> start), end - start, Sign::Unsigned) == 0;
    let Dependence::Linear(linear) = low else { return Some(low) };
    match linear.high(start) {
        Some(field) if is_one_field => Some(Dependence::Linear(field.scaled(1 << start))),
        Some(field) => Some(Dependence::on(field.bits())),
        None => Some(Dependence::on(low.bits())),
    }
}
