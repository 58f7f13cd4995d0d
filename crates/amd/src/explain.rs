//! Adds to a code object's kernels what only their instructions can tell.

use std::cell::LazyCell;

use kernelsmith_inspect::Malformed;
use kernelsmith_inspect::call_paths::CallPaths;
use kernelsmith_inspect::cures::{self, Cause};
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{
    DynamicStack, Figure, Image, Kernel, Scrutiny, SortedMap, SpillDetail, StackUser, Target,
    Unread,
};

use crate::listing::{self, Function, PathLine};
use crate::pointers::Pointers;
use crate::{doubles, flat, program};

/// The language of the source, which decides how a cure is spelt.
#[derive(Clone, Copy, Debug)]
pub enum Language {
    Hip,
    OpenCl,
}

impl Language {
    pub const fn cure(self, cause: Cause) -> &'static str {
        match self {
            Self::Hip if matches!(cause, Cause::Volatile) => cures::HIP_VOLATILE,
            Self::Hip => cures::HIP,
            Self::OpenCl => cures::OPENCL,
        }
    }
}

/// Sets the counts of flat accesses and stray doubles to zero, if the disassembly has no flat
/// access, no call and no conversion to or from doubles. Returns whether it did.
pub fn explain_if_plain(image: &mut Image, disassembly: &str) -> bool {
    let tells_flat = tells_flat_from_global(&image.target);
    let opcodes = || disassembly.lines().filter_map(|line| line.split_ascii_whitespace().next());
    let needs_lines = |opcode| {
        listing::is_call(opcode)
            || doubles::changes_precision(opcode)
            || tells_flat && listing::flat_access(opcode).is_some()
    };
    // A disassembler that does not know the GPU lists data, and would hide anything.
    let understood = opcodes().filter(|&opcode| opcode == "s_endpgm").count()
        >= image.kernels.len()
        && !opcodes().any(|opcode| matches!(opcode, ".long" | "<unknown>"));
    let is_plain = understood && !opcodes().any(needs_lines);
    for kernel in image.kernels.iter_mut().filter(|_| is_plain) {
        kernel.generic_accesses = tells_flat.then_some(0);
        kernel.double_operations = Some(0);
    }
    is_plain
}

/// Whether the policy asks what only [`explain`] can tell, even of a plain image.
pub(crate) fn needs_assembly(image: &Image, scrutiny: Scrutiny) -> bool {
    let may_loop = |kernel: &Kernel| {
        scrutiny.stack && kernel.may_use_local_memory()
            || scrutiny.spills > SpillDetail::None && kernel.spill_bytes > Some(0)
    };
    scrutiny.instructions || scrutiny.bodies || image.kernels.iter().any(may_loop)
}

/// Marks what [`explain`] would have found as unread, for lack of the assembly of `object`.
pub(crate) fn mark_unexplained(image: &mut Image, object: &[u8], reason: &str) {
    crate::mark_unknown_spills(image, object);
    let flat = [Figure::GenericAccesses, Figure::UnexcusedAccesses];
    let flat = flat.into_iter().filter(|_| tells_flat_from_global(&image.target));
    let of_code =
        [Figure::DoubleOperations, Figure::LoopAccesses, Figure::Instructions, Figure::Hollow];
    for figure in flat.chain(of_code) {
        image.unread.push(Unread::new(figure, reason));
    }
}

/// Explains the kernels of an image from the assembly of the same source, with line tables.
pub fn explain(
    image: &mut Image,
    assembly: &str,
    language: Language,
    scrutiny: Scrutiny,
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
        let reached: Vec<_> = paths.functions().map(|symbol| &functions[symbol]).collect();
        kernel.location = function.line.map(PathLine::location);
        let recurses = |symbol| call_paths(&functions, &none, symbol).has_cycle;
        if paths.has_cycle && paths.functions().any(recurses) {
            kernel.dynamic_stack = Some(DynamicStack::Recursion);
        } else if paths.functions().any(|symbol| pointers.callers.contains(symbol)) {
            kernel.dynamic_stack = Some(DynamicStack::Unexplained);
        }
        kernel.stack_user = paths.functions().any(is_runtime).then_some(StackUser::Runtime);
        add_spills(kernel, &functions, &paths);
        doubles::add_strays(kernel, &reached);
        if let Some(program) = &program {
            if kernel.may_use_local_memory()
                && let Some(sites) = program.loop_accesses(&kernel.symbol)
            {
                kernel.set_loop_sites(sites);
            }
            kernel.body = scrutiny.bodies.then(|| program::body(program, &kernel.symbol)).flatten();
            kernel.opcodes =
                scrutiny.instructions.then(|| program.opcodes(&kernel.symbol)).flatten();
        }
        if tells_flat_from_global(&image.target) {
            flat::add_accesses(kernel, &reached, pointers, language);
        }
    }
    Ok(())
}

/// Whether the device library does the work of `printf`, `assert`, `malloc` or `free` there.
fn is_runtime(symbol: &str) -> bool {
    let prefixes = ["__ockl_hostcall", "__ockl_printf", "__ockl_dm_", "__assert_fail"];
    prefixes.iter().any(|prefix| symbol.starts_with(prefix))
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
        let indirect = pointers.callers.contains(caller).then_some(&pointers.targets);
        let callees = functions[caller].references.iter().chain(indirect.into_iter().flatten());
        callees.copied().filter(|callee| functions.contains_key(callee))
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
    for (callee, bytes) in paths.worst(spills).into_iter().flatten().filter(|it| it.1 > 0) {
        kernel.spill_bytes = kernel.spill_bytes.map(|own| own.saturating_add(bytes));
        kernel.spilling_callees.push(demangle(callee));
    }
}
