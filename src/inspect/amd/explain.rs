//! Adds to a code object's kernels what only their instructions can tell.

use std::collections::{BTreeMap, BTreeSet};

use super::flow;
use super::listing::{self, Function, Instruction, Line};
use crate::inspect::demangle::demangle;
use crate::inspect::{Malformed, cures};
use crate::model::{DynamicStack, Excuse, GenericAccess, Image, Kernel, Target};

/// The language of the source, which decides how a cure is spelt.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Language {
    Hip,
    #[cfg(feature = "spirv")]
    OpenCl,
}

impl Language {
    const fn cure(self) -> &'static str {
        match self {
            Self::Hip => cures::HIP,
            #[cfg(feature = "spirv")]
            Self::OpenCl => cures::OPENCL,
        }
    }
}

/// Settles the kernels of an image from its disassembly, if that shows nothing that needs
/// explaining. Says whether it did.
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
    for kernel in &mut image.kernels {
        let Some(function) = functions.get(&*kernel.symbol) else {
            return Err(Malformed(format!("the assembly has no kernel `{}`", kernel.symbol)));
        };
        let (reached, recursive) = reach(&functions, function);
        kernel.location = function.line.map(Line::location);
        if recursive {
            kernel.dynamic_stack = Some(DynamicStack::Recursion);
        }
        add_spills(kernel, &reached[1..]);
        add_doubles(kernel, &reached);
        if tells_flat_from_global(&image.target) {
            add_flat_accesses(kernel, &reached, language);
        }
    }
    Ok(())
}

/// Before gfx9 there were no global instructions, and flat ones did their work.
fn tells_flat_from_global(target: &Target) -> bool {
    matches!(target, Target::Amd(target) if target.version().0 >= 9)
}

/// The kernel and then all that it may call, and whether any of them may call itself.
fn reach<'a>(
    functions: &'a BTreeMap<&str, Function<'a>>,
    kernel: &'a Function<'a>,
) -> (Vec<&'a Function<'a>>, bool) {
    let (mut reached, mut recursive) = (vec![kernel], false);
    // By symbol, whether the function is on the path from the kernel.
    let mut is_open = BTreeMap::from([(kernel.symbol, true)]);
    let mut path = vec![(kernel.symbol, kernel.references.iter())];
    while let Some((caller, rest)) = path.last_mut() {
        let Some(callee) = rest.find_map(|&symbol| functions.get(symbol)) else {
            is_open.insert(caller, false);
            path.pop();
            continue;
        };
        if let Some(open) = is_open.get(callee.symbol) {
            recursive |= open;
        } else {
            is_open.insert(callee.symbol, true);
            reached.push(callee);
            path.push((callee.symbol, callee.references.iter()));
        }
    }
    (reached, recursive)
}

/// The metadata counts only the kernel's own spills.
fn add_spills(kernel: &mut Kernel, callees: &[&Function<'_>]) {
    for callee in callees.iter().filter(|callee| callee.spill_bytes > 0 && !callee.is_toolkit()) {
        kernel.spill_bytes = kernel.spill_bytes.map(|own| own.saturating_add(callee.spill_bytes));
        kernel.spilling_callees.push(demangle(callee.symbol));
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
    kernel.double_sites = lines.into_iter().map(Line::location).collect();
}

fn changes_precision(opcode: &str) -> bool {
    opcode.starts_with("v_cvt_f32_f64") || opcode.starts_with("v_cvt_f64_f32")
}

/// `powf` and its kin take doubles apart, and `printf` converts to them. Neither is arithmetic.
fn computes(opcode: &str) -> bool {
    !opcode.starts_with("v_cvt_") && !opcode.starts_with("v_frexp_")
}

fn add_flat_accesses<'a>(kernel: &mut Kernel, reached: &[&'a Function<'a>], language: Language) {
    let parameters = kernel.parameters.as_deref().unwrap_or_default();
    let addresses = std::cell::LazyCell::new(|| flow::addresses(reached, parameters));
    let mut counts = BTreeMap::new();
    for function in reached {
        for (at, instruction) in function.instructions.iter().enumerate() {
            let Some(kind) = instruction.flat_access() else { continue };
            let origin = addresses.get(&(function.symbol, at)).copied().unwrap_or_default();
            let excuse = if function.is_toolkit() {
                Some(Excuse::Toolkit)
            } else {
                origin.is_own().then_some(Excuse::NoArgument)
            };
            let site = (instruction.place.line, origin.argument(), kind, excuse, origin.is_mixed());
            *counts.entry(site).or_insert(0) += 1;
        }
    }
    kernel.generic_accesses = Some(counts.values().sum());
    let sites = counts.into_iter().map(|((line, argument, kind, excuse, is_mixed), count)| {
        let cure = if is_mixed { cures::MIXED } else { language.cure() };
        let cure = excuse.is_none().then(|| cure.to_owned());
        GenericAccess { kind, count, location: line.map(Line::location), argument, excuse, cure }
    });
    kernel.generic_sites = sites.collect();
}
