//! Merges a kernel's figures from the PTX, the cubin and ptxas's log.

use std::collections::HashMap;

use super::ptxas_log::Log;
use crate::backend::Spills;
use crate::inspect::cubin::{self, Cubin};
use crate::inspect::demangle::demangle;
use crate::inspect::{Malformed, ptx};
use crate::model::{DynamicStack, Figure, Kernel, Unread};

/// The kernels of one cubin.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Measured {
    /// Sorted by symbol.
    pub(crate) kernels: Vec<Kernel>,
    /// The figures that some kernel lacks.
    pub(crate) unread: Vec<Unread>,
    /// Each function's own spills, by symbol. Empty unless the code is relocatable.
    pub(crate) spills: Vec<(String, Option<Spills>)>,
}

/// `cubin` and `ptxas_log` are what `ptxas -v` made of `ptx`.
///
/// Only the log knows spills. For other figures the cubin stands in where the log is silent.
pub(crate) fn measure(
    ptx: &ptx::Module,
    cubin: &[u8],
    ptxas_log: &str,
) -> Result<Measured, Malformed> {
    let (cubin, log) = (cubin::read(cubin)?, Log::read(ptxas_log));
    let mut kernels = Vec::new();
    for compiled in &cubin.kernels {
        let found = ptx.kernels.binary_search_by(|kernel| kernel.symbol.cmp(&compiled.symbol));
        let not_in_ptx = |_| Malformed(format!("the cubin has `{}`, the PTX not", compiled.name));
        let mut kernel = merged(&ptx.kernels[found.map_err(not_in_ptx)?], compiled, &log);
        let callees = ptx.callees.get(&kernel.symbol).map_or(&[][..], Vec::as_slice);
        add_spills(&mut kernel, callees, |kernel, function| {
            spills_of(kernel, function, &cubin, &log)
        });
        kernels.push(kernel);
    }
    let figures = [Figure::SpillBytes, Figure::Registers, Figure::StackBytes, Figure::SharedBytes];
    let unread = figures.into_iter().filter_map(|figure| unread(&kernels, figure)).collect();
    for kernel in kernels.iter_mut().filter(|kernel| ptx.incomplete.contains(&kernel.symbol)) {
        forget_what_callees_decide(kernel);
    }
    // The log is silent on the helpers that ptxas adds, as for a division.
    let to_link = cubin.functions.iter().filter(|_| cubin.is_relocatable);
    let spills = to_link.map(|symbol| (symbol.clone(), log.spills(symbol)));
    let spills = spills.filter(|(symbol, it)| it.is_some() || !symbol.starts_with("__")).collect();
    Ok(Measured { kernels, unread, spills })
}

/// The kernels of relocatable code, with the figures that only the linked `cubin` has. `spills` are
/// those of all the user's functions. A kernel that the linker found no use for is left out.
pub(super) fn after_linking(
    kernels: &[Kernel],
    cubin: &Cubin,
    spills: &HashMap<&str, Option<Spills>>,
) -> Measured {
    let kernels: Vec<_> = kernels.iter().filter_map(|it| linked(it, cubin, spills)).collect();
    let unread = unread(&kernels, Figure::SpillBytes).into_iter().collect();
    Measured { kernels, unread, spills: Vec::new() }
}

fn linked(
    kernel: &Kernel,
    cubin: &Cubin,
    spills: &HashMap<&str, Option<Spills>>,
) -> Option<Kernel> {
    let at = cubin.kernels.binary_search_by(|other| other.symbol.cmp(&kernel.symbol)).ok()?;
    let linked = &cubin.kernels[at];
    let mut kernel = Kernel {
        registers: linked.registers.max(kernel.registers),
        stack_bytes: linked.stack_bytes.max(kernel.stack_bytes),
        shared_bytes: linked.shared_bytes,
        constant_bytes: linked.constant_bytes,
        // Only the PTX shows an `alloca`, so no sign of recursion does not make it a fixed stack.
        dynamic_stack: kernel.dynamic_stack.or(linked.dynamic_stack),
        ..kernel.clone()
    };
    let callees = cubin.callees.get(&kernel.symbol).map_or(&[][..], Vec::as_slice);
    // A function that is reached through a pointer is not among these, and has been counted.
    let mut whole = kernel.clone();
    add_spills(&mut whole, callees, |_, function| {
        spills.get(function).copied().unwrap_or(Some(Spills::default()))
    });
    if whole.spill_bytes > kernel.spill_bytes {
        kernel = whole;
    }
    Some(kernel)
}

/// A callee in another file may spill where the kernel does not. What the kernel's own file shows to
/// be wrong stays, and the rest is unknown until they are linked.
fn forget_what_callees_decide(kernel: &mut Kernel) {
    let if_found = |figure: Option<u32>| figure.filter(|value| *value > 0);
    kernel.spill_bytes = if_found(kernel.spill_bytes);
    kernel.spill_load_bytes = if_found(kernel.spill_load_bytes);
    kernel.double_operations = if_found(kernel.double_operations);
    kernel.generic_accesses =
        kernel.generic_accesses.filter(|_| kernel.unexcused_sites().next().is_some());
    kernel.dynamic_stack = kernel.dynamic_stack.filter(|why| *why != DynamicStack::No);
    (kernel.registers, kernel.stack_bytes) = (None, None);
}

fn merged(source: &Kernel, compiled: &Kernel, log: &Log) -> Kernel {
    let usage = log.usage(&source.symbol);
    // ptxas leaves a size of zero out of the line that gives the registers.
    let none_in_log = usage.registers.map(|_| 0);
    let mut kernel = Kernel {
        // With `-rdc=true` the log leaves out what callees need.
        registers: usage.registers.max(compiled.registers),
        stack_bytes: usage.stack_bytes.max(compiled.stack_bytes),
        register_cap: compiled.register_cap.or(source.register_cap),
        shared_bytes: usage.shared_bytes.or(compiled.shared_bytes).or(none_in_log),
        constant_bytes: compiled.constant_bytes,
        barriers: compiled.barriers,
        parameter_bytes: compiled.parameter_bytes.or(source.parameter_bytes),
        ..source.clone()
    };
    // The names stay. Offsets can differ from the PTX's, if an alignment exceeds that of the block.
    let laid_out = compiled.parameters.iter().flatten();
    for (parameter, laid_out) in kernel.parameters.iter_mut().flatten().zip(laid_out) {
        (parameter.offset, parameter.size) = (laid_out.offset, laid_out.size);
    }
    kernel
}

/// Registers that a callee saves for its caller count too: ptxas calls them spills, and they cost
/// the same. `spills_of` is given the symbols of the kernel and of itself or a callee.
fn add_spills(
    kernel: &mut Kernel,
    callees: &[String],
    spills_of: impl Fn(&str, &str) -> Option<Spills>,
) -> Option<()> {
    let mut total = spills_of(&kernel.symbol, &kernel.symbol)?;
    let mut spilling = Vec::new();
    for callee in callees {
        let spills = spills_of(&kernel.symbol, callee)?;
        total.stores = total.stores.saturating_add(spills.stores);
        total.loads = total.loads.saturating_add(spills.loads);
        if spills.stores > 0 {
            // With `-rdc=true`, kernels call a clone such as `callee$1`.
            spilling.push(demangle(callee.split_once('$').map_or(callee, |(name, _)| name)));
        }
    }
    spilling.sort();
    spilling.dedup();
    kernel.spill_bytes = Some(total.stores);
    kernel.spill_load_bytes = Some(total.loads);
    kernel.spilling_callees = spilling;
    Some(())
}

/// The spills of the copy of `callee` that `kernel` runs.
fn spills_of(kernel: &str, callee: &str, cubin: &Cubin, log: &Log) -> Option<Spills> {
    if cubin.functions.contains(&format!("${kernel}${callee}")) {
        log.spills_under(kernel, callee)
    } else if cubin.functions.contains(callee) {
        log.spills(callee)
    } else {
        // ptxas inlined it, or found that it is never called.
        Some(log.spills_under(kernel, callee).unwrap_or_default())
    }
}

fn unread(kernels: &[Kernel], figure: Figure) -> Option<Unread> {
    let mut lacking = kernels.iter().filter(|kernel| kernel.figure(figure).is_none());
    let first = &lacking.next()?.name;
    let others = match lacking.count() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    let reason = format!("the output of `ptxas -v` does not give {figure} for `{first}`{others}");
    Some(Unread { figure, reason })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inspect::nvcc::{assemble, kernel, module_of, ptx_of};

    fn measured(fixture: &str, nvcc_flags: &str, ptxas_flags: &str) -> Vec<Kernel> {
        let ptx = ptx_of(fixture, &format!("-arch=sm_90 {nvcc_flags}"));
        let made = assemble(&ptx, &format!("-arch=sm_90 {ptxas_flags}"));
        let measured = measure(&module_of(&ptx), &made.file, &made.log).unwrap();
        assert_eq!(measured.unread, []);
        measured.kernels
    }

    fn spilling(kernels: &[Kernel]) -> Vec<&str> {
        let spills = |kernel: &&Kernel| kernel.spill_bytes.unwrap() > 0;
        kernels.iter().filter(spills).map(|kernel| kernel.name.as_str()).collect()
    }

    #[test]
    fn a_spill_is_told_from_a_stack_frame() {
        let kernels = measured("spill", "", "");
        assert_eq!(spilling(&kernels), ["spills_in_callee", "starved"]);
        let starved = kernel(&kernels, "starved");
        assert_eq!((starved.registers, starved.register_cap), (Some(32), Some(32)));
        assert!(starved.spill_load_bytes > Some(0) && starved.spilling_callees.is_empty());
        assert_eq!(kernel(&kernels, "stack_only").stack_bytes, Some(1024));
        assert_eq!(kernel(&kernels, "roomy").stack_bytes, Some(0));
    }

    #[test]
    fn a_callees_spill_counts_for_the_kernels_that_run_that_copy_of_it() {
        for (nvcc, ptxas) in [("", ""), ("-rdc=true", "-c")] {
            let kernels = measured("shared_callee", nvcc, ptxas);
            let (tight, loose) = (kernel(&kernels, "tight"), kernel(&kernels, "loose"));
            assert!(tight.spilling_callees.contains(&"heavy(float*, int)".into()), "{nvcc}");
            assert!(tight.spill_bytes > Some(400) && tight.stack_bytes > Some(200), "{nvcc}");
            // In relocatable code all callers share one copy.
            assert_eq!(loose.spill_bytes > Some(400), ptxas == "-c", "{nvcc}");
            assert_eq!(kernel(&kernels, "apart").spill_bytes, Some(0), "{nvcc}");
        }
    }

    #[test]
    fn debug_code_has_one_copy_of_a_callee_which_counts_for_its_callers_alone() {
        assert_eq!(spilling(&measured("shared_callee", "-G", "-g")), ["loose", "tight"]);
    }

    #[test]
    fn registers_saved_across_a_call_are_spills() {
        assert_eq!(spilling(&measured("calls", "", "")), ["indirect", "mutual", "recursive"]);
    }

    #[test]
    fn the_cubin_and_the_ptx_agree_with_the_log_on_every_architecture() {
        for target in ["sm_75", "sm_80", "sm_89", "sm_90", "sm_90a", "sm_100", "sm_120"] {
            let ptx = ptx_of("calls", &format!("-arch={target}"));
            let (module, made) = (module_of(&ptx), assemble(&ptx, &format!("-arch={target}")));
            let kernels = measure(&module, &made.file, &made.log).unwrap().kernels;
            let cubin = cubin::read(&made.file).unwrap();
            assert_eq!((cubin.target.to_string().as_str(), kernels.len()), (target, 9));
            let sizes = |it: &Kernel| (it.registers, it.stack_bytes, it.shared_bytes);
            let log = Log::read(&made.log);
            let logged = |symbol| {
                let usage = log.usage(symbol);
                (usage.registers, usage.stack_bytes.or(Some(0)), usage.shared_bytes.or(Some(0)))
            };
            let layout = |it: &Kernel| (it.parameters.clone(), it.parameter_bytes);
            for (at, kernel) in kernels.iter().enumerate() {
                let all = [sizes(kernel), sizes(&cubin.kernels[at])];
                assert_eq!(all, [logged(&kernel.symbol); 2], "{target} {}", kernel.name);
                assert_eq!(layout(&module.kernels[at]), layout(&cubin.kernels[at]), "{target}");
            }
            let tiled = kernel(&kernels, "tiled");
            let figures = (tiled.shared_bytes, tiled.constant_bytes, tiled.barriers);
            assert_eq!(figures, (Some(400), Some(64), Some(1)), "{target}");
            assert_eq!(kernel(&kernels, "dynamic_shared").shared_bytes, Some(0), "{target}");
            assert_eq!(kernel(&kernels, "stack_in_callee").stack_bytes, Some(256), "{target}");
            assert_eq!(kernel(&kernels, "capped").register_cap, Some(40), "{target}");
        }
    }

    #[test]
    fn a_log_that_is_not_understood_gives_unknown_spills_and_never_zero() {
        let ptx = ptx_of("spill", "-arch=sm_90");
        let (module, made) = (module_of(&ptx), assemble(&ptx, "-arch=sm_90"));
        let unknown = |log: &str| {
            let Measured { kernels, unread, .. } = measure(&module, &made.file, log).unwrap();
            assert!(matches!(unread[..], [Unread { figure: Figure::SpillBytes, .. }]));
            assert_eq!(kernel(&kernels, "starved").registers, Some(32));
            let unknown = kernels.into_iter().filter(|kernel| kernel.spill_bytes.is_none());
            unknown.map(|kernel| kernel.name).collect::<Vec<_>>()
        };
        assert_eq!(unknown("").len(), 4);
        assert_eq!(unknown(&made.log.replace("bytes spill", "B of spill")).len(), 4);
        assert_eq!(unknown(&made.log.replace("for starved", "for")), ["starved"]);
        assert_eq!(unknown(&made.log.replace("heavy_callee", "")), ["spills_in_callee"]);
    }

    #[test]
    fn a_module_without_kernels_measures_as_empty() {
        let ptx = ".version 8.0\n.target sm_90\n.address_size 64\n";
        let made = assemble(ptx, "-arch=sm_90");
        let measured = measure(&module_of(ptx), &made.file, &made.log).unwrap();
        assert_eq!(measured, Measured::default());
    }
}
