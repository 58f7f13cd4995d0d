//! Turns the memory that a thread has to itself into variables.
//!
//! Each place that is only accessed whole becomes a variable. Places that overlap, or that an index
//! may reach, share one variable, which holds a mix of all that was stored there.

use std::collections::HashMap;

use kernelsmith_model::{SortedMap, sorted};

use crate::code::{Function, Op, Operand, Statement, Variable};

/// A piece of private memory, by the index of the statement that makes its address.
type Object = usize;

/// An offset in an object.
type Place = (Object, i64);

/// Where a variable may point, over all its assignments.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pointer {
    /// Not into private memory.
    Elsewhere,
    At(Place),
    /// At this place or after it.
    From(Place),
    /// Into one of several objects.
    Lost,
}

/// A range of an object that one variable stands for.
#[derive(Clone, Copy)]
struct Slot {
    end: i64,
    /// Every access is to the whole range.
    is_exact: bool,
    variable: Variable,
}

struct Memory {
    /// By variable.
    pointers: Vec<Pointer>,
    /// The pointers that are themselves kept in private memory.
    stored: HashMap<Place, Pointer>,
    /// By object: its address goes where it cannot be followed, so anything may be written to it.
    has_escaped: Vec<bool>,
    /// By their starts.
    slots: SortedMap<Place, Slot>,
}

/// Leaves `function` with no [`Op::Load`].
pub(crate) fn promote(function: &mut Function) {
    let mut memory = Memory {
        pointers: vec![Pointer::Elsewhere; function.variables],
        stored: HashMap::new(),
        has_escaped: vec![false; function.code.len()],
        slots: SortedMap::new(),
    };
    if function.has_private_memory {
        while memory.follow_pointers(function) {}
        memory.divide(function);
        while memory.release_stored_pointers() {}
    }
    for (statement, _) in &mut function.code {
        memory.rewrite(statement);
    }
}

impl Memory {
    fn pointer(&self, operand: Operand) -> Pointer {
        match operand {
            Operand::Variable(variable) => self.pointers[variable],
            _ => Pointer::Elsewhere,
        }
    }

    /// Returns whether the object had not escaped yet.
    fn escape(&mut self, pointer: Pointer) -> bool {
        let (Pointer::At((object, _)) | Pointer::From((object, _))) = pointer else { return false };
        !std::mem::replace(&mut self.has_escaped[object], true)
    }

    /// Goes through the code once. Returns whether anything may now point to more.
    fn follow_pointers(&mut self, function: &Function) -> bool {
        let mut has_grown = false;
        for (index, (statement, _)) in function.code.iter().enumerate() {
            match *statement {
                Statement::Compute { result, op, operands, .. } => {
                    let assigned = self.computed(index, op, operands);
                    let pointer = self.either(self.pointers[result], assigned);
                    has_grown |= pointer != self.pointers[result];
                    self.pointers[result] = pointer;
                }
                Statement::Store { address, value, .. } => {
                    has_grown |= self.store(self.pointer(address), self.pointer(value));
                }
                _ => {}
            }
        }
        has_grown
    }

    fn store(&mut self, address: Pointer, value: Pointer) -> bool {
        match address {
            _ if value == Pointer::Elsewhere => false,
            Pointer::At(place) => {
                let old = self.stored_at(place);
                let new = self.either(old, value);
                self.stored.insert(place, new);
                new != old
            }
            _ => self.escape(value),
        }
    }

    fn stored_at(&self, place: Place) -> Pointer {
        self.stored.get(&place).copied().unwrap_or(Pointer::Elsewhere)
    }

    fn computed(&mut self, index: usize, op: Op, [a, b, c]: [Operand; 3]) -> Pointer {
        match (op, self.pointer(a), b) {
            (Op::Private, ..) => Pointer::At((index, 0)),
            (Op::Load { .. }, Pointer::At(place), _) => self.stored_at(place),
            (Op::Load { .. } | Op::Equal | Op::Less(_), ..) => Pointer::Elsewhere,
            (Op::Copy | Op::Truncate | Op::Extend { .. }, pointer, _) => pointer,
            (Op::Add, Pointer::At((object, offset)), Operand::Constant(bytes)) => {
                Pointer::At((object, offset.saturating_add(bytes)))
            }
            (Op::Add | Op::Or | Op::Subtract, first, _) => {
                match self.either(first, self.pointer(b)) {
                    Pointer::At((object, _)) | Pointer::From((object, _)) if steps_down(op, b) => {
                        Pointer::From((object, i64::MIN))
                    }
                    Pointer::At(place) => Pointer::From(place),
                    other => other,
                }
            }
            (Op::Select, ..) => self.either(self.pointer(b), self.pointer(c)),
            _ => {
                for &operand in &[a, b, c] {
                    self.escape(self.pointer(operand));
                }
                Pointer::Elsewhere
            }
        }
    }

    fn either(&mut self, old: Pointer, new: Pointer) -> Pointer {
        use Pointer::{At, Elsewhere, From, Lost};
        match (old, new) {
            _ if old == new => old,
            (Elsewhere, only) | (only, Elsewhere) => only,
            // A pointer that steps down would never settle, so it goes to the object's start at once.
            (At((object, a)) | From((object, a)), At((other, b)) | From((other, b)))
                if object == other =>
            {
                From((object, if b < a { i64::MIN } else { a }))
            }
            _ => {
                self.escape(old);
                self.escape(new);
                Lost
            }
        }
    }

    /// Makes the slots, each with a new variable of `function`.
    fn divide(&mut self, function: &mut Function) {
        let mut ranges = Vec::new();
        for (statement, _) in &function.code {
            let (Statement::Store { address, bytes, .. }
            | Statement::Compute { op: Op::Load { bytes }, operands: [address, ..], .. }) =
                *statement
            else {
                continue;
            };
            match self.pointer(address) {
                Pointer::At(place) => ranges.push((place, place.1.saturating_add(bytes.into()))),
                Pointer::From(place) => ranges.push((place, i64::MAX)),
                Pointer::Elsewhere | Pointer::Lost => {}
            }
        }
        sorted::sort(&mut ranges);
        ranges.dedup();

        let mut slots: Vec<(Place, Slot)> = Vec::new();
        for ((object, start), end) in ranges {
            if let Some(((last_object, _), last)) = slots.last_mut()
                && *last_object == object
                && start < last.end
            {
                last.end = last.end.max(end);
                last.is_exact = false;
            } else {
                let slot = Slot { end, is_exact: end != i64::MAX, variable: function.variable() };
                slots.push(((object, start), slot));
            }
        }
        self.slots = SortedMap::from_iter(slots);
    }

    /// A pointer escapes if it is stored where a load may get it unseen. Returns whether one did.
    fn release_stored_pointers(&mut self) -> bool {
        let mut released = Vec::new();
        for (&place, &pointer) in &self.stored {
            if !self.slot(Pointer::At(place)).is_some_and(|slot| slot.is_exact) {
                released.push(pointer);
            }
        }
        let mut has_any = false;
        for pointer in released {
            has_any |= self.escape(pointer);
        }
        has_any
    }

    /// `None` if the address is not that of private memory, or if that has escaped.
    fn slot(&self, address: Pointer) -> Option<Slot> {
        let (Pointer::At(place) | Pointer::From(place)) = address else { return None };
        let slots = self.slots.as_slice();
        let (start, slot) =
            slots[slots.partition_point(|(start, _)| *start <= place).checked_sub(1)?];
        (start.0 == place.0 && !self.has_escaped[place.0]).then_some(slot)
    }

    fn rewrite(&self, statement: &mut Statement) {
        use Operand::Absent;
        let (Statement::Store { address, .. }
        | Statement::Compute { op: Op::Load { .. }, operands: [address, ..], .. }) = *statement
        else {
            return;
        };
        let pointer = self.pointer(address);
        let slot = self.slot(pointer);
        // Only an index tells which part of a slot an access reaches.
        let index = if let Pointer::At(_) = pointer { Absent } else { address };
        match (&mut *statement, slot) {
            (Statement::Compute { op, operands, .. }, Some(Slot { is_exact, variable, .. })) => {
                *op = if is_exact { Op::Copy } else { Op::Mix };
                *operands = [Operand::Variable(variable), index, Absent];
            }
            (Statement::Compute { op, .. }, None) => {
                *op = if pointer == Pointer::Elsewhere { Op::Mix } else { Op::Varying };
            }
            (
                &mut Statement::Store { value, .. },
                Some(Slot { is_exact, variable: result, .. }),
            ) => {
                let (op, rest) = if is_exact {
                    (Op::Copy, Absent)
                } else {
                    (Op::Mix, Operand::Variable(result))
                };
                *statement =
                    Statement::Compute { result, op, bits: 64, operands: [value, index, rest] };
            }
            _ => {}
        }
    }
}

const fn steps_down(op: Op, amount: Operand) -> bool {
    matches!((op, amount), (Op::Subtract, _) | (_, Operand::Constant(..0)))
}
