//! The functions and variables that an entry point reaches.

use std::collections::HashSet;

use kernelsmith_inspect::call_paths::CallPaths;
use kernelsmith_model::{Body, DynamicStack, sorted};
use spirv::{Op, StorageClass};

use crate::instruction::Instruction;
use crate::module::Module;
use crate::pointers;
use crate::words::Id;

pub(crate) struct Reachable<'a> {
    module: &'a Module<'a>,
    /// The entry point's own first.
    pub functions: Vec<Id>,
    /// The indices in the module of the instructions of all its functions.
    pub code: Vec<usize>,
    /// The global variables that the code uses, sorted by id.
    pub variables: Vec<Instruction<'a>>,
    is_recursive: bool,
}

impl<'a> Reachable<'a> {
    pub(crate) fn from(module: &'a Module<'a>, entry: Id) -> Self {
        let paths = CallPaths::from(entry, |caller| callees(module, caller));
        let mut code = Vec::new();
        for function in paths.functions() {
            for at in module.function(function) {
                code.push(at);
            }
        }
        let variables = used_variables(module, &code);
        Self {
            module,
            functions: paths.as_slice().to_vec(),
            code,
            variables,
            is_recursive: paths.has_cycle,
        }
    }

    pub(crate) fn variables_in(&self, class: StorageClass) -> Vec<&Instruction<'a>> {
        let mut found = Vec::new();
        for variable in &self.variables {
            if variable.operand(0) == class as u32 {
                found.push(variable);
            }
        }
        found
    }

    pub(crate) fn code_bytes(&self) -> usize {
        let mut bytes = 0;
        for &at in &self.code {
            bytes += self.module.instructions[at].bytes();
        }
        bytes
    }

    /// SPIR-V has no trap, so a body is empty or it works.
    pub(crate) fn body(&self) -> Body {
        for &at in &self.code {
            if has_effect(self.module, &self.module.instructions[at]) {
                return Body::Works;
            }
        }
        Body::Empty
    }

    pub(crate) fn dynamic_stack(&self) -> DynamicStack {
        if self.has(Op::FunctionPointerCallINTEL) {
            DynamicStack::Unexplained
        } else if self.is_recursive {
            DynamicStack::Recursion
        } else if self.has(Op::VariableLengthArrayINTEL) {
            DynamicStack::Alloca
        } else {
            DynamicStack::No
        }
    }

    fn has(&self, op: Op) -> bool {
        self.code.iter().any(|&at| self.module.instructions[at].is(op))
    }
}

fn callees(module: &Module<'_>, caller: Id) -> Vec<Id> {
    let mut callees = Vec::new();
    let mut calls_through_pointer = false;
    for instruction in module.body(caller) {
        match instruction.op {
            Some(Op::FunctionCall) => callees.push(instruction.operand(0)),
            Some(Op::FunctionPointerCallINTEL) => calls_through_pointer = true,
            _ => {}
        }
    }
    if calls_through_pointer {
        callees.extend_from_slice(&module.address_taken_functions());
    }
    callees
}

/// The variables that `code` mentions, directly or through constants.
fn used_variables<'a>(module: &Module<'a>, code: &[usize]) -> Vec<Instruction<'a>> {
    let mut pending = Vec::new();
    for &at in code {
        let instruction = &module.instructions[at];
        pointers::for_each_mentioned(module, instruction, &mut |id| {
            if module.is_global(id) {
                pending.push(id);
            }
        });
    }
    let mut variables = Vec::new();
    let mut seen = HashSet::new();
    while let Some(id) = pending.pop() {
        if !seen.insert(id) {
            continue;
        }
        let global = module.get(id);
        if matches!(global.op, Some(Op::Variable | Op::UntypedVariableKHR)) {
            variables.push(global);
        }
        pending.extend_from_slice(pointers::carried(&global));
    }
    sorted::sort_by_key(&mut variables, |variable| variable.id);
    variables
}

/// Compilers give even an empty kernel calls, variables and loads of its arguments.
fn has_effect(module: &Module<'_>, instruction: &Instruction<'_>) -> bool {
    match instruction.op {
        Some(Op::Store) => {
            let pointer = module.get(instruction.operand(0));
            module.storage_class(pointer.ty) != Some(StorageClass::Function)
        }
        // An imported function has no blocks, and may do anything.
        Some(Op::FunctionCall) => {
            !module.body(instruction.operand(0)).iter().any(|part| part.is(Op::Label))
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
        ) => false,
        _ => true,
    }
}
