//! Finds source lines for a SYCL module, which ships without debug information.

use std::path::PathBuf;

use kernelsmith_clang::{Clang, Invocation};
use kernelsmith_model::{Figure, Kernel, Location, Result, SortedMap, Target};

use super::{AS_SPIRV, CONVENTIONS};

/// Takes lines and the names of arguments from a second module, with debug information, if a kernel
/// has a finding. The second module cannot ship: it is far larger, and spirv-val refuses it.
pub(super) fn of_findings(kernels: &mut [Kernel], invocation: &Invocation<'_>) -> Result<()> {
    let figures = |kernel: &Kernel| {
        [Figure::UnexcusedAccesses, Figure::DoubleOperations].map(|it| kernel.figure(it))
    };
    if kernels.iter().flat_map(figures).all(|count| count == Some(0)) {
        return Ok(());
    }
    let flags = [AS_SPIRV, "-g", "-fno-discard-value-names", "-fdebug-compilation-dir=."];
    let twin = kernelsmith_spirv::read_in(
        &invocation.also(&flags, "lines.spv")?,
        Target::Spirv64,
        &[CONVENTIONS],
    );
    let twins = twin.map_err(|why| invocation.worker.bad_output(why))?.kernels;
    for (kernel, twin) in kernels.iter_mut().zip(twins) {
        let is_same =
            twin.symbol == kernel.symbol && twin.generic_accesses == kernel.generic_accesses;
        if is_same && figures(&twin) == figures(kernel) {
            (kernel.generic_sites, kernel.double_sites) = (twin.generic_sites, twin.double_sites);
            kernel.parameters = twin.parameters;
        }
    }
    Ok(())
}

/// Reads the integration header, in which icpx tells the host side where each kernel was written.
/// The header gives a file's name alone, so the folder is found among the files that were `read`.
pub(super) fn of_kernels<'a>(kernels: &mut [Kernel], header: &'a str, read: &[PathBuf]) {
    let named = read.iter().rev().filter_map(|path| Some((path.file_name()?.to_str()?, path)));
    let paths: SortedMap<_, _> = named.collect();
    let locate = |info: &'a str| {
        let file = paths.get(returned(info, "getFileName()")?)?;
        let line = returned(info, "getLineNumber()")?.parse().ok()?;
        Some((returned(info, "getName()")?, Location::new(file.to_string_lossy(), line)))
    };
    let mut places: SortedMap<_, _> =
        header.split("struct KernelInfo").filter_map(locate).collect();
    for kernel in kernels {
        kernel.location = places.remove(&*kernel.symbol);
    }
}

/// What the first `return` of a function returns.
fn returned<'a>(info: &'a str, function: &str) -> Option<&'a str> {
    let (_, body) = info.split_once(function)?;
    Some(body.split_once("return ")?.1.split_once(';')?.0.trim_matches('"'))
}

/// Drops the lines that are inside SYCL's own headers. The author is shown the kernel instead.
pub(super) fn keep_outside(kernels: &mut [Kernel], compiler: &Clang) {
    for kernel in kernels {
        let accesses = kernel.generic_sites.iter_mut().map(|site| &mut site.location);
        for location in accesses.chain([&mut kernel.location]) {
            location.take_if(|at| compiler.installation.owns(&at.file));
        }
        kernel.double_sites.retain(|at| !compiler.installation.owns(&at.file));
    }
}
