//! PTX, cubins and fatbins that someone else compiled.

use crate::backend::Artifact;
use crate::exec::Blob;
use crate::inspect::fatbin::{self, Kind};
use crate::inspect::{Malformed, cubin, ptx};
use crate::model::{Format, Image, Target};

pub(super) fn import(format: Format, bytes: Blob) -> Result<Vec<Artifact>, Malformed> {
    match format {
        Format::Ptx => Ok(vec![of_ptx(&bytes)?]),
        Format::Cubin => Ok(vec![of_cubin(bytes)?]),
        _ => of_fatbin(bytes),
    }
}

fn of_ptx(bytes: &[u8]) -> Result<Artifact, Malformed> {
    let text = str::from_utf8(bytes).map_err(Malformed::new)?.trim_end_matches('\0');
    if text.contains('\0') {
        return Err(Malformed::new("it holds a NUL"));
    }
    let module = ptx::read(text, &|file| file.contains("/include/"))?;
    let target = module.target.ok_or_else(|| Malformed::new("it has no `.target`"))?;
    let image = Image::new(Target::Cuda(target.ptx()), Format::Ptx, module.kernels);
    Ok(Artifact { image, bytes: text.to_owned().into() })
}

fn of_cubin(bytes: Blob) -> Result<Artifact, Malformed> {
    let cubin = cubin::read(&bytes)?;
    Ok(Artifact {
        image: Image::new(Target::Cuda(cubin.target), Format::Cubin, cubin.kernels),
        bytes,
    })
}

/// The fatbin, and as images of their own the parts of it that are not compressed.
fn of_fatbin(bytes: Blob) -> Result<Vec<Artifact>, Malformed> {
    let entries = fatbin::read(&bytes)?;
    let mut parts = Vec::<Artifact>::new();
    for entry in &entries {
        let part = match (entry.kind, entry.bytes) {
            (Kind::Cubin, Some(bytes)) => of_cubin(bytes.to_vec().into())?,
            (Kind::Ptx, Some(bytes)) => of_ptx(bytes)?,
            _ => continue,
        };
        // Fatbins that were joined have several for one target, which could not all be named.
        let shape = |it: &Artifact| (it.image.format, it.image.target.clone());
        if !parts.iter().any(|other| shape(other) == shape(&part)) {
            parts.push(part);
        }
    }
    let mut image =
        Image::repackaging(Target::All, Format::Fatbin, parts.iter().map(|part| &part.image));
    // What is compressed or repeated has not been read, and a rule that is denied must say so.
    if parts.len() < entries.len() {
        (image.repackaged, image.kernels_unknown) = (false, image.kernels.is_empty());
    }
    parts.push(Artifact { image, bytes });
    Ok(parts)
}
