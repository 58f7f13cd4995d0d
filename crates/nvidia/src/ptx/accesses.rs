//! Excuses each generic access of a kernel, or finds its cause.

use std::collections::HashSet;

use kernelsmith_inspect::origins::Origins;
use kernelsmith_model::{AccessKind, Excuse, GenericAccess, SortedMap};

use super::flow::{self, Solution};
use super::opcode::Space;
use super::pointer::{Pointer, VTABLES};
use super::program::{Instruction, Program, Value};

/// Why the compiler could not tell that a pointer is global.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    Handwritten,
    HandwrittenEitherSpace,
    Debug,
    Assembly,
    /// nvcc makes the same assembly of its atomic builtins, and gives it the line of their caller.
    AssemblyOrBuiltin,
    StructOnStack,
    EitherSpace,
    Callee,
    /// The address was aligned as an integer, after which nvcc ignores `__isGlobal`.
    Rounded,
    /// The pointer was read from an argument's memory, where anything may have been stored.
    Loaded,
    /// The pointer is an argument's, and went through the stack or an integer.
    Hidden,
    /// The pointer may or may not be an argument's.
    Untraced,
    UntracedInToolkit,
}

impl Cause {
    pub(super) const fn cure(self) -> &'static str {
        match self {
            Self::Handwritten => {
                "name the state space in the instruction, as in `ld.global`, and convert its \
                 address with `cvta.to.global`"
            }
            Self::HandwrittenEitherSpace => {
                "the address is global on one path and shared or local on another: branch, so that \
                 each side can name its state space, as in `ld.global` and `ld.shared`"
            }
            Self::Debug => "build without `-G`, which makes every access generic",
            Self::Assembly => {
                "name the space in the assembly, as in `ld.global`, and pass it \
                 `__cvta_generic_to_global(pointer)`"
            }
            Self::AssemblyOrBuiltin => {
                "if this is your assembly, name the space in it, as in `ld.global`, and pass it \
                 `__cvta_generic_to_global(pointer)`; a `__nv_atomic_*` builtin is always generic, \
                 so write `cuda::atomic_ref` in its place, or suppress this with an override"
            }
            Self::StructOnStack => {
                "declare the struct argument `const __grid_constant__`, so that it is not copied \
                 to the stack"
            }
            Self::EitherSpace => {
                "the pointer is global only at times: branch around the access, or make the \
                 choice a template argument, so that each copy of the access sees one address space"
            }
            Self::Callee => {
                "write `__builtin_assume(__isGlobal(pointer))` in the function that makes the \
                 access, or let that function be inlined"
            }
            Self::Rounded => {
                "the address was aligned as an integer: align the pointer itself, as in \
                 `p - ((size_t)p & 3)` for a `char*`, or write \
                 `__cvta_global_to_generic(__cvta_generic_to_global(p) & ~3ull)`"
            }
            Self::UntracedInToolkit => {
                "the pointer could not be traced, and the access is in a toolkit header; if it is a \
                 pointer that you pass, write `__builtin_assume(__isGlobal(pointer))` before the \
                 call, or `__isShared` if it is always shared; if the header makes the pointer \
                 itself, suppress this with an override"
            }
            Self::Loaded => {
                "a pointer that is read from memory may be shared; if it is always global, write \
                 `__builtin_assume(__isGlobal(pointer))` before the access, or `__isShared` if it \
                 is always shared"
            }
            Self::Hidden => "write `__builtin_assume(__isGlobal(pointer))` before the access",
            Self::Untraced => {
                "the pointer could not be traced; if it is always global, write \
                 `__builtin_assume(__isGlobal(pointer))` before the access, or `__isShared` if it \
                 is always shared"
            }
        }
    }
}

/// The generic accesses of a kernel and its callees, by line.
pub(super) fn generic_accesses(program: &Program) -> Vec<GenericAccess> {
    let Solution { values, addresses } = flow::solve(program);
    let from_vtables = read_from_vtables(program);
    let mut counts = SortedMap::new();
    for (index, access) in program.instructions.iter().enumerate() {
        let Some(kind) = access.opcode.access() else { continue };
        if access.opcode.space() != Space::Generic {
            continue;
        }
        let address = addresses.get(&index).copied().unwrap_or(Origins::UNKNOWN.into());
        let reads_vtable = access.values(0).iter().any(|value| from_vtables.contains(value));
        // Constructors and destructors store the address of a vtable in their object.
        let sets_vtable = kind == AccessKind::Store
            && matches!(*access.values(1), [value] if values[value].objects == VTABLES && values[value].origins.is_own());
        let verdict = if reads_vtable || sets_vtable || is_toolkit_assembly(program, access) {
            Ok(Excuse::Toolkit)
        } else if address.origins.is_own() {
            Ok(if is_workspace(access, address) { Excuse::Toolkit } else { Excuse::NoArgument })
        } else {
            Err(cause(program, access, address))
        };
        // Beside a struct, another argument is most likely a 64-bit offset.
        let argument = address.origins.argument(|index| is_struct(program, index));
        let is_untraced = matches!(verdict, Err(Cause::Untraced | Cause::UntracedInToolkit));
        let argument = argument.filter(|_| !is_untraced);
        *counts.entry((access.place.line, kind, argument, verdict)).or_default() += 1;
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

/// The toolkit's C++ is not excused: it is as global as the pointer that the author gives it.
fn is_toolkit_assembly(program: &Program, access: &Instruction) -> bool {
    access.in_assembly
        && if program.outline.files.is_empty() {
            // With no lines to go by, these are the forms that half atomics and libcu++ are made of.
            access.opcode.has("noftz") || is_ordered(access)
        } else {
            access.place.in_toolkit
        }
}

fn is_ordered(access: &Instruction) -> bool {
    ["relaxed", "acquire", "release", "acq_rel"].iter().any(|order| access.opcode.has(order))
}

/// Whether the toolkit accesses global memory of its own, such as the workspace of a grid sync.
fn is_workspace(access: &Instruction, address: Pointer) -> bool {
    access.place.in_toolkit && address.origins == Origins::STATIC
}

/// The function pointers of virtual calls. The compiler loads each from a vtable, whose address is
/// the first word of an object, and the source has no pointer for that load.
fn read_from_vtables(program: &Program) -> HashSet<Value> {
    let called: HashSet<_> =
        program.instructions.iter().filter_map(|at| at.function_pointer).collect();
    if called.is_empty() || !program.outline.variables.keys().any(|name| name.starts_with("_ZTV")) {
        return HashSet::new();
    }
    let loads = program.instructions.iter().filter(|at| at.opcode.name() == "ld");
    let loads = loads.filter(|at| at.opcode.space() != Space::Parameter);
    let loads = loads.filter_map(|at| Some((*at.values(0).first()?, at.operands.get(1)?)));
    let first_words = loads.clone().filter(|(_, address)| address.integer().unwrap_or(0) == 0);
    let first_words: HashSet<_> = first_words.map(|(value, _)| value).collect();
    let entries =
        loads.filter(|(_, address)| address.values.iter().any(|it| first_words.contains(it)));
    entries.map(|(value, _)| value).filter(|value| called.contains(value)).collect()
}

fn cause(program: &Program, access: &Instruction, address: Pointer) -> Cause {
    let origins = address.origins;
    let is_either = origins.is_mixed() && !address.is_blurred;
    if program.outline.is_handwritten {
        if is_either { Cause::HandwrittenEitherSpace } else { Cause::Handwritten }
    } else if program.outline.is_debug {
        Cause::Debug
    } else if is_either {
        Cause::EitherSpace
    } else if access.in_assembly {
        if is_ordered(access) { Cause::AssemblyOrBuiltin } else { Cause::Assembly }
    } else if origins.is_mixed() || !origins.is_traced() {
        if access.place.in_toolkit { Cause::UntracedInToolkit } else { Cause::Untraced }
    } else if address.is_rounded && !address.via_stack {
        Cause::Rounded
    } else if !program.outline.functions[access.function].header.is_kernel {
        Cause::Callee
    } else if address.via_stack && origins.arguments().any(|index| is_struct(program, index)) {
        Cause::StructOnStack
    } else if address.via_buffer {
        Cause::Loaded
    } else {
        Cause::Hidden
    }
}

fn is_struct(program: &Program, argument: usize) -> bool {
    program.kernel.parameters[argument].is_struct
}
