//! Excuses each generic access of a kernel, or finds its cause.

use kernelsmith_inspect::origins::Origins;
use kernelsmith_model::{AccessKind, Excuse, GenericAccess, SortedMap};

use super::constraints::Constraints;
use super::flow;
use super::lines::FileLine;
use super::opcode::Space;
use super::pointer::{Pointer, VTABLES};
use super::program::{Instruction, Program};

/// Why the compiler could not tell that a pointer is global.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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

/// The generic accesses that are reported as one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    line: Option<FileLine>,
    kind: AccessKind,
    argument: Option<u32>,
    verdict: Result<Excuse, Cause>,
}

/// The generic accesses of a kernel and its callees, by line.
pub(super) fn generic_accesses(program: &Program) -> Vec<GenericAccess> {
    let Constraints { values, all, addresses } = Constraints::of(program);
    let values = flow::solve(values, &all);
    let is_from_vtable = read_from_vtables(program);
    let mut counts = SortedMap::new();
    for (index, access) in program.instructions.iter().enumerate() {
        let Some(kind) = access.opcode.access() else { continue };
        if access.opcode.space() != Space::Generic {
            continue;
        }
        let address = match addresses[index] {
            Some(value) => values[value],
            None => Origins::UNKNOWN.into(),
        };
        let reads_vtable = access.values(0).iter().any(|&value| is_from_vtable[value]);
        let sets_vtable = kind == AccessKind::Store && stores_vtable(access, &values);
        let verdict = if reads_vtable || sets_vtable || is_toolkit_assembly(program, access) {
            Ok(Excuse::Toolkit)
        } else if address.origins.is_own() {
            Ok(if is_workspace(access, address) { Excuse::Toolkit } else { Excuse::NoArgument })
        } else {
            Err(cause(program, access, address))
        };
        let argument = match verdict {
            Err(Cause::Untraced | Cause::UntracedInToolkit) => None,
            // Beside a struct, another argument is most likely a 64-bit offset.
            _ => address.origins.argument(|index| is_struct(program, index)),
        };
        *counts.entry(Site { line: access.place.line, kind, argument, verdict }).or_insert(0) += 1;
    }
    let mut accesses = Vec::new();
    for (site, &count) in &counts {
        accesses.push(GenericAccess {
            kind: site.kind,
            count,
            location: site.line.and_then(|line| program.outline.files.location(line)),
            argument: site.argument,
            excuse: site.verdict.ok(),
            cure: site.verdict.err().map(|cause| cause.cure().to_owned()),
        });
    }
    accesses
}

/// Constructors and destructors store the address of a vtable in their object.
fn stores_vtable(store: &Instruction, values: &[Pointer]) -> bool {
    let [stored] = *store.values(1) else { return false };
    values[stored].objects == VTABLES && values[stored].origins.is_own()
}

/// The toolkit's C++ is not excused: it is as global as the pointer that the author gives it.
fn is_toolkit_assembly(program: &Program, access: &Instruction) -> bool {
    if !access.in_assembly {
        return false;
    }
    if program.outline.files.is_empty() {
        // With no lines to go by, these are the forms that half atomics and libcu++ are made of.
        return access.opcode.has("noftz") || is_ordered(access);
    }
    access.place.in_toolkit
}

fn is_ordered(access: &Instruction) -> bool {
    ["relaxed", "acquire", "release", "acq_rel"].iter().any(|order| access.opcode.has(order))
}

/// Whether the toolkit accesses global memory of its own, such as the workspace of a grid sync.
fn is_workspace(access: &Instruction, address: Pointer) -> bool {
    access.place.in_toolkit && address.origins == Origins::STATIC
}

/// Whether each value is the function pointer of a virtual call. The compiler loads that from a
/// vtable, whose address is the first word of an object, and the source has no pointer for that load.
fn read_from_vtables(program: &Program) -> Vec<bool> {
    let count = program.names.len();
    let mut is_from_vtable = vec![false; count];
    if !program.outline.has_vtables {
        return is_from_vtable;
    }
    let mut is_called = vec![false; count];
    let mut is_first_word = vec![false; count];
    let mut loads = Vec::new();
    for instruction in &program.instructions {
        if let Some(pointer) = instruction.function_pointer {
            is_called[pointer] = true;
        }
        if instruction.opcode.name() == "ld"
            && instruction.opcode.space() != Space::Parameter
            && let Some(&loaded) = instruction.values(0).first()
            && let Some(address) = instruction.operands.get(1)
        {
            is_first_word[loaded] |= address.integer().unwrap_or(0) == 0;
            loads.push((loaded, address));
        }
    }
    for &(loaded, address) in &loads {
        if is_called[loaded] && address.values.iter().any(|&base| is_first_word[base]) {
            is_from_vtable[loaded] = true;
        }
    }
    is_from_vtable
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
