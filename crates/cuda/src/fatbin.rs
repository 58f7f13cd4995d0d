//! A module's final images: its cubins, the PTX to ship, and one fatbin of them all.

use kernelsmith_backend::{Artifact, Shape};
use kernelsmith_config::plan::{Kind, Unit};
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{Blob, Compression, Format, Image, Result, Target, sorted};

use crate::planned::Tool;
use crate::targets::{cuda_target, cuda_targets, shipped_ptx};
use crate::toolkit::Toolkit;
use crate::user_flags::UserFlags;

/// What decides fatbinary's options.
#[derive(Hash)]
struct OptionsKey<'a> {
    flags: &'a [String],
    compression: Option<Compression>,
}

impl<'a> OptionsKey<'a> {
    fn of(unit: &'a Unit) -> Self {
        Self { flags: &unit.options.flags, compression: unit.options.compression }
    }
}

#[derive(Hash)]
struct FatbinKey<'a> {
    images: Vec<(&'a Target, &'a Blob)>,
    options: OptionsKey<'a>,
}

pub(crate) fn package(
    toolkit: &Toolkit,
    unit: &Unit,
    targets: &[Target],
    mut parts: Vec<Artifact>,
    worker: &Worker<'_>,
) -> Result<Vec<Artifact>> {
    let shipped = shipped_ptx(unit, &cuda_targets(targets));
    parts.retain(|part| {
        part.image.format != Format::Ptx
            || cuda_target(&part.image.target).is_some_and(|target| shipped.contains(&target))
    });
    sorted::sort_by_key(&mut parts, |part| part.image.format);

    let mut key = FatbinKey { images: Vec::new(), options: OptionsKey::of(unit) };
    let mut images = Vec::new();
    for Artifact { image, bytes } in &parts {
        key.images.push((&image.target, bytes));
        images.push(image);
    }
    let bytes = worker.steps().run(key, || combine(toolkit, unit, &parts, worker))?;
    let image = Image::repackaging(Target::All, Format::Fatbin, images);
    parts.push(Artifact { image, bytes });
    Ok(parts)
}

/// The images that [`package`] gives for `targets`, or a linked unit's object images.
pub(crate) fn shapes(unit: &Unit, targets: &[Target]) -> Vec<Shape> {
    if unit.is_for_host() {
        return kernelsmith_host::shapes();
    }
    let mut targets = cuda_targets(targets);
    sorted::sort(&mut targets);
    let mut shapes = Vec::new();
    if unit.kind == Kind::Linked {
        let mut previous = None;
        for &target in &targets {
            if previous != Some(target.machine_code()) {
                shapes.push((Target::Cuda(target), Format::Object));
            }
            previous = Some(target.machine_code());
        }
        return shapes;
    }
    for &target in &targets {
        if !target.ptx_only {
            shapes.push((Target::Cuda(target), Format::Cubin));
        }
    }
    for target in shipped_ptx(unit, &targets) {
        shapes.push((Target::Cuda(target), Format::Ptx));
    }
    shapes.push((Target::All, Format::Fatbin));
    shapes
}

fn combine(
    toolkit: &Toolkit,
    unit: &Unit,
    parts: &[Artifact],
    worker: &Worker<'_>,
) -> Result<Blob> {
    let mut command = Command::new(&toolkit.fatbinary)
        .in_folder(worker.scratch.folder()?)
        .arg("--create=module.fatbin");
    let key = OptionsKey::of(unit);
    command = command.args(worker.steps().run(key, || options(toolkit, unit, worker))?);
    for Artifact { image, bytes } in parts {
        let target = image.target.to_string();
        let file = format!("{target}.{}", image.format.extension());
        let number = target.rsplit('_').next().unwrap_or_default();
        let kind = if image.format == Format::Ptx { "ptx" } else { "elf" };
        worker.scratch.write(&file, bytes)?;
        command = command.arg(format!("--image3=kind={kind},sm={number},file={file}"));
    }
    worker.run(&command)?;
    Ok(worker.product(&worker.scratch.path("module.fatbin")?)?.into())
}

/// What nvcc would tell fatbinary for these flags: how to compress, and how the driver is to
/// compile the PTX.
fn options(toolkit: &Toolkit, unit: &Unit, worker: &Worker<'_>) -> Result<Vec<String>> {
    let flags = UserFlags::new(&unit.options.flags, worker.context());
    let nvcc = toolkit.nvcc().args(toolkit.compression_flags(unit.options.compression)?);
    let run = flags.dry_run(nvcc, &["-fatbin", "module.cu"], worker)?;
    let Some(fatbinary) = run.command(Tool::Fatbinary) else {
        return Err(worker.bad_output("nvcc would not run fatbinary"));
    };
    let mut options = Vec::new();
    for word in &fatbinary.arguments {
        if !word.starts_with("--create")
            && !word.starts_with("--image")
            && !word.starts_with("--ident")
        {
            options.push(word.clone());
        }
    }
    Ok(options)
}
