//! Reads precompiled code objects and bundles.

use kernelsmith_amd::bundle;
use kernelsmith_backend::Artifact;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Blob, Format};

use crate::bundler;

/// `hipcc --genco` writes a bundle, whatever the file is called, so the bytes decide.
pub(crate) fn import(_: Format, bytes: Blob) -> Result<Vec<Artifact>, Malformed> {
    if bytes.starts_with(b"\x7fELF") {
        return Ok(vec![of_code_object(bytes)?]);
    }
    let mut parts = Vec::new();
    for &(_, object) in &bundle::read(&bytes)? {
        parts.push(of_code_object(object.to_vec().into())?);
    }
    if parts.is_empty() {
        return Err(Malformed::new("the bundle holds no code object for an AMD GPU"));
    }
    parts.push(bundler::artifact(&parts, bytes));
    Ok(parts)
}

fn of_code_object(bytes: Blob) -> Result<Artifact, Malformed> {
    let mut image = kernelsmith_amd::read(&bytes)?;
    kernelsmith_amd::mark_unknown_spills(&mut image, &bytes);
    Ok(Artifact { image, bytes })
}
