//! A module's final images: its cubins, the PTX to ship, and one fatbin of them all.

use super::user_flags::UserFlags;
use super::{Toolkit, cuda_target};
use crate::backend::{Artifact, Shape};
use crate::error::{Error, Result};
use crate::exec::{Blob, Command, Worker};
use crate::model::{Compression, CudaFeatures, CudaTarget, ErrorCode, Format, Image, Target};
use crate::plan::{Kind, Unit};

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

pub(super) fn package(
    toolkit: &Toolkit,
    unit: &Unit,
    targets: &[Target],
    mut parts: Vec<Artifact>,
    worker: &Worker<'_>,
) -> Result<Vec<Artifact>> {
    let shipped = shipped_ptx(unit, targets.iter().filter_map(cuda_target));
    parts.retain(|part| {
        part.image.format != Format::Ptx
            || cuda_target(&part.image.target).is_some_and(|target| shipped.contains(&target))
    });
    parts.sort_by_key(|part| part.image.format);

    let key = FatbinKey {
        images: parts.iter().map(|part| (&part.image.target, &part.bytes)).collect(),
        options: OptionsKey::of(unit),
    };
    let bytes = worker.steps().run(key, || combine(toolkit, unit, &parts, worker))?;
    let image =
        Image::repackaging(Target::All, Format::Fatbin, parts.iter().map(|part| &part.image));
    parts.push(Artifact { image, bytes });
    Ok(parts)
}

/// The images that [`package`] gives for `targets`, or a linked unit's object images.
pub(super) fn shapes(unit: &Unit, targets: &[Target]) -> Vec<Shape> {
    let mut targets: Vec<_> = targets.iter().filter_map(cuda_target).collect();
    targets.sort_unstable();
    let shape = |format| move |target| (Target::Cuda(target), format);
    if unit.kind == Kind::Linked {
        targets.dedup_by_key(|target| target.machine_code());
        return targets.into_iter().map(shape(Format::Object)).collect();
    }
    let cubins =
        targets.iter().copied().filter(|target| !target.ptx_only).map(shape(Format::Cubin));
    let ptx = shipped_ptx(unit, targets.iter().copied()).into_iter().map(shape(Format::Ptx));
    cubins.chain(ptx).chain([(Target::All, Format::Fatbin)]).collect()
}

/// The targets whose PTX is embedded: the `compute_` targets that the user listed, or else the
/// newest target. One without a suffix is preferred, as later GPUs cannot run `sm_90a` PTX.
pub(super) fn shipped_ptx(
    unit: &Unit,
    targets: impl Iterator<Item = CudaTarget> + Clone,
) -> Vec<CudaTarget> {
    let listed: Vec<_> = targets.clone().filter(|target| target.ptx_only).collect();
    if !listed.is_empty() || unit.options.ptx == Some(false) {
        return listed;
    }
    let best =
        targets.max_by_key(|target| (target.features == CudaFeatures::Portable, target.capability));
    best.map(CudaTarget::ptx).into_iter().collect()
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
        let (target, extension) = (image.target.to_string(), image.format.extension());
        let number = target.rsplit('_').next().unwrap_or_default();
        let kind = if image.format == Format::Ptx { "ptx" } else { "elf" };
        worker.scratch.write(&format!("{target}.{extension}"), bytes)?;
        command =
            command.arg(format!("--image3=kind={kind},sm={number},file={target}.{extension}"));
    }
    worker.run(&command)?;
    Ok(worker.product(&worker.scratch.path("module.fatbin")?)?.into())
}

/// nvcc's flags for the unit's `compression`.
pub(super) fn compression_flags(toolkit: &Toolkit, unit: &Unit) -> Result<Vec<String>> {
    let all = "-Xfatbin=-compress-all".to_owned();
    match unit.options.compression {
        None => Ok(Vec::new()),
        Some(Compression::None) => Ok(vec!["--no-compress".to_owned()]),
        Some(mode) if toolkit.release >= (12, 8) => {
            Ok(vec![all, format!("--compress-mode={mode}")])
        }
        Some(Compression::Speed) => Ok(vec![all]),
        Some(mode) => {
            let version = &toolkit.installation.version;
            let title =
                format!("`compression = \"{mode}\"` needs nvcc 12.8, and this is {version}");
            Err(Error::new(ErrorCode::InvalidConfig, title).help("every nvcc has `speed`"))
        }
    }
}

/// What nvcc would tell fatbinary for these flags: how to compress, and how the driver is to
/// compile the PTX.
fn options(toolkit: &Toolkit, unit: &Unit, worker: &Worker<'_>) -> Result<Vec<String>> {
    let flags = UserFlags::new(&unit.options.flags, worker.context());
    let run = flags.dry_run(
        toolkit.nvcc().args(compression_flags(toolkit, unit)?),
        &["-fatbin", "module.cu"],
        worker,
    )?;
    let command = run
        .command("fatbinary")
        .ok_or_else(|| worker.bad_output("nvcc would not run fatbinary"))?;
    let is_ours = |word: &&String| {
        ["--create", "--image", "--ident"].iter().any(|start| word.starts_with(start))
    };
    Ok(command[1..].iter().filter(|word| !is_ours(word)).cloned().collect())
}
