//! Reads PTX into kernels and their figures.
//!
//! A quick pass outlines the module. Only a kernel that reaches a generic access, or a conversion
//! to or from doubles, is then linked with its callees and has its data followed.

mod accesses;
mod body;
mod calls;
mod constraints;
mod doubles;
mod flow;
mod header;
mod lex;
mod lines;
mod memory;
mod opcode;
mod outline;
pub mod parts;
mod pointer;
mod program;
mod seeds;
mod stack_use;
mod strip;
#[cfg(test)]
pub(crate) mod tests;

use std::ops::Range;

use kernelsmith_model::{SortedMap, SortedSet, impl_binary, sorted};
pub use strip::without_lines;

use kernelsmith_inspect::Malformed;
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{CudaTarget, Kernel, Parameter, StackUser};

use self::calls::CallGraph;
use self::header::Header;
use self::outline::{Function, Outline};
use self::program::Program;
use self::stack_use::StackUse;
use crate::cuda_runtime;

/// How the names start of the tables with which `sin`, `cos` and `tan` reduce a large angle.
const DIGITS_OF_PI: &str = "__cudart_i2opi";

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
    let symbol = |at: &usize| outline.functions[*at].header.symbol.to_owned();
    let mut module = Module {
        target: outline.target,
        kernels: Vec::new(),
        callees: SortedMap::new(),
        incomplete: SortedSet::new(),
        looping: SortedSet::new(),
        spans: SortedMap::new(),
        allocating: SortedSet::new(),
        imports: outline.imports.iter().map(ToString::to_string).collect(),
        has_code_pointers: outline.has_code_pointers(),
    };
    for (index, function) in outline.functions.iter().enumerate() {
        if !graph.callees[index].is_empty() {
            module
                .callees
                .insert(symbol(&index), graph.callees[index].iter().map(symbol).collect());
        }
        module.allocating.extend(function.has_alloca.then(|| symbol(&index)));
        if !function.header.is_kernel {
            continue;
        }
        let paths = graph.paths(index);
        let reached: Vec<_> = paths.functions().collect();
        let mut kernel = analysed(&outline, &graph, &reached);
        kernel.dynamic_stack = Some(graph.dynamic_stack(&outline, &paths));
        let is_incomplete =
            reached.iter().any(|&at| graph.leaves_the_module(&outline.functions[at]));
        let has_callees = reached[1..].iter().any(|&at| !outline.functions[at].is_library());
        // ptxas gives a frame to a kernel that indexes or takes the address of an argument, too.
        let StackUse { has_frame, may_be_in_loop, .. } = function.stack_use;
        let may_loop = may_be_in_loop || has_callees || is_incomplete || function.has_alloca;
        let is_unexplained = !has_frame && reached.len() == 1;
        module.incomplete.extend(is_incomplete.then(|| symbol(&index)));
        module.looping.extend((may_loop || is_unexplained).then(|| symbol(&index)));
        module.spans.insert(symbol(&index), span(ptx, function));
        module.kernels.push(kernel);
    }
    sorted::sort_by(&mut module.kernels, |a, b| a.symbol.cmp(&b.symbol));
    Ok(module)
}

/// The symbol and the text of each function that has a body.
pub fn functions(ptx: &str) -> Result<Vec<(&str, &str)>, Malformed> {
    let outline = Outline::read(ptx, &|_| false)?;
    Ok(outline.functions.iter().map(|it| (it.header.symbol, &ptx[span(ptx, it)])).collect())
}

/// Where in `ptx` one of its functions is, from the start of the line that names it.
fn span(ptx: &str, Function { header, body, .. }: &Function<'_>) -> Range<usize> {
    let offset = |part: &str| part.as_ptr().addr() - ptx.as_ptr().addr();
    let start = ptx[..offset(header.symbol)].rfind('\n').map_or(0, |newline| newline + 1);
    start..offset(body) + body.len()
}

/// The kernel that `reached` starts with, with what it and its callees do.
fn analysed(outline: &Outline, graph: &CallGraph, reached: &[usize]) -> Kernel {
    let function = &outline.functions[reached[0]];
    let any = |has: fn(&Function) -> bool| reached.iter().any(|&at| has(&outline.functions[at]));
    let mut kernel = declared(&function.header, outline.is_handwritten);
    (kernel.body, kernel.code_bytes) =
        (body::of(outline, function), function.body.len().try_into().ok());
    if let Some((at, in_toolkit)) =
        function.first_loc.and_then(|loc| outline.files.location_of(loc))
    {
        (kernel.location, kernel.from_toolkit) = (Some(at), in_toolkit);
    }
    if any(|function| function.calls.iter().any(|call| cuda_runtime::is_c_library(call.callee))) {
        kernel.stack_user = Some(StackUser::Runtime);
    } else if any(|function| function.addressed.iter().any(|it| it.starts_with(DIGITS_OF_PI))) {
        kernel.stack_user = Some(StackUser::Trigonometry);
    }

    let program = std::cell::LazyCell::new(|| Program::link(outline, graph, reached));
    if any(|function| function.has_generic_access) {
        kernel.generic_sites = accesses::generic_accesses(&program);
    }
    kernel.generic_accesses = Some(kernel.generic_sites.iter().map(|site| site.count).sum());
    let mixes_precisions = any(|function| function.changes_precision);
    let strays = if mixes_precisions { doubles::stray_operations(&program) } else { Vec::new() };
    kernel.double_operations = u32::try_from(strays.len()).ok();
    let lines: SortedSet<_> = strays.into_iter().flatten().collect();
    kernel.double_sites = lines.into_iter().filter_map(|at| outline.files.location(at)).collect();
    kernel
}

/// The kernel as far as its header describes it.
fn declared(header: &Header, is_handwritten: bool) -> Kernel {
    let mut end = Some(0_u32);
    let parameters = header.parameters.iter().map(|declared| {
        let offset = end.and_then(|end| end.checked_next_multiple_of(declared.alignment?));
        end = offset.and_then(|offset| offset.checked_add(declared.size?));
        // A compiler only numbers the parameters.
        let name = is_handwritten.then(|| declared.name.to_owned());
        Parameter { name, offset, size: declared.size, ..Parameter::default() }
    });
    Kernel {
        parameters: Some(parameters.collect()),
        parameter_bytes: end,
        launch_bounds: header.launch_bounds,
        workgroup_size: header.required_block,
        register_cap: header.register_cap,
        ..Kernel::named(demangle(header.symbol), header.symbol)
    }
}
