//! Lowers the instructions that compute a value from registers.

use kernelsmith_threads::code::{Op, Operand, Sign};

use super::Lowerer;
use super::types::Type;
use crate::ptx::program::Instruction;

/// An operation that has yet to be assigned.
struct Computation {
    op: Op,
    bits: u32,
    operands: [Operand; 3],
}

const fn binary(op: Op, bits: u32, a: Operand, b: Operand) -> Computation {
    Computation { op, bits, operands: [a, b, Operand::Absent] }
}

const fn unary(op: Op, bits: u32, a: Operand) -> Computation {
    binary(op, bits, a, Operand::Absent)
}

impl Lowerer<'_> {
    pub(super) fn compute(&mut self, name: &str, instruction: &Instruction<'_>, ty: Type) {
        if instruction.address_position() == Some(0) {
            return;
        }
        let mut sources = self.sources(instruction, ty.bits);
        // What stands between the name and the last type, as `.lo` does.
        let modifiers = instruction.opcode.0.get(name.len()..ty.start).unwrap_or_default();
        let results = instruction.values(0);
        if let &[result] = results
            && let Some(Computation { op, bits, operands }) =
                self.known(name, modifiers, ty, &sources)
        {
            let count = if operands[1] == Operand::Absent { 1 } else { 3 };
            return self.assign(result, op, bits, &operands[..count]);
        }
        if matches!(name, "addc" | "subc" | "madc") {
            sources.push(Operand::Variable(self.carry));
        }
        let mixed = self.code.compute(Op::Mix, 64, &sources);
        self.assign_all(results, Op::Copy, 64, &[mixed]);
        if let [.., b'.', b'c', b'c'] = modifiers.as_bytes() {
            self.code.copy(self.carry, mixed);
        }
    }

    /// `None` if all that is known of the result is that it depends on the sources.
    fn known(
        &mut self,
        name: &str,
        modifiers: &str,
        ty: Type,
        sources: &[Operand],
    ) -> Option<Computation> {
        let bits = ty.bits;
        match (name.as_bytes(), sources, ty.sign) {
            (b"mov" | b"cvta", &[a], _) => Some(unary(Op::Copy, bits, a)),
            (b"selp", &[a, b, condition], _) => {
                Some(Computation { op: Op::Select, bits, operands: [condition, a, b] })
            }
            (b"add" | b"mul" | b"min" | b"max", &[a, b], None) => {
                Some(binary(Op::Combine, bits, a, b))
            }
            (b"cvt", &[a], Some(sign)) => {
                let to = Type::last_of(modifiers);
                if to.sign.is_none() || to.start != 0 {
                    return None;
                }
                let op =
                    if to.bits > bits { Op::Extend { from: bits, sign } } else { Op::Truncate };
                Some(unary(op, to.bits, a))
            }
            (b"setp", &[a, b], Some(sign)) => {
                let relation = match modifiers.strip_prefix('.')? {
                    "lo" => "lt",
                    "ls" => "le",
                    "hi" => "gt",
                    "hs" => "ge",
                    other => other,
                };
                Some(unary(Op::Copy, 1, self.code.compare(relation, sign, bits, a, b)))
            }
            (b"mul", &[a, b], Some(sign)) => self.product(modifiers, bits, sign, a, b),
            (b"mad", &[a, b, c], Some(sign)) => {
                let Computation { op, bits, operands } =
                    self.product(modifiers, bits, sign, a, b)?;
                Some(binary(Op::Add, bits, self.code.compute(op, bits, &operands), c))
            }
            (_, _, Some(sign)) if modifiers.is_empty() => self.plain(name, bits, sign, sources),
            _ => None,
        }
    }

    /// An operation on integers that has no modifier.
    fn plain(
        &mut self,
        name: &str,
        bits: u32,
        sign: Sign,
        sources: &[Operand],
    ) -> Option<Computation> {
        use Operand::Constant;
        let (op, a, b) = match (name.as_bytes(), sources) {
            (b"add", &[a, b]) => (Op::Add, a, b),
            (b"sub", &[a, b]) => (Op::Subtract, a, b),
            (b"neg", &[a]) => (Op::Subtract, Constant(0), a),
            (b"div", &[a, b]) => (Op::Divide(sign), a, b),
            (b"rem", &[a, b]) => (Op::Remainder(sign), a, b),
            (b"min", &[a, b]) => (Op::Minimum(sign), a, b),
            (b"max", &[a, b]) => (Op::Maximum(sign), a, b),
            (b"shl", &[a, b]) => (Op::ShiftLeft, a, b),
            (b"shr", &[a, b]) => (Op::ShiftRight(sign), a, b),
            (b"and", &[a, b]) => (Op::And, a, b),
            (b"or", &[a, b]) => (Op::Or, a, b),
            (b"xor", &[a, b]) => (Op::Xor, a, b),
            (b"not", &[a]) => (Op::Xor, a, Constant(-1)),
            (b"bfe", &[a, start @ Constant(_), Constant(length @ 0..63)])
                if sign == Sign::Unsigned =>
            {
                let field = self.code.compute(Op::ShiftRight(sign), bits, &[a, start]);
                (Op::And, field, Operand::integer((1 << length) - 1, bits))
            }
            (b"bfi", &[field, base, Constant(start @ 0..63), Constant(length @ 0..63)]) => {
                let mask = ((1_i64 << length) - 1) << start;
                let field = self.code.compute(Op::ShiftLeft, bits, &[field, Constant(start)]);
                let field =
                    self.code.compute(Op::And, bits, &[field, Operand::integer(mask, bits)]);
                let rest = self.code.compute(Op::And, bits, &[base, Operand::integer(!mask, bits)]);
                (Op::Or, field, rest)
            }
            _ => return None,
        };
        Some(binary(op, bits, a, b))
    }

    fn product(
        &mut self,
        half: &str,
        bits: u32,
        sign: Sign,
        a: Operand,
        b: Operand,
    ) -> Option<Computation> {
        if half == ".lo" {
            return Some(binary(Op::Multiply, bits, a, b));
        }
        if bits > 32 || !matches!(half, ".wide" | ".hi") {
            return None;
        }
        let wide = 2 * bits;
        let a = self.code.extend(a, bits, sign, wide);
        let b = self.code.extend(b, bits, sign, wide);
        if half == ".wide" {
            return Some(binary(Op::Multiply, wide, a, b));
        }
        let product = self.code.compute(Op::Multiply, wide, &[a, b]);
        let high = self.code.compute(
            Op::ShiftRight(sign),
            wide,
            &[product, Operand::Constant(bits.into())],
        );
        Some(unary(Op::Truncate, bits, high))
    }
}
