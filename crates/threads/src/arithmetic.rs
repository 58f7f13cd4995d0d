//! What the operations give for known integers. A value is kept sign-extended from its width.

use crate::code::{Op, Sign};

/// `value`, cut to `bits` and extended again.
pub(crate) const fn extend(value: i64, bits: u32, sign: Sign) -> i64 {
    let spare = 64 - if bits == 0 || bits > 64 { 64 } else { bits };
    match sign {
        Sign::Signed => (value << spare) >> spare,
        Sign::Unsigned => ((value << spare).cast_unsigned() >> spare).cast_signed(),
    }
}

/// `None` if `op` is no arithmetic, or has no result for these operands.
pub(crate) fn fold(op: Op, bits: u32, a: i64, b: i64, c: i64) -> Option<i64> {
    let wide = |value: i64, sign: Sign| match sign {
        Sign::Signed => i128::from(extend(value, bits, sign)),
        Sign::Unsigned => i128::from(extend(value, bits, sign).cast_unsigned()),
    };
    #[expect(clippy::cast_possible_truncation, reason = "the result wraps")]
    let result = match op {
        Op::Copy => return Some(a),
        Op::Truncate => a,
        Op::Extend { from, sign } => extend(a, from, sign),
        Op::Add => a.wrapping_add(b),
        Op::Subtract => a.wrapping_sub(b),
        Op::Multiply => a.wrapping_mul(b),
        Op::Divide(sign) => wide(a, sign).checked_div(wide(b, sign))? as i64,
        Op::Remainder(sign) => wide(a, sign).checked_rem(wide(b, sign))? as i64,
        Op::Minimum(sign) => wide(a, sign).min(wide(b, sign)) as i64,
        Op::Maximum(sign) => wide(a, sign).max(wide(b, sign)) as i64,
        Op::ShiftLeft => a << shift(b, bits)?,
        Op::ShiftRight(sign) => (wide(a, sign) >> shift(b, bits)?) as i64,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Equal => -i64::from(extend(a ^ b, bits, Sign::Signed) == 0),
        Op::Less(sign) => -i64::from(wide(a, sign) < wide(b, sign)),
        Op::Select if a == 0 => c,
        Op::Select => b,
        _ => return None,
    };
    Some(extend(result, bits, Sign::Signed))
}

/// `amount`, if a value of `bits` can be shifted by it.
pub(crate) fn shift(amount: i64, bits: u32) -> Option<u32> {
    let amount = u32::try_from(amount).ok()?;
    (amount < bits.min(64)).then_some(amount)
}

/// The exponent of a power of two.
pub(crate) const fn log2(value: i64) -> Option<u32> {
    if value > 0 && value.count_ones() == 1 { Some(value.trailing_zeros()) } else { None }
}
