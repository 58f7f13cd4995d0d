//! Merges a kernel's figures from the PTX, the cubin and ptxas's log.

use std::collections::HashMap;

use kernelsmith_backend::{FunctionCost, Spills};
use kernelsmith_inspect::Malformed;
use kernelsmith_inspect::call_paths::CallPaths;
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{DynamicStack, Figure, Kernel, SortedMap, Unread};
use kernelsmith_nvidia::cubin::{self, Cubin};
use kernelsmith_nvidia::ptx;

use crate::ptxas_log::{Properties, PtxasLog};

/// The kernels of one cubin.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Measured {
    /// Sorted by symbol.
    pub kernels: Vec<Kernel>,
    /// The figures that some kernel lacks.
    pub unread: Vec<Unread>,
    /// What each function adds to its callers, by symbol. Empty unless the code is relocatable.
    pub costs: Vec<(String, FunctionCost)>,
}

/// `cubin` and `ptxas_log` are what `ptxas -v` made of `ptx`.
///
/// Spills come from the log. For other figures the cubin stands in where the log is silent.
pub(crate) fn measure(
    ptx: &ptx::Module,
    cubin: &[u8],
    ptxas_log: &str,
) -> Result<Measured, Malformed> {
    let cubin = cubin::read(cubin)?;
    let log = PtxasLog::read(ptxas_log);
    let mut kernels = Vec::new();
    for compiled in &cubin.kernels {
        let Some(at) = index_of(&ptx.kernels, &compiled.symbol) else {
            return Err(Malformed(format!("the cubin has `{}`, the PTX not", compiled.name)));
        };
        let mut kernel = merged(&ptx.kernels[at], compiled, &log);
        let paths = call_paths(&compiled.symbol, &ptx.callees);
        let properties = |function: &str| properties_of(&compiled.symbol, function, &cubin, &log);
        add_spills(&mut kernel, &paths, &|function| properties(function).spills);
        if kernel.dynamic_stack != Some(DynamicStack::No) {
            // Where ptxas cannot size the stack, it leaves the callees' frames out of the total.
            let frames = worst_total(&paths, &|function| properties(function).frame_bytes);
            kernel.stack_bytes = kernel.stack_bytes.max(frames);
        }
        kernels.push(kernel);
    }
    let figures = [Figure::SpillBytes, Figure::Registers, Figure::StackBytes, Figure::SharedBytes];
    let unread = unread(&kernels, &figures);
    for kernel in &mut kernels {
        if ptx.incomplete.contains(&kernel.symbol) {
            forget_what_callees_decide(kernel);
        }
    }
    let mut costs = Vec::new();
    if cubin.is_relocatable {
        for symbol in &cubin.functions {
            let spills = log.properties(symbol).spills;
            // The log is silent on the helpers that ptxas adds, as for a division.
            if spills.is_some() || !symbol.starts_with("__") {
                let calls_alloca = ptx.allocating.contains(original(symbol));
                costs.push((symbol.clone(), FunctionCost { spills, calls_alloca }));
            }
        }
    }
    Ok(Measured { kernels, unread, costs })
}

/// The kernels of relocatable code, with the figures that only the linked `cubin` has. `costs` are
/// those of all the user's functions. A kernel that the linker found no use for is left out.
pub(crate) fn after_linking(
    kernels: &[Kernel],
    cubin: &Cubin,
    costs: &HashMap<&str, FunctionCost>,
) -> Measured {
    let mut measured = Measured::default();
    for unlinked in kernels {
        if let Some(kernel) = linked(unlinked, cubin, costs) {
            measured.kernels.push(kernel);
        }
    }
    measured.unread = unread(&measured.kernels, &[Figure::SpillBytes]);
    measured
}

/// Where `symbol` is among `kernels`, which are sorted by symbol.
pub(crate) fn index_of(kernels: &[Kernel], symbol: &str) -> Option<usize> {
    kernels.binary_search_by(|kernel| kernel.symbol.as_str().cmp(symbol)).ok()
}

fn linked(unlinked: &Kernel, cubin: &Cubin, costs: &HashMap<&str, FunctionCost>) -> Option<Kernel> {
    let linked = &cubin.kernels[index_of(&cubin.kernels, &unlinked.symbol)?];
    let paths = call_paths(&unlinked.symbol, &cubin.callees);
    let calls_alloca = |function| costs.get(function).is_some_and(|cost| cost.calls_alloca);
    let dynamic_stack = match unlinked.dynamic_stack {
        Some(DynamicStack::Recursion) => DynamicStack::Recursion,
        _ if paths.functions().any(calls_alloca) => DynamicStack::Alloca,
        // The linker has seen every target of an indirect call.
        _ => linked.dynamic_stack.unwrap_or(DynamicStack::No),
    };
    let mut kernel = Kernel {
        registers: linked.registers.max(unlinked.registers),
        stack_bytes: linked.stack_bytes.max(unlinked.stack_bytes),
        shared_bytes: linked.shared_bytes,
        constant_bytes: linked.constant_bytes,
        dynamic_stack: Some(dynamic_stack),
        spill_bytes: None,
        ..unlinked.clone()
    };
    if !kernel.may_use_local_memory() {
        kernel.loop_accesses.get_or_insert(0);
    }
    add_spills(&mut kernel, &paths, &|function| {
        costs.get(function).map_or(Some(Spills::default()), |cost| cost.spills)
    });
    Some(kernel)
}

pub(crate) fn call_paths<'a>(
    kernel: &'a str,
    callees: &'a SortedMap<String, Vec<String>>,
) -> CallPaths<&'a str> {
    CallPaths::from(kernel, |caller| {
        let callees = callees.get(caller).map(Vec::as_slice).unwrap_or_default();
        callees.iter().map(String::as_str)
    })
}

/// The largest sum of `cost` along a chain of calls. It takes `dyn`, to be compiled once.
fn worst_total(paths: &CallPaths<&str>, cost: &dyn Fn(&str) -> Option<u32>) -> Option<u32> {
    paths.worst_total(cost)
}

/// With `-rdc=true`, kernels call a clone such as `callee$1`.
fn original(symbol: &str) -> &str {
    symbol.split_once('$').map_or(symbol, |(name, _)| name)
}

/// A callee in another file may spill where the kernel does not. What the kernel's own file shows to
/// be wrong stays, and the rest is unknown until they are linked.
pub(crate) fn forget_what_callees_decide(kernel: &mut Kernel) {
    let if_found = |figure: Option<u32>| figure.filter(|value| *value > 0);
    kernel.spill_bytes = if_found(kernel.spill_bytes);
    kernel.spill_load_bytes = if_found(kernel.spill_load_bytes);
    kernel.double_operations = if_found(kernel.double_operations);
    if kernel.unexcused_sites().next().is_none() {
        kernel.generic_accesses = None;
    }
    kernel.dynamic_stack = kernel.dynamic_stack.filter(|why| *why != DynamicStack::No);
    kernel.registers = None;
    kernel.stack_bytes = None;
}

/// That a kernel has no line with a fault is not known while a callee is in another file.
pub(crate) fn forget_clean_lines(kernel: &mut Kernel) {
    let Kernel {
        divergent_barriers,
        index_overflows,
        early_accesses,
        uncoalesced_accesses,
        bank_conflicts,
        ..
    } = kernel;
    for count in
        [divergent_barriers, index_overflows, early_accesses, uncoalesced_accesses, bank_conflicts]
    {
        count.take_if(|count| *count == 0);
    }
}

pub(crate) fn merged(source: &Kernel, compiled: &Kernel, log: &PtxasLog) -> Kernel {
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
        code_bytes: compiled.code_bytes,
        parameter_bytes: compiled.parameter_bytes.or(source.parameter_bytes),
        ..source.clone()
    };
    // The names stay. Offsets can differ from the PTX's, if an alignment exceeds that of the block.
    if let Some(parameters) = &mut kernel.parameters
        && let Some(laid_out) = &compiled.parameters
    {
        for index in 0..parameters.len().min(laid_out.len()) {
            parameters[index].offset = laid_out[index].offset;
            parameters[index].size = laid_out[index].size;
        }
    }
    kernel
}

/// Adds up the spills along the worst chain of calls. Registers that a callee saves for its caller
/// count too: ptxas calls them spills, and they cost the same.
pub(crate) fn add_spills(
    kernel: &mut Kernel,
    paths: &CallPaths<&str>,
    spills_of: &dyn Fn(&str) -> Option<Spills>,
) {
    let stores_of: &dyn Fn(&str) -> Option<u32> = &|function| Some(spills_of(function)?.stores);
    let Some(worst) = paths.worst(stores_of) else { return };
    let (_, mut total) = worst[0];
    kernel.spilling_callees.clear();
    for &(callee, stores) in &worst[1..] {
        total = total.saturating_add(stores);
        if stores > 0 {
            kernel.spilling_callees.push(demangle(original(callee)));
        }
    }
    kernel.spill_bytes = Some(total);
    kernel.spill_load_bytes = worst_total(paths, &|function| Some(spills_of(function)?.loads));
}

/// The properties of the copy of `function` that `kernel` runs.
fn properties_of(kernel: &str, function: &str, cubin: &Cubin, log: &PtxasLog) -> Properties {
    let under_kernel = log.properties_under(kernel, function);
    if cubin.functions.contains(&format!("${kernel}${function}")) {
        under_kernel.unwrap_or_default()
    } else if cubin.functions.contains(function) {
        log.properties(function)
    } else {
        // ptxas inlined the function, or found that it is never called.
        under_kernel.unwrap_or(Properties { frame_bytes: Some(0), spills: Some(Spills::default()) })
    }
}

/// Those of `figures` that some kernel lacks.
fn unread(kernels: &[Kernel], figures: &[Figure]) -> Vec<Unread> {
    let mut unread = Vec::new();
    for &figure in figures {
        let mut lacking = Vec::new();
        for kernel in kernels {
            if kernel.figure(figure).is_none() {
                lacking.push(kernel.name.as_str());
            }
        }
        let names = match lacking[..] {
            [] => continue,
            [only] => format!("`{only}`"),
            [first, ..] => format!("`{first}` and {} more", lacking.len() - 1),
        };
        let reason = format!("the output of `ptxas -v` does not give {figure} for {names}");
        unread.push(Unread::new(figure, reason));
    }
    unread
}

#[cfg(test)]
mod tests {
    use kernelsmith_testing::nvcc::{assemble, kernel, module_of, ptx_of};

    use super::*;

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
            let tight = kernel(&kernels, "tight");
            let loose = kernel(&kernels, "loose");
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
        for target in ["sm_75", "sm_80", "sm_89", "sm_90", "sm_90a", "sm_100", "sm_100f", "sm_120"]
        {
            let ptx = ptx_of("calls", &format!("-arch={target}"));
            let module = module_of(&ptx);
            let made = assemble(&ptx, &format!("-arch={target}"));
            let kernels = measure(&module, &made.file, &made.log).unwrap().kernels;
            let cubin = cubin::read(&made.file).unwrap();
            assert_eq!((cubin.target.to_string().as_str(), kernels.len()), (target, 9));
            let sizes = |it: &Kernel| (it.registers, it.stack_bytes, it.shared_bytes);
            let log = PtxasLog::read(&made.log);
            let logged = |symbol| {
                let usage = log.usage(symbol);
                (usage.registers, usage.stack_bytes.or(Some(0)), usage.shared_bytes.or(Some(0)))
            };
            let layout = |it: &Kernel| (it.parameters.clone(), it.parameter_bytes);
            for (at, kernel) in kernels.iter().enumerate() {
                let logged = logged(&kernel.symbol);
                assert_eq!(sizes(&cubin.kernels[at]), logged, "{target} {}", kernel.name);
                // The log leaves recursive frames out of a kernel's total.
                let recurses = kernel.dynamic_stack == Some(DynamicStack::Recursion);
                assert_eq!(sizes(kernel) > logged, recurses, "{target} {}", kernel.name);
                assert!(recurses || sizes(kernel) == logged, "{target} {}", kernel.name);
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
        let module = module_of(&ptx);
        let made = assemble(&ptx, "-arch=sm_90");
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
