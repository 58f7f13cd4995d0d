//! The functions and variables that an entry point reaches.

use kernelsmith_inspect::call_paths::CallPaths;
use kernelsmith_model::{Body, DynamicStack, SortedSet};
use spirv::{Op, StorageClass};

use crate::module::Module;
use crate::pointers;
use crate::words::{Id, Instruction};

pub(crate) struct Reachable<'a> {
    module: &'a Module<'a>,
    functions: SortedSet<Id>,
    /// Variables, and the constants that lead to them.
    globals: SortedSet<Id>,
    recursive: bool,
}

impl<'a> Reachable<'a> {
    pub(crate) fn from(module: &'a Module<'a>, entry: Id) -> Self {
        let paths = CallPaths::from(entry, |caller| {
            let calls = |op| module.body(caller).iter().filter(move |it| it.is(op));
            let indirect = calls(Op::FunctionPointerCallINTEL).take(1);
            let indirect = indirect.flat_map(|_| module.address_taken_functions());
            calls(Op::FunctionCall).map(|call| call.operand(0)).chain(indirect)
        });
        let functions = paths.functions().collect();
        let recursive = paths.has_cycle;
        let mut reach = Self { module, functions, globals: SortedSet::new(), recursive };
        reach.follow_addresses();
        reach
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
    pub(crate) fn instructions(&self) -> impl Iterator<Item = (usize, &'a Instruction<'a>)> {
        let indices = self.functions.iter().flat_map(|&function| self.module.function(function));
        indices.map(|at| (at, &self.module.instructions[at]))
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = Instruction<'a>> {
        let globals = self.globals.iter().map(|&id| self.module.get(id));
        globals.filter(|global| matches!(global.op, Some(Op::Variable | Op::UntypedVariableKHR)))
    }

    pub(crate) fn variables_in(
        &self,
        class: StorageClass,
    ) -> impl Iterator<Item = Instruction<'a>> {
        self.variables().filter(move |variable| variable.operand(0) == class as u32)
    }

    /// SPIR-V has no trap. Compilers give an empty kernel calls, variables and loads of its arguments.
    pub(crate) fn body(&self) -> Body {
        let has_no_effect = |(_, it): (usize, &Instruction<'_>)| match it.op {
            Some(Op::Store) => {
                let pointer = self.module.get(it.operand(0));
                self.module.storage_class(pointer.ty) == Some(StorageClass::Function)
            }
            Some(Op::FunctionCall) => {
                self.module.body(it.operand(0)).iter().any(|it| it.is(Op::Label))
            }
            Some(
                Op::Function
                | Op::FunctionParameter
                | Op::FunctionEnd
                | Op::Label
                | Op::Branch
                | Op::Return
                | Op::Variable
                | Op::Load
                | Op::Bitcast
                | Op::Line
                | Op::NoLine,
            ) => true,
            _ => false,
        };
        if self.instructions().all(has_no_effect) { Body::Empty } else { Body::Works }
    }

    pub(crate) fn dynamic_stack(&self) -> DynamicStack {
        let has = |op| self.instructions().any(|(_, it)| it.is(op));
        if has(Op::FunctionPointerCallINTEL) {
            DynamicStack::Unexplained
        } else if self.recursive {
            DynamicStack::Recursion
        } else if has(Op::VariableLengthArrayINTEL) {
            DynamicStack::Alloca
        } else {
            DynamicStack::No
        }
    }
}
