//! Adds to a code object's kernels what only their instructions can tell.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, btree_set};

use super::flow;
use super::listing::{self, Function, Instruction, PathLine};
use super::pointers::Pointers;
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
        let CallWalk { reached, recursive, .. } = CallWalk::from(&functions, pointers, function);
        kernel.location = function.line.map(PathLine::location);
        if recursive {
            kernel.dynamic_stack = Some(DynamicStack::Recursion);
        }
        add_spills(kernel, &reached[1..]);
        add_doubles(kernel, &reached);
        if tells_flat_from_global(&image.target) {
            add_flat_accesses(kernel, &reached, pointers, language);
        }
    }
    Ok(())
}

/// Before gfx9 there were no global instructions, and flat ones did their work.
fn tells_flat_from_global(target: &Target) -> bool {
    matches!(target, Target::Amd(target) if target.version().0 >= 9)
}

#[derive(Default)]
struct CallWalk<'a> {
    /// The kernel, and then all that it may call.
    reached: Vec<&'a Function<'a>>,
    /// Whether any of them may call itself, other than through a pointer.
    recursive: bool,
    /// By symbol, whether the function is on the path that is being followed.
    is_open: BTreeMap<&'a str, bool>,
}

impl<'a> CallWalk<'a> {
    fn from(
        functions: &'a BTreeMap<&str, Function<'a>>,
        pointers: &Pointers<'_>,
        kernel: &'a Function<'a>,
    ) -> Self {
        let mut reach = Self::default();
        reach.follow(functions, kernel);
        if reach.reached.iter().any(|function| pointers.callers.contains(function.symbol)) {
            for target in pointers.targets.iter().filter_map(|&symbol| functions.get(symbol)) {
                reach.follow(functions, target);
            }
        }
        reach
    }

    fn follow(&mut self, functions: &'a BTreeMap<&str, Function<'a>>, start: &'a Function<'a>) {
        let mut path = Vec::from_iter(self.enter(start));
        while let Some((caller, rest)) = path.last_mut() {
            if let Some(callee) = rest.find_map(|&symbol| functions.get(symbol)) {
                path.extend(self.enter(callee));
            } else {
                self.is_open.insert(caller, false);
                path.pop();
            }
        }
    }

    /// A function's symbol and what it names, unless it has been reached before.
    fn enter(
        &mut self,
        function: &'a Function<'a>,
    ) -> Option<(&'a str, btree_set::Iter<'a, &'a str>)> {
        if let Some(open) = self.is_open.get(function.symbol) {
            self.recursive |= open;
            return None;
        }
        self.is_open.insert(function.symbol, true);
        self.reached.push(function);
        Some((function.symbol, function.references.iter()))
    }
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
    kernel.double_sites = lines.into_iter().map(PathLine::location).collect();
}

fn changes_precision(opcode: &str) -> bool {
    opcode.starts_with("v_cvt_f32_f64") || opcode.starts_with("v_cvt_f64_f32")
}

/// `powf` and its kin take doubles apart, and `printf` converts to them. Neither is arithmetic.
fn computes(opcode: &str) -> bool {
    !opcode.starts_with("v_cvt_") && !opcode.starts_with("v_frexp_")
}

fn add_flat_accesses<'a>(
    kernel: &mut Kernel,
    reached: &[&'a Function<'a>],
    pointers: &Pointers<'a>,
    language: Language,
) {
    let parameters = kernel.parameters.as_deref().unwrap_or_default();
    let addresses = LazyCell::new(|| flow::addresses(reached, pointers, parameters));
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
        GenericAccess {
            kind,
            count,
            location: line.map(PathLine::location),
            argument,
            excuse,
            cure,
        }
    });
    kernel.generic_sites = sites.collect();
}
