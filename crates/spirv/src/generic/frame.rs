//! The origins of one function's values during one call.

use std::cell::Cell;

use kernelsmith_inspect::origins::Origins;
use spirv::Op;

use crate::module::Module;
use crate::pointers;
use crate::table::IdTable;
use crate::words::Id;

/// How far a store is followed back to its variable. That only serves to name an argument.
const MAX_CHAIN: usize = 16;

pub(super) struct Frame<'a> {
    module: &'a Module<'a>,
    globals: &'a IdTable<'a, Origins>,
    /// The index of the function's first instruction.
    start: usize,
    slots: Vec<Slot>,
    /// A value has changed after it was read.
    stale: bool,
    pub returned: Option<Origins>,
}

#[derive(Clone, Default)]
struct Slot {
    origin: Origins,
    /// It was read in this pass, so a change calls for another.
    read: Cell<bool>,
    /// The variable that this value is, or is a cast of.
    variable: Option<Id>,
    /// This is a variable that is not only loaded and stored whole.
    escapes: bool,
}

impl<'a> Frame<'a> {
    pub(super) fn new(
        module: &'a Module<'a>,
        globals: &'a IdTable<'a, Origins>,
        function: Id,
        arguments: &[Origins],
    ) -> Self {
        let range = module.function(function);
        let start = range.start;
        let slots = vec![Slot::default(); range.len()];
        let mut frame = Self { module, globals, start, slots, stale: true, returned: None };
        frame.find_variables(function);
        for (parameter, &origin) in module.parameters(function).iter().zip(arguments) {
            frame.grow(parameter.id, origin);
        }
        frame
    }

    fn find_variables(&mut self, function: Id) {
        let module = self.module;
        for (at, instruction) in module.body(function).iter().enumerate() {
            match instruction.op {
                Some(Op::Variable) => self.slots[at].variable = Some(instruction.id),
                Some(Op::Bitcast) => {
                    self.slots[at].variable = self.variable(instruction.operand(0));
                }
                Some(Op::Load) => {}
                Some(Op::Store) => self.escape(instruction.operand(1)),
                _ => pointers::for_each_mentioned(module, instruction, &mut |id| self.escape(id)),
            }
        }
    }

    fn variable(&self, pointer: Id) -> Option<Id> {
        self.slots[self.slot(pointer)?].variable
    }

    fn escape(&mut self, pointer: Id) {
        if let Some(variable) = self.variable(pointer)
            && let Some(at) = self.slot(variable)
        {
            self.slots[at].escapes = true;
        }
    }

    /// The variable behind `pointer`, if it is only loaded and stored whole, as in unoptimised code.
    /// Any driver keeps such a variable in registers, so its slot holds its contents.
    fn plain_variable(&self, pointer: Id) -> Option<Id> {
        let variable = self.variable(pointer)?;
        if self.slots[self.slot(variable)?].escapes { None } else { Some(variable) }
    }

    /// Whether the function must be walked (again). Starts that pass.
    pub(super) fn needs_pass(&mut self) -> bool {
        for slot in &self.slots {
            slot.read.set(false);
        }
        std::mem::take(&mut self.stale)
    }

    pub(super) fn is_plain(&self, pointer: Id) -> bool {
        self.plain_variable(pointer).is_some()
    }

    /// The contents of a plain variable, if `pointer` points to one.
    pub(super) fn load(&self, pointer: Id) -> Option<Origins> {
        Some(self.get(self.plain_variable(pointer)?))
    }

    pub(super) fn get(&self, id: Id) -> Origins {
        let Some(at) = self.slot(id) else {
            return self.globals.get(id).copied().unwrap_or(Origins::UNKNOWN);
        };
        self.slots[at].read.set(true);
        self.slots[at].origin
    }

    pub(super) fn grow(&mut self, id: Id, origin: Origins) {
        let Some(at) = self.slot(id) else { return };
        let slot = &mut self.slots[at];
        let grown = slot.origin | origin;
        self.stale |= grown != slot.origin && slot.read.get();
        slot.origin = grown;
    }

    /// Records the contents of a plain variable. Any other variable is only blamed on the value's
    /// arguments.
    pub(super) fn store(&mut self, pointer: Id, value: Origins) {
        if let Some(variable) = self.plain_variable(pointer) {
            self.grow(variable, value);
        } else if let Some(variable) = self.base_variable(pointer) {
            self.grow(variable, value.blame());
        }
    }

    /// The variable that `pointer` was derived from.
    fn base_variable(&self, mut pointer: Id) -> Option<Id> {
        for _ in 0..MAX_CHAIN {
            let definition = self.module.get(pointer);
            if definition.is(Op::Variable) {
                return Some(pointer);
            }
            pointer = *pointers::carried(&definition).first()?;
        }
        None
    }

    fn slot(&self, id: Id) -> Option<usize> {
        let at = self.module.position(id)?.checked_sub(self.start)?;
        (at < self.slots.len()).then_some(at)
    }
}
