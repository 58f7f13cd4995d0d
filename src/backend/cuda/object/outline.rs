//! The host functions of a linked source, without any work on its device code.

use super::{Arguments, Replay, Toolkit, dry_run, file_after, gencode, host_functions};
use crate::backend::Outline;
use crate::error::Result;
use crate::exec::Worker;
use crate::model::CudaTarget;

pub(in crate::backend::cuda) fn outline(
    toolkit: &Toolkit,
    arguments: &Arguments<'_>,
    targets: &[CudaTarget],
    worker: &Worker<'_>,
) -> Result<Outline> {
    let scratch = worker.scratch.folder()?;
    let nvcc = arguments.for_host(toolkit, &gencode(arguments.unit, targets), worker.context())?;
    let (run, plain) = dry_run(nvcc, &scratch.join("module.o"), worker)?;
    let replay =
        Replay { toolkit, run: &run, plain: &plain, scratch, name: arguments.stable_name() };
    let (before, _, after) = replay.split(worker)?;
    let reads = replay.prepare(before, arguments, worker)?;
    // The host's code includes the definitions of the kernels' launchers, and compiles without them.
    for stub in before.iter().filter_map(|words| file_after(words, "--stub_file_name")) {
        worker.scratch.write(&stub.to_string_lossy(), b"")?;
    }
    let compile = replay.host_compile(after);
    let interface = host_functions::interface(toolkit.host_family, &compile, [].iter(), worker)?;
    Ok(Outline { kernels: Vec::new(), interface: Some(interface), reads })
}
