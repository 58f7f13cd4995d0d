//! The device code of one module for one architecture: its PTX, its cubin and its figures.

use kernelsmith_backend::Reads;
use kernelsmith_exec::{Record, Worker};
use kernelsmith_model::{Blob, Result};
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

/// A module's PTX, which is yet to be assembled.
pub(crate) struct Translated {
    pub compiled: CompiledPtx,
    reads: Reads,
    /// It is logged only if the PTX is used.
    record: Record,
}

pub(crate) fn translate(
    nvcc: &Nvcc<'_>,
    front_end: &FrontEnd<'_>,
    worker: &Worker<'_>,
) -> Result<Translated> {
    let in_shards = nvcc.unit.options.incremental != Some(false);
    let (result, record) = worker.log.capture(|| front_end.run(nvcc, in_shards, worker));
    match result {
        Ok((compiled, reads)) => Ok(Translated { compiled, reads, record }),
        Err(error) => {
            worker.log.append(record);
            Err(error)
        }
    }
}

/// What came of assembling a [`Translated`], and its log.
pub(crate) struct Attempt(Result<MeasuredCubin>, Record);

impl Translated {
    /// PTX that is shipped alone is assembled too, so that its errors and spills show.
    pub(crate) fn assemble(&self, nvcc: &Nvcc<'_>, worker: &Worker<'_>) -> Attempt {
        let (result, record) = worker.log.capture(|| assemble(nvcc, &self.compiled, worker));
        Attempt(result, record)
    }

    /// Compiles the file whole if ptxas has refused its shards, and reads the machine code.
    pub(crate) fn finish(
        self,
        Attempt(mut result, assembly_record): Attempt,
        nvcc: &Nvcc<'_>,
        front_end: &FrontEnd<'_>,
        worker: &Worker<'_>,
    ) -> Result<DeviceCode> {
        let Self { mut compiled, mut reads, record } = self;
        if compiled.is_merged && result.as_ref().is_err_and(unshardable::may_have_caused) {
            // The user is to see the error of the file as it was written.
            worker.log.remark(unshardable::why_whole("ptxas refused the shards' PTX"));
            (compiled, reads) = front_end.run(nvcc, false, worker)?;
            result = assemble(nvcc, &compiled, worker);
        } else {
            worker.log.append(record);
            worker.log.append(assembly_record);
        }
        let MeasuredCubin { cubin, mut measured } = result?;

        let CompiledPtx { ptx, facts, located, .. } = &compiled;
        let machine_code = MachineCode { nvcc, facts, cubin: &cubin, located, worker };
        // A job that is only measured again has compiled nothing.
        worker.steps().uncounted(|| {
            accesses::add(&mut measured.kernels, ptx, located, nvcc, worker)?;
            machine_code.scrutinise(&mut measured)
        })?;
        for kernel in &mut measured.kernels {
            if facts.incomplete.contains(&kernel.symbol) {
                measure::forget_clean_lines(kernel);
            }
        }
        dump::machine_code(nvcc.toolkit, &cubin, worker)?;
        Ok(DeviceCode { compiled, cubin, measured, reads })
    }
}

fn assemble(nvcc: &Nvcc<'_>, compiled: &CompiledPtx, worker: &Worker<'_>) -> Result<MeasuredCubin> {
    dump::ptx(&compiled.ptx, worker)?;
    ptxas::run(nvcc, &compiled.ptx, &compiled.facts, worker)
}
