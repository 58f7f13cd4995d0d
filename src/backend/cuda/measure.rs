//! Puts together what the PTX, the cubin and ptxas's log each know about a kernel.

use super::ptxas_log::{Log, Spills};
use crate::inspect::cubin::{self, Cubin};
use crate::inspect::demangle::demangle;
use crate::inspect::{Malformed, ptx};
use crate::model::{Figure, Kernel, Unread};

/// The kernels of one cubin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Measured {
    /// Sorted by symbol.
    pub(crate) kernels: Vec<Kernel>,
    /// The figures that some kernel lacks.
    pub(crate) unread: Vec<Unread>,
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
        add_spills(&mut kernel, callees, &cubin, &log);
        kernels.push(kernel);
    }
    let figures = [Figure::SpillBytes, Figure::Registers, Figure::StackBytes, Figure::SharedBytes];
    let unread = figures.into_iter().filter_map(|figure| unread(&kernels, figure)).collect();
    Ok(Measured { kernels, unread })
}

fn merged(source: &Kernel, compiled: &Kernel, log: &Log) -> Kernel {
    let usage = log.usage(&source.symbol);
    let mut kernel = Kernel {
        registers: usage.registers.or(compiled.registers),
        register_cap: compiled.register_cap.or(source.register_cap),
        stack_bytes: usage.stack_bytes.or(compiled.stack_bytes),
        shared_bytes: usage.shared_bytes.or(compiled.shared_bytes),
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
/// the same.
fn add_spills(kernel: &mut Kernel, callees: &[String], cubin: &Cubin, log: &Log) -> Option<()> {
    let mut total = log.spills(&kernel.symbol)?;
    let mut spilling = Vec::new();
    for callee in callees {
        let spills = callee_spills(&kernel.symbol, callee, cubin, log)?;
        total.stores = total.stores.saturating_add(spills.stores);
        total.loads = total.loads.saturating_add(spills.loads);
        if spills.stores > 0 {
            spilling.push(demangle(callee));
        }
    }
    spilling.sort();
    kernel.spill_bytes = Some(total.stores);
    kernel.spill_load_bytes = Some(total.loads);
    kernel.spilling_callees = spilling;
    Some(())
}

/// The spills of the copy of `callee` that `kernel` runs.
fn callee_spills(kernel: &str, callee: &str, cubin: &Cubin, log: &Log) -> Option<Spills> {
    // With `-rdc=true`, a kernel with a cap on its registers calls a clone, such as `callee$1`.
    let is_clone =
        |symbol: &&String| symbol.strip_prefix(callee).is_some_and(|n| n.starts_with('$'));
    if cubin.functions.contains(&format!("${kernel}${callee}")) {
        log.spills_under(kernel, callee)
    } else if let Some(clone) = cubin.callees.get(kernel).into_iter().flatten().find(is_clone) {
        log.spills(clone)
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
