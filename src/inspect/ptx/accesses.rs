//! Judges a kernel's accesses to the generic address space.

use std::collections::BTreeMap;

use super::flow::Flow;
use super::opcode::Space;
use super::origins::{Origins, bits};
use super::program::{Instruction, Program};
use crate::model::{Excuse, GenericAccess};

/// Why the compiler could not tell that a pointer is global.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    Debug,
    Assembly,
    StructOnStack,
    EitherSpace,
    Callee,
    Lost,
}

impl Cause {
    pub(super) const fn cure(self) -> &'static str {
        match self {
            Self::Debug => "build without `-G`, which makes every access generic",
            Self::Assembly => {
                "name the space in the assembly, as in `ld.global`, and pass it \
                 `__cvta_generic_to_global(pointer)`"
            }
            Self::StructOnStack => {
                "declare the struct argument `const __grid_constant__`, so that it is not copied \
                 to the stack"
            }
            Self::EitherSpace => {
                "the pointer is global only at times: make the choice a template argument, so \
                 that each copy of the code sees one address space"
            }
            Self::Callee => {
                "write `__builtin_assume(__isGlobal(pointer))` in the function that makes the \
                 access, or let that function be inlined"
            }
            Self::Lost => "write `__builtin_assume(__isGlobal(pointer))` before the access",
        }
    }
}

/// The generic accesses of a kernel and its callees, by line.
pub(super) fn generic_accesses(program: &Program) -> Vec<GenericAccess> {
    let flow = Flow::of(program);
    let mut counts = BTreeMap::new();
    for instruction in &program.instructions {
        let Some(kind) = instruction.opcode.access() else { continue };
        if instruction.opcode.space() == Space::Generic {
            let origins = flow.of_address(program, instruction);
            let verdict = excuse(program, instruction, origins)
                .ok_or_else(|| cause(program, instruction, origins));
            let site = (instruction.place.line, kind, argument(program, origins), verdict);
            *counts.entry(site).or_default() += 1;
        }
    }
    let site = |((line, kind, argument, verdict), count): ((Option<_>, _, _, Result<_, _>), _)| {
        GenericAccess {
            kind,
            count,
            location: line.and_then(|line| program.outline.files.location(line)),
            argument,
            excuse: verdict.ok(),
            cure: verdict.err().map(|cause| Cause::cure(cause).to_owned()),
        }
    };
    counts.into_iter().map(site).collect()
}

fn excuse(program: &Program, access: &Instruction, origins: Origins) -> Option<Excuse> {
    let is_toolkits = if program.outline.files.is_empty() {
        // With no lines to go by, these are the forms that half atomics and libcu++ are made of.
        let forms = ["noftz", "relaxed", "acquire", "release", "acq_rel"];
        access.in_assembly && forms.iter().any(|form| access.opcode.has(form))
    } else {
        // The toolkit's C++ is as global as the pointer that it is given, and that is the author's.
        access.place.in_toolkit && (access.in_assembly || origins.is_made_up())
    };
    if is_toolkits {
        Some(Excuse::Toolkit)
    } else {
        origins.is_no_arguments().then_some(Excuse::NoArgument)
    }
}

fn cause(program: &Program, access: &Instruction, origins: Origins) -> Cause {
    if program.outline.is_debug {
        Cause::Debug
    } else if origins.may_be_elsewhere() && !origins.via_stack {
        Cause::EitherSpace
    } else if access.in_assembly {
        Cause::Assembly
    } else if !program.outline.functions[access.function].header.is_kernel {
        Cause::Callee
    } else if origins.may_be_elsewhere() {
        Cause::EitherSpace
    } else if structs_on_stack(program, origins).next().is_some() {
        Cause::StructOnStack
    } else {
        Cause::Lost
    }
}

/// The struct arguments that a pointer may have been read from, by way of the stack.
fn structs_on_stack(program: &Program, origins: Origins) -> impl Iterator<Item = usize> {
    let is_struct = |index: &usize| program.kernel.parameters[*index].is_struct;
    bits(if origins.via_stack { origins.arguments } else { 0 }).filter(is_struct)
}

/// The one argument that a pointer came from, if there is just one.
fn argument(program: &Program, origins: Origins) -> Option<u32> {
    // Beside a struct, another argument is most likely a 64-bit offset.
    let mut candidates: Vec<_> = structs_on_stack(program, origins).collect();
    if candidates.is_empty() {
        candidates.extend(bits(origins.arguments));
    }
    match candidates[..] {
        [index] if index < 63 || program.kernel.parameters.len() <= 64 => index.try_into().ok(),
        _ => None,
    }
}
