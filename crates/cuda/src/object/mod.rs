//! Sources with host code, compiled to objects.
//!
//! `nvcc -c` runs a dozen commands, and the figures are in their intermediate files. So we replay
//! the commands of a dry run. The device commands run in parallel, as any module's cached steps.

mod host_code;
mod plan;

use std::path::Path;

use kernelsmith_backend::{Artifact, Compiled, Outline, Reads, Relocatable};
use kernelsmith_config::plan::Unit;
use kernelsmith_exec::Worker;
use kernelsmith_host::Preprocessor;
use kernelsmith_model::{
    Blob, CudaTarget, Digest, Error, Format, Image, Result, SortedSet, Target,
};

use self::host_code::HostCode;
use self::plan::{DeviceCommands, MODULE_ID, ObjectPlan, STUB, UNEXPECTED};
use crate::cicc::{Cicc, CiccFiles, Summary};
use crate::front_end::FrontEnd;
use crate::measure::Measured;
use crate::nvcc::Nvcc;
use crate::targets::architectures;
use crate::tool_run::Caller;
use crate::toolkit::Toolkit;
use crate::{advice, device, messages};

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

    // A job counts as compiled by its device code alone.
    let mut reads = worker.steps().uncounted(|| host_code.prepare())?;
    let parts = worker.each(&compilers, |_| 0, |worker, nvcc| compile_device(&plan, nvcc, worker));
    let parts = Error::gather(parts)?;
    if let Some(mut assembled) = worker.steps().uncounted(|| host_code.complete())? {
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
    for DevicePart { architecture, measured, reads: device_reads } in parts {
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

/// What is known of one architecture's code, once that is in the plan's folder.
struct DevicePart {
    architecture: CudaTarget,
    measured: Measured,
    reads: Reads,
}

/// What the translation of a linked source depends on, beyond that of any other.
#[derive(Hash)]
struct CiccKey {
    arguments: Vec<String>,
    /// From the host's front end.
    module_id: Option<Vec<u8>>,
}

fn compile_device(
    plan: &ObjectPlan<'_>,
    nvcc: &Nvcc<'_>,
    worker: &Worker<'_>,
) -> Result<DevicePart> {
    let architecture = nvcc.architecture;
    let Some(commands) = plan.stages.for_architecture(architecture) else {
        return Err(worker.bad_output(format!("nvcc would not compile for {}", architecture.ptx())));
    };
    let front_end = front_end(plan, &commands, nvcc, worker)?;
    let code = device::compile(nvcc, &front_end, worker)?;

    write(&commands.ptx, &code.compiled.ptx)?;
    if let Some(file) = &front_end.cicc.files.stub {
        write(file, &code.compiled.stub)?;
    }
    for file in &commands.cubins {
        write(file, &code.cubin)?;
    }
    Ok(DevicePart { architecture, measured: code.measured, reads: code.reads })
}

fn front_end(
    plan: &ObjectPlan<'_>,
    commands: &DeviceCommands<'_>,
    nvcc: &Nvcc<'_>,
    worker: &Worker<'_>,
) -> Result<FrontEnd> {
    let mut cicc = commands.cicc.clone();
    let folder = plan.folder.to_string_lossy();
    let mut key = CiccKey { arguments: Vec::new(), module_id: None };
    for word in &cicc.arguments {
        key.arguments.push(word.replace(&*folder, ""));
    }
    let mut inputs = Vec::new();
    if let Some(file) = cicc.file(MODULE_ID) {
        key.module_id = Some(worker.product(&file)?);
        inputs.push(file);
    }
    if !nvcc.keeps_lines {
        cicc.add_flag("-generate-line-info");
    }

    let source = commands.preprocessor.product().ok_or_else(|| worker.bad_output(UNEXPECTED))?;
    let files = CiccFiles {
        ptx: commands.ptx.clone(),
        stub: cicc.file(STUB),
        device_code: cicc.file("--gen_device_file_name"),
        module_id: None,
    };
    Ok(FrontEnd {
        preprocessor: Preprocessor::direct(plan.command(commands.preprocessor), source.clone()),
        cicc: Cicc {
            command: plan.command(&cicc).at_stage("cicc"),
            caller: Caller::ToolItself,
            source,
            inputs,
            files,
            summary: Summary::HEADERS,
        },
        key: Digest::of(&key),
    })
}

fn write(file: &Path, bytes: &[u8]) -> Result<()> {
    std::fs::write(file, bytes).map_err(Error::io("write", file))
}
