//! Adds to a code object's kernels what only their instructions can tell.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::flat;
use super::listing::{self, Function, Instruction, PathLine};
use super::pointers::Pointers;
use crate::inspect::call_paths::CallPaths;
use crate::inspect::cures::Cause;
use crate::inspect::demangle::demangle;
use crate::inspect::{Malformed, cures};
use crate::model::{DynamicStack, Image, Kernel, Target};

/// The language of the source, which decides how a cure is spelt.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Language {
    Hip,
    #[cfg(feature = "spirv")]
    OpenCl,
}

impl Language {
    pub(super) const fn cure(self, cause: Cause) -> &'static str {
        match self {
            Self::Hip if matches!(cause, Cause::Volatile) => cures::HIP_VOLATILE,
            Self::Hip => cures::HIP,
            #[cfg(feature = "spirv")]
            Self::OpenCl => cures::OPENCL,
        }
    }
}

/// Sets the counts of flat accesses and stray doubles to zero, if the disassembly has no flat
/// access, no call and no conversion to or from doubles. Returns whether it did.
pub(crate) fn explain_if_plain(image: &mut Image, disassembly: &str) -> bool {
    let tells_flat = tells_flat_from_global(&image.target);
    let opcodes = || disassembly.lines().filter_map(|line| line.split_ascii_whitespace().next());
    let needs_lines = |opcode| {
        listing::is_call(opcode)
            || changes_precision(opcode)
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

/// Explains the kernels of an image from the assembly of the same source, with line tables.
pub(crate) fn explain(
    image: &mut Image,
    assembly: &str,
    language: Language,
    is_toolkit: &dyn Fn(&str) -> bool,
) -> Result<(), Malformed> {
    let functions = listing::functions(assembly, is_toolkit);
    let (none, all) = (Pointers::default(), LazyCell::new(|| Pointers::of(assembly, &functions)));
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
        add_spills(kernel, &functions, &paths);
        add_doubles(kernel, &reached);
        if tells_flat_from_global(&image.target) {
            flat::add_accesses(kernel, &reached, pointers, language);
        }
    }
    Ok(())
}

/// Before gfx9 there were no global instructions, and flat ones did their work.
fn tells_flat_from_global(target: &Target) -> bool {
    matches!(target, Target::Amd(target) if target.version().0 >= 9)
}

/// All that `kernel` may call. With `pointers`, an indirect call reaches every one of their targets.
fn call_paths<'a>(
    functions: &BTreeMap<&str, Function<'a>>,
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
    functions: &BTreeMap<&str, Function<'_>>,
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

/// Memory has no types here, so doubles count as strays when the author's own code turns them into
/// floats, or compares floats as doubles.
fn add_doubles(kernel: &mut Kernel, reached: &[&Function<'_>]) {
    let functions = reached.iter().filter(|function| !function.is_toolkit());
    let own: Vec<&Instruction<'_>> = functions
        .flat_map(|function| &function.instructions)
        .filter(|it| it.opcode.contains("_f64") && !it.place.in_toolkit)
        .collect();
    let has = |prefix| own.iter().any(|it| it.opcode.starts_with(prefix));
    let compares_floats = has("v_cvt_f64_f32") && has("v_cmp");
    let takes_doubles = kernel.name.split_once('(').is_some_and(|it| it.1.contains("double"));
    let is_float_code = (has("v_cvt_f32_f64") || compares_floats) && !takes_doubles;
    let strays = || own.iter().filter(|it| is_float_code && computes(it.opcode));
    let lines: BTreeSet<_> = strays().filter_map(|it| it.place.line).collect();
    kernel.double_operations = strays().count().try_into().ok();
    kernel.double_sites = lines.into_iter().map(PathLine::location).collect();
}

fn changes_precision(opcode: &str) -> bool {
    opcode.starts_with("v_cvt_f32_f64") || opcode.starts_with("v_cvt_f64_f32")
}

/// `powf` and its kin take doubles apart, and `printf` converts to them. Neither is arithmetic.
fn computes(opcode: &str) -> bool {
    !opcode.starts_with("v_cvt_") && !opcode.starts_with("v_frexp_")
}
