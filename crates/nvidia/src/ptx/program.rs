//! One kernel and its callees as a single list of instructions over numbered values.

use kernelsmith_inspect::Attribution;
use kernelsmith_model::{SortedMap, SortedSet};

use super::header::{Header, Storage};
use super::lines::FileLine;
use super::opcode::Opcode;
use super::outline::Outline;

/// A register, a parameter or a variable, as one function sees it.
pub(super) type Value = usize;

pub(super) struct Program<'a> {
    pub(super) outline: &'a Outline<'a>,
    pub(super) kernel: &'a Header<'a>,
    /// The name of each value. The kernel's parameters come first.
    pub(super) names: Vec<&'a str>,
    /// The state space of each value.
    pub(super) storage: Vec<Storage>,
    /// How many values are parameters or results of a function. They come before all others.
    pub(super) declared: usize,
    /// The vector registers whose elements are used one by one. One value stands for them all.
    pub(super) vectors: SortedSet<Value>,
    /// By the label of each `.branchtargets`, the labels that it lists.
    pub(super) branch_targets: SortedMap<Value, Vec<Value>>,
    /// The parameters and results of each function, in the order of `instructions`.
    pub(super) signatures: Vec<Signature>,
    /// Callers come before their callees, recursion aside.
    pub(super) instructions: Vec<Instruction<'a>>,
}

pub(super) struct Instruction<'a> {
    /// The labels in front of it.
    pub(super) labels: Vec<Value>,
    /// The predicate on which it runs.
    pub(super) guard: Option<Operand<'a>>,
    pub(super) opcode: Opcode<'a>,
    /// A call's operands are its results, and then each argument.
    pub(super) operands: Vec<Operand<'a>>,
    pub(super) callees: Callees<'a>,
    /// The register that an indirect call goes through.
    pub(super) function_pointer: Option<Value>,
    /// The index of its function in the outline.
    pub(super) function: usize,
    pub(super) in_assembly: bool,
    pub(super) place: Attribution<FileLine>,
}

#[derive(Default)]
pub(super) struct Operand<'a> {
    /// None for a number, and several for a vector.
    pub(super) values: Vec<Value>,
    /// The number that it is, or that it adds to an address.
    pub(super) number: Option<&'a str>,
    pub(super) is_negative: bool,
    /// A predicate has a `!`.
    pub(super) is_inverted: bool,
    pub(super) is_address: bool,
}

impl Operand<'_> {
    /// The value of `number`, if it is a decimal or hexadecimal integer.
    pub(super) fn integer(&self) -> Option<i64> {
        let digits = self.number?.trim_end_matches('U');
        let magnitude: u64 = match digits.as_bytes() {
            [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16).ok()?,
            [b'0', _, ..] => return None,
            _ => digits.parse().ok()?,
        };
        Some(if self.is_negative { magnitude.wrapping_neg() } else { magnitude }.cast_signed())
    }

    /// As [`integer`](Self::integer), and also the bits of a float such as `0f3F800000`.
    pub(super) fn bit_pattern(&self) -> Option<i64> {
        match self.number?.as_bytes() {
            [b'0', b'f' | b'F' | b'd' | b'D', ..] => {
                u64::from_str_radix(&self.number?[2..], 16).ok().map(u64::cast_signed)
            }
            _ => self.integer(),
        }
    }

    /// What an address adds to its base. `None` if that is no integer.
    pub(super) fn offset(&self) -> Option<i64> {
        if self.number.is_some() { self.integer() } else { Some(0) }
    }
}

/// What an instruction calls.
pub(super) enum Callees<'a> {
    None,
    /// Functions of this module.
    Known(Vec<Signature>),
    /// A function of the maths library, which this module holds.
    Library(Signature),
    /// A function that is not in this module.
    External(&'a str),
}

#[derive(Clone)]
pub(super) struct Signature {
    /// An index of [`Program::signatures`].
    pub(super) index: usize,
    pub(super) results: Vec<Value>,
    pub(super) parameters: Vec<Value>,
}

/// The values that a memory instruction works with.
pub(super) struct Transfer<'a> {
    /// The values that it reads into.
    pub(super) read: &'a [Value],
    pub(super) address: &'a [Value],
    /// The values that it writes to memory.
    pub(super) written: &'a [Value],
}

/// An argument on its way to a callee, or a result on its way back.
pub(super) struct Handover {
    pub(super) from: Value,
    pub(super) to: Value,
}

impl<'a> Instruction<'a> {
    /// The values of one operand.
    pub(super) fn values(&self, operand: usize) -> &[Value] {
        self.operands.get(operand).map_or(&[], |operand| &operand.values)
    }

    /// All operands but the first.
    pub(super) fn source_operands(&self) -> &[Operand<'a>] {
        self.operands.get(1..).unwrap_or_default()
    }

    /// The values of all operands but the first.
    pub(super) fn sources(&self) -> Vec<Value> {
        let mut sources = Vec::new();
        for operand in self.source_operands() {
            sources.extend_from_slice(&operand.values);
        }
        sources
    }

    /// The index of the first operand that is an address.
    pub(super) fn address_position(&self) -> Option<usize> {
        self.operands.iter().position(|operand| operand.is_address)
    }

    /// The index of the operand that a memory instruction writes to the one at `address`.
    pub(super) fn written_position(&self, address: usize) -> usize {
        if self.opcode.has("cas") { address + 2 } else { address + 1 }
    }

    pub(super) fn transfer(&self) -> Option<Transfer<'_>> {
        let position = self.address_position()?;
        Some(Transfer {
            read: if position == 0 { &[] } else { self.values(0) },
            address: self.values(position),
            written: self.values(self.written_position(position)),
        })
    }

    /// The arguments of a call, and then its results.
    pub(super) fn handovers(&self, callee: &Signature) -> Vec<Handover> {
        let mut handovers = Vec::new();
        for (index, &to) in callee.parameters.iter().enumerate() {
            if let Some(&from) = self.values(index + 1).first() {
                handovers.push(Handover { from, to });
            }
        }
        for (index, &from) in callee.results.iter().enumerate() {
            if let Some(&to) = self.values(0).get(index) {
                handovers.push(Handover { from, to });
            }
        }
        handovers
    }
}
