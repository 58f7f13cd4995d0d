//! The device code of one module for one architecture: its PTX, its cubin and its figures.

use kernelsmith_backend::Reads;
use kernelsmith_exec::Worker;
use kernelsmith_model::{Blob, Error, Result};
use kernelsmith_shards::unshardable;

use crate::front_end::{CompiledPtx, FrontEnd};
use crate::measure::{self, Measured};
use crate::nvcc::Nvcc;
use crate::ptxas::{self, MeasuredCubin};
use crate::sass::MachineCode;
use crate::{accesses, dump};

pub(crate) struct DeviceCode {
    pub compiled: CompiledPtx,
    pub cubin: Blob,
    pub measured: Measured,
    pub reads: Reads,
}

/// Why an attempt failed.
struct Failure {
    error: Error,
    /// ptxas refused PTX that was merged from shards, so a whole compile may do better.
    blames_shards: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, blames_shards: false }
    }
}

/// PTX that is shipped alone is assembled too, so that its errors and spills show.
pub(crate) fn compile(
    nvcc: &Nvcc<'_>,
    front_end: &FrontEnd,
    worker: &Worker<'_>,
) -> Result<DeviceCode> {
    let in_shards = nvcc.unit.options.incremental != Some(false);
    let (mut result, record) = worker.log.capture(|| attempt(nvcc, front_end, in_shards, worker));
    if let Err(Failure { blames_shards: true, .. }) = result {
        // The user is to see the error of the file as it was written.
        worker.log.remark(unshardable::why_whole("ptxas refused the shards' PTX"));
        result = attempt(nvcc, front_end, false, worker);
    } else {
        worker.log.append(record);
    }
    let mut code = result.map_err(|failure| failure.error)?;

    let CompiledPtx { ptx, facts, located, .. } = &code.compiled;
    let machine_code = MachineCode { nvcc, facts, cubin: &code.cubin, located, worker };
    // A job that is only measured again has compiled nothing.
    worker.steps().uncounted(|| {
        accesses::add(&mut code.measured.kernels, ptx, located, nvcc, worker)?;
        machine_code.scrutinise(&mut code.measured)
    })?;
    for kernel in &mut code.measured.kernels {
        if facts.incomplete.contains(&kernel.symbol) {
            measure::forget_clean_lines(kernel);
        }
    }
    dump::machine_code(nvcc.toolkit, &code.cubin, worker)?;
    Ok(code)
}

fn attempt(
    nvcc: &Nvcc<'_>,
    front_end: &FrontEnd,
    in_shards: bool,
    worker: &Worker<'_>,
) -> Result<DeviceCode, Failure> {
    let (compiled, reads) = front_end.run(nvcc, in_shards, worker)?;
    dump::ptx(&compiled.ptx, worker)?;
    match ptxas::run(nvcc, &compiled.ptx, &compiled.facts, worker) {
        Ok(MeasuredCubin { cubin, measured }) => {
            Ok(DeviceCode { compiled, cubin, measured, reads })
        }
        Err(error) => {
            let blames_shards = compiled.is_merged && unshardable::may_have_caused(&error);
            Err(Failure { error, blames_shards })
        }
    }
}
