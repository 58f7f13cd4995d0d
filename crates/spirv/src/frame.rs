//! The origins of one function's values during one call.

use std::cell::Cell;

use kernelsmith_inspect::origins::Origins;
use kernelsmith_model::{SortedMap, SortedSet};
use spirv::Op;

use crate::module::Module;
use crate::pointers;
use crate::words::Id;

/// How far a store is followed back to its variable. That only serves to name an argument.
const MAX_CHAIN: usize = 16;

pub(crate) struct Frame<'a> {
    module: &'a Module<'a>,
    globals: &'a SortedMap<Id, Origins>,
    /// The index of the function's first instruction.
    start: usize,
    slots: Vec<Slot>,
    /// Variables that are only loaded and stored whole, as unoptimised code has them. Any driver
    /// keeps these in registers, so their slots hold their contents. Casts of one map to it too.
    plain: SortedMap<Id, Id>,
    stale: bool,
    pub returned: Option<Origins>,
}

#[derive(Clone, Default)]
struct Slot {
    origin: Origins,
    /// It was read in this pass, so a change calls for another.
    read: Cell<bool>,
}

impl<'a> Frame<'a> {
    pub(crate) fn new(
        module: &'a Module<'a>,
        globals: &'a SortedMap<Id, Origins>,
        function: Id,
        arguments: &[Origins],
    ) -> Self {
        let range = module.function(function);
        let start = range.start;
        let slots = vec![Slot::default(); range.len()];
        let plain = plain_variables(module, function);
        let mut frame = Self { module, globals, start, slots, plain, stale: true, returned: None };
        for (parameter, &origin) in module.parameters(function).zip(arguments) {
            frame.grow(parameter.id, origin);
        }
        frame
    }

    /// Whether the function must be walked (again). Starts that pass.
    pub(crate) fn needs_pass(&mut self) -> bool {
        for slot in &self.slots {
            slot.read.set(false);
        }
        std::mem::take(&mut self.stale)
    }

    pub(crate) fn is_plain(&self, pointer: Id) -> bool {
        self.plain.contains_key(&pointer)
    }

    /// The contents of a plain variable, if `pointer` points to one.
    pub(crate) fn load(&self, pointer: Id) -> Option<Origins> {
        self.plain.get(&pointer).map(|&variable| self.get(variable))
    }

    pub(crate) fn get(&self, id: Id) -> Origins {
        let Some(at) = self.slot(id) else {
            return self.globals.get(&id).copied().unwrap_or(Origins::UNKNOWN);
        };
        self.slots[at].read.set(true);
        self.slots[at].origin
    }

    pub(crate) fn grow(&mut self, id: Id, origin: Origins) {
        let Some(at) = self.slot(id) else { return };
        let slot = &mut self.slots[at];
        let grown = slot.origin | origin;
        self.stale |= grown != slot.origin && slot.read.get();
        slot.origin = grown;
    }

    /// Records the contents of a plain variable. Any other variable is only blamed on the value's
    /// arguments.
    pub(crate) fn store(&mut self, pointer: Id, value: Origins) {
        if let Some(&variable) = self.plain.get(&pointer) {
            return self.grow(variable, value);
        }
        let base = |&id: &Id| pointers::carried(&self.module.get(id)).first().copied();
        let mut chain = std::iter::successors(Some(pointer), base).take(MAX_CHAIN);
        if let Some(variable) = chain.find(|&id| self.module.get(id).is(Op::Variable)) {
            self.grow(variable, value.blame());
        }
    }

    fn slot(&self, id: Id) -> Option<usize> {
        self.module.position(id)?.checked_sub(self.start).filter(|&at| at < self.slots.len())
    }
}

fn plain_variables(module: &Module<'_>, function: Id) -> SortedMap<Id, Id> {
    let mut variables = SortedMap::new();
    let mut escaped = SortedSet::new();
    for instruction in module.body(function) {
        let variable = |id| variables.get(&id).copied();
        match instruction.op {
            Some(Op::Variable) => drop(variables.insert(instruction.id, instruction.id)),
            Some(Op::Bitcast) => {
                variables.extend(variable(instruction.operand(0)).map(|it| (instruction.id, it)));
            }
            Some(Op::Load) => {}
            Some(Op::Store) => escaped.extend(variable(instruction.operand(1))),
            _ => escaped.extend(pointers::mentioned(module, instruction).filter_map(variable)),
        }
    }
    variables.retain(|_, variable| !escaped.contains(variable));
    variables
}
