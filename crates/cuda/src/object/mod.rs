//! Sources with host code, compiled to objects.
//!
//! `nvcc -c` runs a dozen commands, and the figures are in their intermediate files. So we replay
//! the commands of a dry run. The device commands run in parallel, as any module's cached steps.

mod device_part;
mod early;
mod host_code;
mod plan;
mod preparation;
mod reuse;

use std::path::Path;

use kernelsmith_backend::{Artifact, Compiled, Outline, Relocatable};
use kernelsmith_config::plan::Unit;
use kernelsmith_exec::Worker;
use kernelsmith_model::{Blob, CudaTarget, Error, Format, Image, Result, SortedSet, Target};

use self::device_part::DevicePart;
use self::host_code::HostCode;
use self::plan::ObjectPlan;
use self::preparation::Preparation;
use crate::nvcc::Nvcc;
use crate::targets::architectures;
use crate::toolkit::Toolkit;
use crate::{advice, messages};

pub(crate) fn compile(
    toolkit: &Toolkit,
    unit: &Unit,
    targets: &[CudaTarget],
    worker: &Worker<'_>,
) -> Result<Compiled> {
    let mut compilers = Vec::new();
    let mut errors = Vec::new();
    for &architecture in &architectures(targets) {
        match Nvcc::new(toolkit, unit, architecture, worker.context()) {
            Ok(nvcc) => compilers.push(nvcc),
            Err(error) => errors.push(error),
        }
    }
    Error::all(errors)?;
    let nvcc = &compilers[0];
    let plan = ObjectPlan::ask(nvcc, targets, worker)?;
    let host_code = HostCode { plan: &plan, nvcc, worker };

    let preparation = Preparation::new(&plan, nvcc);
    if compilers.len() > 1 {
        // Otherwise all but one of them would hold a slot only to wait for it.
        preparation.start(worker);
    }
    let compile =
        |worker: &Worker<'_>, nvcc: &Nvcc<'_>| DevicePart::compile(&preparation, nvcc, worker);
    let (parts, device_record) = worker.log.capture(|| worker.each(&compilers, |_| 0, compile));
    // An error in the source is shown once, as nvcc shows it: by the host's front end.
    let mut reads = preparation.finish(worker)?;
    worker.log.append(device_record);
    let mut parts = Error::gather(parts)?;

    let early = parts.iter_mut().find_map(|part| part.early.take());
    let complete = || match early {
        Some(early) => early.finish(host_code),
        None => host_code.complete(),
    };
    // A job counts as compiled by its device code alone.
    if let Some(mut assembled) = worker.steps().uncounted(complete)? {
        reads.files.append(&mut assembled);
        reads.covers_assembler = true;
    }

    let mut compiled = Compiled::default();
    if unit.options.has_bindings() {
        let mut kernels = Vec::new();
        for part in &parts {
            for kernel in &part.measured.kernels {
                kernels.push(kernel.symbol.as_str());
            }
        }
        let kernels = SortedSet::from_iter(kernels);
        compiled.interface = Some(host_code.for_questions()?.interface(&kernels)?);
    }
    // One file holds all the targets, so its bytes go with the first image alone.
    let mut bytes = Blob::from(worker.product(&plan.object)?);
    for DevicePart { architecture, measured, reads: device_reads, .. } in parts {
        let has_machine_code = targets.contains(&architecture);
        let target = Target::Cuda(if has_machine_code { architecture } else { architecture.ptx() });
        if nvcc.flags.is_relocatable() {
            for (symbol, cost) in measured.costs {
                compiled.relocatable.push(Relocatable { target: target.clone(), symbol, cost });
            }
        }
        let mut image = Image::new(target, Format::Object, measured.kernels);
        image.unread = measured.unread;
        compiled.artifacts.push(Artifact { image, bytes: std::mem::take(&mut bytes) });
        reads.add(device_reads);
    }
    reads.names_checkout = nvcc.keeps_lines || nvcc.is_debug;
    let printed = worker.log.printed();
    compiled.notices.extend(advice::about_warnings(&printed, &unit.origin));
    Ok(Compiled { warnings: messages::warnings(&printed), reads, ..compiled })
}

/// The host functions of a linked source, without any work on its device code.
pub(crate) fn outline(
    nvcc: &Nvcc<'_>,
    targets: &[CudaTarget],
    worker: &Worker<'_>,
) -> Result<Outline> {
    let plan = ObjectPlan::ask(nvcc, targets, worker)?;
    let host_code = HostCode { plan: &plan, nvcc, worker };
    let reads = host_code.prepare()?;
    // The host's code compiles without the definitions of the kernels' launchers.
    write(&host_code.stub()?, b"")?;
    let interface = host_code.for_questions()?.interface(&SortedSet::new())?;
    Ok(Outline { kernels: Vec::new(), interface: Some(interface), reads })
}

fn write(file: &Path, bytes: &[u8]) -> Result<()> {
    std::fs::write(file, bytes).map_err(Error::io("write", file))
}
