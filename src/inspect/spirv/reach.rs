//! The functions and variables that an entry point reaches.

use std::collections::BTreeSet;

use spirv::{Op, StorageClass};

use super::module::Module;
use super::pointers;
use super::words::{Id, Instruction};
use crate::model::DynamicStack;

pub(super) struct Reachable<'a> {
    module: &'a Module<'a>,
    functions: BTreeSet<Id>,
    /// Variables, and the constants that lead to them.
    globals: BTreeSet<Id>,
    recursive: bool,
}

impl<'a> Reachable<'a> {
    pub(super) fn from(module: &'a Module<'a>, entry: Id) -> Self {
        let mut reach =
            Self { module, functions: BTreeSet::new(), globals: BTreeSet::new(), recursive: false };
        reach.follow_calls(entry);
        reach.follow_addresses();
        reach
    }

    fn follow_calls(&mut self, entry: Id) {
        let mut open = BTreeSet::from([entry]);
        let mut path = vec![(entry, self.module.body(entry).iter())];
        self.functions.insert(entry);
        while let Some((function, rest)) = path.last_mut() {
            let Some(call) = rest.find(|instruction| instruction.is(Op::FunctionCall)) else {
                open.remove(function);
                path.pop();
                continue;
            };
            let callee = call.operand(0);
            self.recursive |= open.contains(&callee);
            if self.functions.insert(callee) {
                open.insert(callee);
                path.push((callee, self.module.body(callee).iter()));
            }
        }
    }

    fn follow_addresses(&mut self) {
        let module = self.module;
        let mentioned = self.instructions().flat_map(|(_, it)| pointers::mentioned(module, it));
        let mut pending: Vec<_> = mentioned.filter(|&id| module.is_global(id)).collect();
        while let Some(id) = pending.pop() {
            if self.globals.insert(id) {
                pending.extend(pointers::carried(&module.get(id)));
            }
        }
    }

    /// The instructions of all its functions, with their indices in the module.
    pub(super) fn instructions(&self) -> impl Iterator<Item = (usize, &'a Instruction<'a>)> {
        let indices = self.functions.iter().flat_map(|&function| self.module.function(function));
        indices.map(|at| (at, &self.module.instructions[at]))
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = Instruction<'a>> {
        let globals = self.globals.iter().map(|&id| self.module.get(id));
        globals.filter(|global| matches!(global.op, Some(Op::Variable | Op::UntypedVariableKHR)))
    }

    pub(super) fn variables_in(
        &self,
        class: StorageClass,
    ) -> impl Iterator<Item = Instruction<'a>> {
        self.variables().filter(move |variable| variable.operand(0) == class as u32)
    }

    pub(super) fn dynamic_stack(&self) -> DynamicStack {
        if self.recursive {
            DynamicStack::Recursion
        } else if self.instructions().any(|(_, it)| it.is(Op::VariableLengthArrayINTEL)) {
            DynamicStack::Alloca
        } else {
            DynamicStack::No
        }
    }
}
