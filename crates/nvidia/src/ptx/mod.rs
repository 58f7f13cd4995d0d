//! Reads PTX into kernels and their figures.
//!
//! A quick pass outlines the module. Only a kernel that reaches a generic access, a barrier or a
//! conversion to or from doubles is then linked with its callees and has its data followed.

mod accesses;
mod body;
mod calls;
mod constraints;
mod doubles;
mod flow;
mod header;
mod kernel;
mod lex;
mod lines;
mod link;
mod lower;
mod memory;
mod opcode;
mod outline;
pub mod parts;
mod pointer;
mod program;
mod scope;
mod seeds;
mod stack_use;
mod strip;
#[cfg(test)]
pub(crate) mod tests;

use std::ops::Range;

use kernelsmith_inspect::Malformed;
use kernelsmith_model::{
    AccessScrutiny, CudaTarget, Kernel, SortedMap, SortedSet, impl_binary, sorted,
};

use self::calls::CallGraph;
use self::outline::{Function, Outline};
pub use self::strip::without_lines;

/// The figures that PTX gives. Registers, spills and memory sizes are only known after ptxas.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// The `.target`, as a PTX-only target: `compute_90`.
    pub target: Option<CudaTarget>,
    /// Sorted by symbol.
    pub kernels: Vec<Kernel>,
    /// By a function's symbol, the functions of this module that it calls, or may call through a
    /// pointer.
    pub callees: SortedMap<String, Vec<String>>,
    /// The symbols of the kernels that call into another file, and so are not all here.
    pub incomplete: SortedSet<String>,
    /// The symbols of the kernels that may use their stack in a loop, apart from spills.
    pub looping: SortedSet<String>,
    /// Where each kernel is in the text that was read.
    pub spans: SortedMap<String, Range<usize>>,
    /// The symbols of the functions that call `alloca`.
    pub allocating: SortedSet<String>,
    /// The symbols of the `.extern` functions and variables, other than dynamic shared memory.
    pub imports: SortedSet<String>,
    /// A function is called through a pointer, or the address of a function or kernel is taken.
    pub has_code_pointers: bool,
}

impl_binary!(Module {
    target,
    kernels,
    callees,
    incomplete,
    looping,
    spans,
    allocating,
    imports,
    has_code_pointers,
});

/// Reads a module. `is_toolkit` is asked about the path of each `.file`.
pub fn read(ptx: &str, is_toolkit: &dyn Fn(&str) -> bool) -> Result<Module, Malformed> {
    let outline = Outline::read(ptx.trim_end_matches('\0'), is_toolkit)?;
    let graph = CallGraph::new(&outline);
    // A module may have tens of thousands of kernels, so each list is sorted once, at the end.
    let mut kernels = Vec::new();
    let mut callees = Vec::new();
    let mut incomplete = Vec::new();
    let mut looping = Vec::new();
    let mut spans = Vec::new();
    let mut allocating = Vec::new();
    for (index, function) in outline.functions.iter().enumerate() {
        let symbol = function.header.symbol;
        if !graph.callees[index].is_empty() {
            callees.push((symbol.to_owned(), symbols(&outline, &graph.callees[index])));
        }
        if function.has_alloca {
            allocating.push(symbol.to_owned());
        }
        if !function.header.is_kernel {
            continue;
        }
        let paths = graph.paths(index);
        let reached = paths.as_slice();
        let is_incomplete =
            reached.iter().any(|&at| graph.leaves_the_module(&outline.functions[at]));
        if is_incomplete {
            incomplete.push(symbol.to_owned());
        }
        if is_incomplete || may_use_stack_in_loop(&outline, function, &reached[1..]) {
            looping.push(symbol.to_owned());
        }
        spans.push((symbol.to_owned(), span(ptx, function)));
        kernels.push(kernel::analyse(&outline, &graph, &paths));
    }
    sorted::sort_by(&mut kernels, |a, b| a.symbol.cmp(&b.symbol));
    let mut imports = Vec::new();
    for &symbol in &outline.imports {
        imports.push(symbol.to_owned());
    }
    Ok(Module {
        target: outline.target,
        kernels,
        callees: SortedMap::from_iter(callees),
        incomplete: SortedSet::from_iter(incomplete),
        looping: SortedSet::from_iter(looping),
        spans: SortedMap::from_iter(spans),
        allocating: SortedSet::from_iter(allocating),
        imports: SortedSet::from_iter(imports),
        has_code_pointers: outline.has_code_pointers(),
    })
}

/// The kernels of a module, with their names and only what is `wanted` of how they address memory.
pub fn read_accesses(
    ptx: &str,
    is_toolkit: &dyn Fn(&str) -> bool,
    wanted: &AccessScrutiny,
) -> Result<Vec<Kernel>, Malformed> {
    let outline = Outline::read(ptx.trim_end_matches('\0'), is_toolkit)?;
    let graph = CallGraph::new(&outline);
    let mut kernels = Vec::new();
    for (index, function) in outline.functions.iter().enumerate() {
        if function.header.is_kernel {
            kernels.push(kernel::accesses(&outline, &graph, &graph.paths(index), wanted));
        }
    }
    Ok(kernels)
}

/// The symbol and the text of each function that has a body.
pub fn functions(ptx: &str) -> Result<Vec<(&str, &str)>, Malformed> {
    let outline = Outline::read(ptx, &|_| false)?;
    let mut functions = Vec::new();
    for function in &outline.functions {
        functions.push((function.header.symbol, &ptx[span(ptx, function)]));
    }
    Ok(functions)
}

fn symbols(outline: &Outline, functions: &[usize]) -> Vec<String> {
    let mut symbols = Vec::new();
    for &index in functions {
        symbols.push(outline.functions[index].header.symbol.to_owned());
    }
    symbols
}

fn may_use_stack_in_loop(outline: &Outline, kernel: &Function, callees: &[usize]) -> bool {
    let calls_own_code = callees.iter().any(|&at| !outline.functions[at].is_library());
    // ptxas gives a frame to a kernel that indexes or takes the address of an argument, too.
    let frame_is_unexplained = !kernel.stack_use.has_frame && callees.is_empty();
    kernel.stack_use.may_be_in_loop || kernel.has_alloca || calls_own_code || frame_is_unexplained
}

/// Where in `ptx` one of its functions is, from the start of the line that names it.
fn span(ptx: &str, function: &Function<'_>) -> Range<usize> {
    let offset = |part: &str| part.as_ptr().addr() - ptx.as_ptr().addr();
    let start = ptx[..offset(function.header.symbol)].rfind('\n').map_or(0, |newline| newline + 1);
    start..offset(function.body) + function.body.len()
}
