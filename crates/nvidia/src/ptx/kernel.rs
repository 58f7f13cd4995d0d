//! Works out the figures of one kernel.

use std::cell::LazyCell;

use kernelsmith_inspect::call_paths::CallPaths;
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{AccessScrutiny, Kernel, Location, Parameter, SortedSet, StackUser};
use kernelsmith_threads::{self as threads, Launch, Platform};

use super::calls::CallGraph;
use super::header::{Declared, Header};
use super::outline::Outline;
use super::program::Program;
use super::{accesses, body, doubles, link, lower};
use crate::cuda_runtime;

/// How the names start of the tables with which `sin`, `cos` and `tan` reduce a large angle.
const DIGITS_OF_PI: &str = "__cudart_i2opi";

/// The kernel that `paths` start at, with what it and its callees do.
pub(super) fn analyse(outline: &Outline, graph: &CallGraph, paths: &CallPaths<usize>) -> Kernel {
    let reached = paths.as_slice();
    let function = &outline.functions[reached[0]];
    let mut kernel = from_header(&function.header, outline.is_handwritten);
    kernel.body = body::of(outline, function);
    kernel.code_bytes = function.body.len().try_into().ok();
    if let Some(loc) = function.first_loc
        && let Some((location, in_toolkit)) = outline.files.location_of(loc)
    {
        kernel.location = Some(location);
        kernel.from_toolkit = in_toolkit;
    }
    kernel.stack_user = stack_user(outline, reached);
    // `grid.sync()` traps if there is no barrier. A kernel that only asks for one does not need it.
    kernel.is_cooperative = reached.iter().any(|&at| outline.functions[at].finds_grid_barrier)
        && reached.iter().any(|&at| outline.functions[at].body.contains("trap;"));
    kernel.dynamic_stack = Some(graph.dynamic_stack(outline, paths));

    let program = LazyCell::new(|| link::program(outline, graph, reached, true));
    if reached.iter().any(|&at| outline.functions[at].has_generic_access) {
        kernel.generic_sites = accesses::generic_accesses(&program);
    }
    let mut generic_accesses = 0;
    for site in &kernel.generic_sites {
        generic_accesses += site.count;
    }
    kernel.generic_accesses = Some(generic_accesses);
    kernel.double_operations = Some(0);
    if reached.iter().any(|&at| outline.functions[at].changes_precision) {
        add_stray_doubles(&mut kernel, &program);
    }
    kernel.divergent_barriers = Some(0);
    if reached.iter().any(|&at| outline.functions[at].waits.for_block) {
        let code = lower::program(&link::program(outline, graph, reached, false), false);
        let launch = launch(&kernel);
        threads::find_barriers(&mut kernel, &code, &launch, &|at| location(&program, at));
    }
    if !reached.iter().any(|&at| outline.functions[at].waits.for_previous_grid) {
        kernel.early_accesses = Some(0);
    }
    kernel
}

/// The kernel that `paths` start at, with its names and what is `wanted` of its accesses.
pub(super) fn accesses(
    outline: &Outline,
    graph: &CallGraph,
    paths: &CallPaths<usize>,
    wanted: &AccessScrutiny,
) -> Kernel {
    let reached = paths.as_slice();
    let mut kernel = from_header(&outline.functions[reached[0]].header, outline.is_handwritten);
    let program = link::program(outline, graph, reached, true);
    let code = lower::program(&program, true);
    let launch = launch(&kernel);
    threads::find_accesses(&mut kernel, &code, &launch, wanted, &|at| location(&program, at));
    kernel
}

fn launch(kernel: &Kernel) -> Launch {
    Launch::of(kernel, Platform::Cuda, lower::WARP_SIZE)
}

fn location(program: &Program, instruction: usize) -> Option<Location> {
    program.outline.files.location(program.instructions[instruction].place.line?)
}

/// The kernel as far as its header describes it.
fn from_header(header: &Header, is_handwritten: bool) -> Kernel {
    let mut parameters = Vec::new();
    let mut end = Some(0);
    for declared in &header.parameters {
        let offset = offset_after(end, declared);
        end = offset.and_then(|offset| offset.checked_add(declared.size?));
        // A compiler only numbers the parameters.
        let name = is_handwritten.then(|| declared.name.to_owned());
        parameters.push(Parameter { name, offset, size: declared.size, ..Parameter::default() });
    }
    Kernel {
        parameters: Some(parameters),
        parameter_bytes: end,
        launch_bounds: header.launch_bounds,
        workgroup_size: header.required_block,
        register_cap: header.register_cap,
        ..Kernel::named(demangle(header.symbol), header.symbol)
    }
}

/// The offset of `parameter`, where those before it reach up to `end`.
fn offset_after(end: Option<u32>, parameter: &Declared) -> Option<u32> {
    end?.checked_next_multiple_of(parameter.alignment?)
}

fn stack_user(outline: &Outline, reached: &[usize]) -> Option<StackUser> {
    let mut user = None;
    for &index in reached {
        let function = &outline.functions[index];
        if function.calls.iter().any(|call| cuda_runtime::is_c_library(call.callee)) {
            return Some(StackUser::Runtime);
        }
        if function.addressed.iter().any(|symbol| symbol.starts_with(DIGITS_OF_PI)) {
            user = Some(StackUser::Trigonometry);
        }
    }
    user
}

fn add_stray_doubles(kernel: &mut Kernel, program: &Program) {
    let strays = doubles::stray_operations(program);
    kernel.double_operations = strays.len().try_into().ok();
    let mut lines = SortedSet::new();
    for &index in &strays {
        if let Some(line) = program.instructions[index].place.line {
            lines.insert(line);
        }
    }
    for &line in &lines {
        if let Some(location) = program.outline.files.location(line) {
            kernel.double_sites.push(location);
        }
    }
}
