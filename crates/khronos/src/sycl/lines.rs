//! Finds source lines for a SYCL module, which ships without debug information.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::PathBuf;

use kernelsmith_clang::{Clang, Invocation};
use kernelsmith_model::{Figure, Kernel, Location, Result, SortedMap, Target};
use kernelsmith_spirv::read_in;

use crate::conventions::LANGUAGES;

/// Makes icpx write SPIR-V.
pub(super) const AS_SPIRV: &str = "-fsycl-device-obj=spirv";

/// Takes lines and the names of arguments from a second module, with debug information, if a kernel
/// has a finding. The second module cannot ship: it is far larger, and spirv-val refuses it.
pub(super) fn of_findings(kernels: &mut [Kernel], invocation: &Invocation<'_>) -> Result<()> {
    if kernels
        .iter()
        .all(|kernel| finding_counts(kernel) == [Some(0); 2] && kernel.barrier_sites.is_empty())
    {
        return Ok(());
    }
    let flags = [AS_SPIRV, "-g", "-fno-discard-value-names", "-fdebug-compilation-dir=."];
    let bytes = invocation.also(&flags, "lines.spv")?;
    let with_lines = read_in(&bytes, Target::Spirv64, LANGUAGES)
        .map_err(|why| invocation.worker.bad_output(why))?;
    for (kernel, twin) in kernels.iter_mut().zip(with_lines.kernels) {
        if twin.symbol == kernel.symbol {
            kernel.locate_barriers(&twin);
        }
        let is_same = twin.symbol == kernel.symbol
            && twin.generic_accesses == kernel.generic_accesses
            && finding_counts(&twin) == finding_counts(kernel);
        if is_same {
            kernel.generic_sites = twin.generic_sites;
            kernel.double_sites = twin.double_sites;
            kernel.parameters = twin.parameters;
        }
    }
    Ok(())
}

/// The figures whose findings point at lines.
fn finding_counts(kernel: &Kernel) -> [Option<u32>; 2] {
    [kernel.figure(Figure::UnexcusedAccesses), kernel.figure(Figure::DoubleOperations)]
}

/// Reads the integration header, in which icpx tells the host side where each kernel was written.
/// The header gives a file's name alone, so the folder is found among the files that were `read`.
pub(super) fn of_kernels(kernels: &mut [Kernel], header: &str, read: &[PathBuf]) {
    let mut paths = SortedMap::new();
    for path in read {
        if let Some(name) = path.file_name().and_then(OsStr::to_str) {
            paths.entry(name).or_insert(path);
        }
    }
    let mut places = HashMap::new();
    for info in header.split("struct KernelInfo") {
        if let Some(symbol) = returned(info, "getName()")
            && let Some(file_name) = returned(info, "getFileName()")
            && let Some(file) = paths.get(file_name)
            && let Some(line) = returned(info, "getLineNumber()")
            && let Ok(line) = line.parse()
        {
            places.insert(symbol, Location::new(file.to_string_lossy(), line));
        }
    }
    for kernel in kernels {
        kernel.location = places.remove(&*kernel.symbol);
    }
}

/// What the first `return` of a function returns.
fn returned<'a>(info: &'a str, function: &str) -> Option<&'a str> {
    let (_, body) = info.split_once(function)?;
    let (_, statement) = body.split_once("return ")?;
    let (value, _) = statement.split_once(';')?;
    Some(value.trim_matches('"'))
}

/// Drops the lines that are inside SYCL's own headers. The author is shown the kernel instead.
pub(super) fn keep_outside(kernels: &mut [Kernel], compiler: &Clang) {
    let is_inside = |location: &Location| compiler.installation.owns(&location.file);
    for kernel in kernels {
        for site in &mut kernel.generic_sites {
            site.location.take_if(|location| is_inside(location));
        }
        kernel.location.take_if(|location| is_inside(location));
        kernel.double_sites.retain(|location| !is_inside(location));
    }
}
