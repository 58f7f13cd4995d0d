//! Whether a function may use its stack frame in a loop. ptxas moves no access into a loop, so this
//! spares most kernels the disassembler.

use std::collections::HashMap;

use super::opcode::{Opcode, Space};

/// Every instruction of a cycle lies between some backward branch and its target.
#[derive(Default)]
pub(super) struct StackUse<'a> {
    pub(super) has_frame: bool,
    pub(super) may_be_in_loop: bool,
    /// The instructions so far that may access the frame.
    accesses: usize,
    /// The same count at each label so far.
    labels: HashMap<&'a str, usize>,
    rare: Rare<'a>,
}

/// The bits of 105615. `sinf` and its kin skip their use of the stack for an angle below that.
const HUGE_ANGLE: &str = "0f47CE4780";
/// The accesses that they make for a larger one.
const REDUCTION_ACCESSES: u8 = 5;

/// How far the reduction of a huge angle has been read.
#[derive(Clone, Copy, Default)]
enum Rare<'a> {
    #[default]
    Outside,
    Tested,
    /// Up to this label, this many more accesses are the reduction's.
    Until(&'a str, u8),
}

impl<'a> StackUse<'a> {
    pub(super) fn label(&mut self, label: &'a str) {
        // Inline assembly may have one label in several scopes.
        self.labels.entry(label).or_insert(self.accesses);
        if matches!(self.rare, Rare::Until(end, _) if end == label) {
            self.rare = Rare::Outside;
        }
    }

    pub(super) fn note(&mut self, opcode: Opcode<'_>, operands: &'a str) {
        match (opcode.0.as_bytes(), self.rare) {
            (b"setp.ltu.f32", _) if operands.ends_with(HUGE_ANGLE) => self.rare = Rare::Tested,
            ([b'b', b'r', b'a', ..], rare) => {
                let target = operands.split_ascii_whitespace().next().unwrap_or_default();
                let before = self.labels.get(target);
                self.may_be_in_loop |= before.is_some_and(|before| *before < self.accesses);
                if let Rare::Tested = rare {
                    self.rare = match before {
                        Some(_) => Rare::Outside,
                        None => Rare::Until(target, REDUCTION_ACCESSES),
                    };
                }
            }
            ([b'b', b'r', b'x', ..], _) => self.may_be_in_loop |= self.accesses > 0,
            (_, rare) if opcode.access().is_some() => match (opcode.space(), rare) {
                (Space::Local, Rare::Until(end, left @ 1..)) => {
                    self.rare = Rare::Until(end, left - 1);
                }
                (Space::Local | Space::Generic, _) => self.accesses += 1,
                _ => {}
            },
            _ => {}
        }
    }
}
