//! Adds to a code object's kernels what only their instructions can tell.

use std::cell::LazyCell;

use kernelsmith_inspect::Malformed;
use kernelsmith_inspect::call_paths::CallPaths;
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_inspect::machine::Program;
use kernelsmith_model::{
    DynamicStack, Figure, Image, Kernel, Scrutiny, SortedMap, SpillDetail, StackUser, Target,
    Unread,
};

use crate::callees::mark_unknown_spills;
use crate::language::Language;
use crate::listing::{self, Function, PathLine};
use crate::pointers::Pointers;
use crate::{doubles, flat, opcode, program};

/// Sets the counts of flat accesses and stray doubles to zero, if the disassembly has no flat
/// access, no call and no conversion to or from doubles. Returns whether it did.
pub fn explain_if_plain(image: &mut Image, disassembly: &str) -> bool {
    let tells_flat = tells_flat_from_global(&image.target);
    // A disassembler that does not know the GPU lists data, or no end of a kernel, and would hide
    // anything.
    let mut ends = 0;
    for line in disassembly.lines() {
        let Some(word) = line.split_ascii_whitespace().next() else { continue };
        let needs_lines = opcode::is_call(word)
            || doubles::changes_precision(word)
            || (tells_flat && opcode::flat_access(word).is_some());
        if needs_lines || matches!(word, ".long" | "<unknown>") {
            return false;
        }
        ends += usize::from(word == "s_endpgm");
    }
    if ends < image.kernels.len() {
        return false;
    }
    for kernel in &mut image.kernels {
        kernel.generic_accesses = tells_flat.then_some(0);
        kernel.double_operations = Some(0);
    }
    true
}

/// Whether a disassembler has understood all of a code object, and shows no barrier.
pub(crate) fn has_no_barrier(disassembly: &str) -> bool {
    disassembly.contains("s_endpgm")
        && !opcode::contains_any(disassembly, &["s_barrier", ".long", "<unknown>"])
}

/// Whether the policy asks what only [`explain`] can tell, even of a plain image.
pub(crate) fn needs_assembly(image: &Image, scrutiny: &Scrutiny) -> bool {
    let may_loop = |kernel: &Kernel| {
        scrutiny.stack && kernel.may_use_local_memory()
            || scrutiny.spills > SpillDetail::None && kernel.spill_bytes > Some(0)
    };
    scrutiny.instructions || scrutiny.bodies || image.kernels.iter().any(may_loop)
}

/// Marks what [`explain`] would have found as unread, for lack of the assembly of `object`.
pub(crate) fn mark_unexplained(image: &mut Image, object: &[u8], reason: &str) {
    const OF_FLAT_ACCESSES: &[Figure] = &[Figure::GenericAccesses, Figure::UnexcusedAccesses];
    const OF_CODE: &[Figure] =
        &[Figure::DoubleOperations, Figure::LoopAccesses, Figure::Instructions, Figure::Hollow];
    mark_unknown_spills(image, object);
    if tells_flat_from_global(&image.target) {
        for &figure in OF_FLAT_ACCESSES {
            image.unread.push(Unread::new(figure, reason));
        }
    }
    for &figure in OF_CODE {
        image.unread.push(Unread::new(figure, reason));
    }
}

/// Explains the kernels of an image from the assembly of the same source, with line tables.
pub fn explain(
    image: &mut Image,
    assembly: &str,
    language: Language,
    scrutiny: &Scrutiny,
    is_toolkit: &dyn Fn(&str) -> bool,
) -> Result<(), Malformed> {
    let functions = listing::functions(assembly, is_toolkit);
    let none = Pointers::default();
    let all = LazyCell::new(|| Pointers::of(assembly, &functions));
    // The spills of callees are not known yet.
    let has_stack = scrutiny.spills > SpillDetail::None
        && image.kernels.iter().any(Kernel::may_use_local_memory);
    let program =
        (has_stack || needs_assembly(image, scrutiny)).then(|| program::of(&functions, &all));
    for kernel in &mut image.kernels {
        let Some(function) = functions.get(&*kernel.symbol) else {
            return Err(Malformed(format!("the assembly has no kernel `{}`", kernel.symbol)));
        };
        // The compiler gives no fixed stack to a kernel that may call through a pointer.
        let pointers = if kernel.dynamic_stack == Some(DynamicStack::No) { &none } else { &*all };
        let paths = call_paths(&functions, pointers, function.symbol);
        let mut reached = Vec::new();
        for &symbol in paths.as_slice() {
            reached.push(&functions[symbol]);
        }
        kernel.location = function.line.map(PathLine::location);
        let recurses = |symbol: &&str| call_paths(&functions, &none, symbol).has_cycle;
        if paths.has_cycle && paths.as_slice().iter().any(recurses) {
            kernel.dynamic_stack = Some(DynamicStack::Recursion);
        } else if paths.as_slice().iter().any(|symbol| pointers.callers.contains(symbol)) {
            kernel.dynamic_stack = Some(DynamicStack::Unexplained);
        }
        let calls_runtime = paths.as_slice().iter().any(|symbol| is_runtime(symbol));
        kernel.stack_user = calls_runtime.then_some(StackUser::Runtime);
        add_spills(kernel, &functions, &paths);
        doubles::add_strays(kernel, &reached);
        if let Some(program) = &program {
            add_machine_code(kernel, program, scrutiny);
        }
        if tells_flat_from_global(&image.target) {
            flat::add_accesses(kernel, &reached, pointers, language);
        }
    }
    Ok(())
}

/// Adds the figures that are read alike from the code of every vendor.
fn add_machine_code(kernel: &mut Kernel, program: &Program<'_>, scrutiny: &Scrutiny) {
    if kernel.may_use_local_memory()
        && let Some(sites) = program.loop_accesses(&kernel.symbol)
    {
        kernel.set_loop_sites(sites);
    }
    kernel.body = if scrutiny.bodies { program::body(program, &kernel.symbol) } else { None };
    kernel.opcodes = if scrutiny.instructions { program.opcodes(&kernel.symbol) } else { None };
}

/// Whether the device library does the work of `printf`, `assert`, `malloc` or `free` there.
fn is_runtime(symbol: &str) -> bool {
    let prefixes = ["__ockl_hostcall", "__ockl_printf", "__ockl_dm_", "__assert_fail"];
    opcode::starts_with_any(symbol, &prefixes)
}

/// Before gfx9 there were no global instructions, and flat ones did their work.
fn tells_flat_from_global(target: &Target) -> bool {
    matches!(target, Target::Amd(target) if target.version().0 >= 9)
}

/// All that `kernel` may call. With `pointers`, an indirect call reaches every one of their targets.
fn call_paths<'a>(
    functions: &SortedMap<&str, Function<'a>>,
    pointers: &Pointers<'a>,
    kernel: &'a str,
) -> CallPaths<&'a str> {
    CallPaths::from(kernel, |caller| {
        let mut callees = pointers.possible_callees(&functions[caller]);
        callees.retain(|callee| functions.contains_key(callee));
        callees
    })
}

/// Adds the spills along the worst chain of calls. The metadata counts only the kernel's own.
fn add_spills(
    kernel: &mut Kernel,
    functions: &SortedMap<&str, Function<'_>>,
    paths: &CallPaths<&str>,
) {
    let spills = |symbol: &str| {
        let callee = &functions[symbol];
        Some(if callee.is_kernel || callee.is_toolkit() { 0 } else { callee.spill_bytes })
    };
    for &(callee, bytes) in &paths.worst(spills).unwrap_or_default() {
        if bytes > 0 {
            kernel.spill_bytes = kernel.spill_bytes.map(|own| own.saturating_add(bytes));
            kernel.spilling_callees.push(demangle(callee));
        }
    }
}
