//! Reads how kernels address memory from their PTX, for the rules that ask.

use kernelsmith_exec::Worker;
use kernelsmith_model::{AccessScrutiny, Digest, Kernel, Result};
use kernelsmith_nvidia::ptx;

use crate::located::LocatedPtx;
use crate::measure::index_of;
use crate::nvcc::Nvcc;

#[derive(Hash)]
struct AccessesKey<'a> {
    ptx_with_lines: Digest,
    wanted: &'a AccessScrutiny,
}

/// `shipped` is only read if there is no `located` PTX, and then has lines of its own. `kernels` are
/// sorted by symbol.
pub(crate) fn add(
    kernels: &mut [Kernel],
    shipped: &[u8],
    located: &[LocatedPtx],
    nvcc: &Nvcc<'_>,
    worker: &Worker<'_>,
) -> Result<()> {
    if !nvcc.unit.scrutiny.accesses.wants_any() {
        return Ok(());
    }
    let read_part = |worker: &Worker<'_>, part: &LocatedPtx| {
        let mut found = read(part.text(), nvcc, worker)?;
        for kernel in &mut found {
            for location in kernel.locations_mut() {
                part.update(location, &worker.context().workspace);
            }
        }
        Ok(found)
    };
    let parts = match located {
        [] => vec![read(shipped, nvcc, worker)],
        _ => worker.each(located, |part| part.text().len() as u64, read_part),
    };
    for part in parts {
        for found in part? {
            if let Some(at) = index_of(kernels, &found.symbol) {
                kernels[at].take_accesses(found);
            }
        }
    }
    Ok(())
}

fn read(ptx: &[u8], nvcc: &Nvcc<'_>, worker: &Worker<'_>) -> Result<Vec<Kernel>> {
    let wanted = &nvcc.unit.scrutiny.accesses;
    let is_toolkit = |file: &str| nvcc.toolkit.installation.owns(file);
    let key = AccessesKey { ptx_with_lines: Digest::of_bytes(ptx), wanted };
    let mut kernels = worker.steps().run(key, || {
        let text = String::from_utf8_lossy(ptx);
        ptx::read_accesses(&text, &is_toolkit, wanted).map_err(|why| worker.bad_output(why))
    })?;
    for kernel in &mut kernels {
        for location in kernel.locations_mut() {
            location.file = worker.context().workspace.tidy(&location.file);
        }
    }
    Ok(kernels)
}
