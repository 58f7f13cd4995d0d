//! Sources with no host code, whose images are embedded.

use kernelsmith_backend::{Artifact, Compiled, Outline, Reads};
use kernelsmith_declarations::{LocalSymbols, verify};
use kernelsmith_exec::Worker;
use kernelsmith_model::{CudaTarget, Format, Image, Result, Target, text};
use kernelsmith_nvidia::imports;

use crate::declarations::Describer;
use crate::device::{self, DeviceCode};
use crate::front_end::FrontEnd;
use crate::messages;
use crate::nvcc::Nvcc;

/// `targets` are the machine code of `nvcc`'s architecture, its PTX, or both.
pub(crate) fn compile(
    nvcc: &Nvcc<'_>,
    targets: &[CudaTarget],
    worker: &Worker<'_>,
) -> Result<Compiled> {
    let front_end = FrontEnd::device_only(nvcc, worker)?;
    let translated = device::translate(nvcc, &front_end, worker)?;
    let attempt = translated.assemble(nvcc, worker);
    let DeviceCode { mut compiled, cubin, measured, reads } =
        translated.finish(attempt, nvcc, &front_end, worker)?;
    if let Some(interface) = &mut compiled.interface {
        verify(interface, &measured.kernels, Some((&cubin, LocalSymbols::Found)))
            .map_err(|why| worker.bad_output(why))?;
    }

    let ptx_target = Target::Cuda(nvcc.architecture.ptx());
    let mut artifacts = Vec::new();
    if targets.contains(&nvcc.architecture) {
        let mut image =
            Image::new(Target::Cuda(nvcc.architecture), Format::Cubin, measured.kernels);
        image.undefined_symbols = imports::of_cubin(&cubin);
        image.unread = measured.unread;
        let ptx = Image::repackaging(ptx_target, Format::Ptx, [&image]);
        artifacts.push(Artifact { image, bytes: cubin });
        artifacts.push(Artifact { image: ptx, bytes: compiled.ptx });
    } else {
        let mut image = Image::new(ptx_target, Format::Ptx, measured.kernels);
        image.undefined_symbols = imports::of_ptx(&compiled.facts);
        image.unread = measured.unread;
        artifacts.push(Artifact { image, bytes: compiled.ptx });
    }
    Ok(Compiled {
        artifacts,
        warnings: messages::warnings(&worker.log.printed()),
        interface: compiled.interface,
        reads: Reads { names_checkout: nvcc.keeps_lines, ..reads },
        ..Compiled::default()
    })
}

/// The kernels and their types, with no code.
pub(crate) fn outline(nvcc: &Nvcc<'_>, worker: &Worker<'_>) -> Result<Outline> {
    let source =
        nvcc.toolkit.preprocess(&FrontEnd::device_only(nvcc, worker)?.preprocessor, worker)?;
    let text = text::lossy(source.bytes);
    Describer { nvcc, text: &text, worker }.outline(source.reads)
}
