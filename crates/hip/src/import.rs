//! Reads precompiled code objects and bundles.

use kernelsmith_amd::bundle;
use kernelsmith_backend::import::{Gap, Imported, Part, Precompiled};
use kernelsmith_backend::{Artifact, Probe};
use kernelsmith_containers::compression::{self, Compressed};
use kernelsmith_model::{Blob, Error, Format, Result};

const ELF: &[u8] = b"\x7fELF";

#[derive(Hash)]
struct ImportKey<'a> {
    code_of_hip: &'a Blob,
    is_foreign: bool,
}

pub(crate) fn import(file: &Precompiled<'_>, probe: &Probe<'_>) -> Result<Imported> {
    let key = ImportKey { code_of_hip: &file.bytes, is_foreign: file.unit.is_foreign };
    probe.worker.steps().run(key, || read(file))
}

/// `hipcc --genco` writes a bundle, whatever the file is called, so the bytes decide.
fn read(file: &Precompiled<'_>) -> Result<Imported> {
    let mut is_embedded = !file.unit.is_foreign;
    let mut bytes: &[u8] = &file.bytes;
    if bytes.starts_with(ELF) {
        return Ok(Imported {
            parts: vec![part(bytes, is_embedded, file)?],
            ..Imported::default()
        });
    }
    let mut expanded = Vec::new();
    if bytes.starts_with(compression::BUNDLE_MAGIC) {
        let result = Compressed::of_bundle(bytes).and_then(|it| it.expand_into(&mut expanded));
        if !result.map_err(|why| file.invalid(why))? {
            let origin = &file.unit.origin;
            let subject = format_args!("the compressed bundles of {origin} need");
            return Err(Error::feature_off(subject, "decompress"));
        }
        bytes = &expanded;
        is_embedded = false;
    }

    let mut imported = Imported { container: Some(Format::Bundle), ..Imported::default() };
    for &(_, object) in &bundle::read(bytes).map_err(|why| file.invalid(why))? {
        imported.parts.push(part(object, is_embedded, file)?);
    }
    if imported.parts.is_empty() {
        if !file.unit.is_foreign {
            return Err(file.invalid("the bundle holds no code object for an AMD GPU"));
        }
        imported.gaps.push(Gap::Uncompiled);
    }
    Ok(imported)
}

fn part(object: &[u8], is_embedded: bool, file: &Precompiled<'_>) -> Result<Part> {
    let mut image = kernelsmith_amd::read(object).map_err(|why| file.invalid(why))?;
    kernelsmith_amd::mark_unknown_spills(&mut image, object);
    kernelsmith_amd::add_lines(&mut image, object);
    let bytes = if is_embedded { object.to_vec().into() } else { Blob::default() };
    Ok(Part { artifact: Artifact { image, bytes }, is_embedded })
}
