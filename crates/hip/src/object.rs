//! Compiles a source with host launchers to an object.

use std::fmt::Write;

use kernelsmith_amd::amdgpu::{self, DESCRIBE};
use kernelsmith_amd::{bundle, host};
use kernelsmith_backend::{Artifact, Compiled, Job};
use kernelsmith_clang::{CompilerOutput, Invocation, stages};
use kernelsmith_config::plan::{Optimisation, Unit};
use kernelsmith_context::{Context, files};
use kernelsmith_exec::{Stage, Worker};
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{Digest, Format, Image, Kernel, Result, Target, limits, text};

use crate::compiler::{DIALECT, Hip, id_flag};
use crate::relocatable::{is_relocatable, rdc_flag};
use crate::targets;

pub(crate) fn compile(hip: &Hip, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
    let unit = job.unit;
    let id = id_flag(&identity(unit, worker.context())?);
    let mut command = hip.with_host(&job.targets, worker).arg(&id).args(rdc_flag(unit));
    // clang 15 can give the host no other level than the device's, but for this one.
    if unit.host.optimisation == Some(Optimisation::Off) {
        command = command.arg("-Xarch_host").arg("-O0");
    }
    let whole = Invocation::new(command, DIALECT, unit, worker)?;
    let mut flags = DESCRIBE.to_vec();
    flags.push("-c");
    let made = whole.reusing(&hip.clang, unit, || whole.make(&flags, "module.o"));
    let CompilerOutput { bytes, printed, warnings, mut reads, .. } =
        made.map_err(|error| amdgpu::with_advice(error, &worker.log.printed()))?;

    let mut artifacts = Vec::new();
    let mut unlinked = Vec::new();
    // The host and device passes overwrite one dependency file, so each target gets its own run.
    for target in &job.targets {
        let mut device = hip.device(unit, target, &id, worker)?;
        device.label = format!("{}.", target.to_string().replace(':', "_"));
        if is_relocatable(unit, worker.context()) {
            let to_ir = || device.make(&["-S", "-emit-llvm", "-w"], "module.ll");
            let made = device.reusing(&hip.clang, unit, to_ir)?;
            let ir = text::lossy(made.bytes);
            unlinked.push(Image::new(target.clone(), Format::Object, kernels_of(&ir)));
            device.dump(|| Ok(stages::of_llvm_ir(ir)))?;
            reads.add(made.reads);
            continue;
        }
        let source = device.make(&["-E", "-w"], "module.ii")?;
        device.dump(|| Ok(Stage::whole("ii", source.bytes.clone())))?;
        reads.add(source.reads.clone());
        if host::registers_device_code(&bytes) {
            let object = code_object(&bytes, target, worker)?;
            let measure = || hip.tools.measure(&hip.clang, &device, target, object, &printed);
            let image = device.reusing_for(&source, &hip.clang, unit, measure)?;
            artifacts.push(Artifact { image, bytes: object.to_vec().into() });
        }
    }
    let image = image_of_object(&artifacts, &unlinked);
    artifacts.push(Artifact { image, bytes: bytes.into() });
    let interface = whole.host_interface(&hip.clang)?;
    Ok(Compiled { artifacts, warnings, interface, reads, ..Compiled::default() })
}

/// What the unit's id is made of. The id becomes a global symbol, so modules of one name in two
/// crates must differ in it.
fn identity(unit: &Unit, context: &Context) -> Result<String> {
    let text = files::read(&context.workspace.resolve(&unit.source), limits::SOURCE_BYTES)?;
    let scope = if is_relocatable(unit, context) { &unit.host.scope } else { "" };
    let mut identity = format!("{scope}{}\0{}", unit.name, Digest::of_bytes(&text));
    for (name, value) in &unit.options.defines {
        write!(identity, "\0{name}={value}").ok();
    }
    Ok(identity)
}

fn image_of_object(code_objects: &[Artifact], unlinked: &[Image]) -> Image {
    let mut parts = Vec::new();
    for artifact in code_objects {
        parts.push(&artifact.image);
    }
    for image in unlinked {
        parts.push(image);
    }
    Image {
        repackaged: unlinked.is_empty(),
        ..Image::repackaging(Target::All, Format::Object, parts)
    }
}

/// The code for `target` in a host object.
pub(crate) fn code_object<'a>(
    object: &'a [u8],
    target: &Target,
    worker: &Worker<'_>,
) -> Result<&'a [u8]> {
    if let Some(bytes) = host::bundle(object) {
        for (id, code) in &bundle::read(bytes).map_err(|why| worker.bad_output(why))? {
            if targets::are_same(id, target) {
                return Ok(code);
            }
        }
    }
    Err(worker.bad_output(format!("the object has no code for {target}")))
}

/// The kernels that LLVM's IR defines, by name.
fn kernels_of(ir: &str) -> Vec<Kernel> {
    let mut kernels = Vec::new();
    for line in ir.lines() {
        if line.contains(" amdgpu_kernel ")
            && let Some(symbol) = stages::defined_symbol(line)
        {
            kernels.push(Kernel::named(demangle(symbol), symbol));
        }
    }
    kernels
}
