//! The files that one compile has left side by side, as a JIT does in its cache: `k.cu`, `k.ptx` and
//! `k.cubin`. They are one module.

use std::collections::HashMap;

use kernelsmith_model::{Backend, Format};

use super::discover::SourceFile;
use super::languages::Languages;

/// Gives each cubin the PTX beside it. If `binaries_win`, a source beside its binary is taken out, and
/// the paths of those are returned.
pub(super) fn join(
    files: &mut Vec<SourceFile>,
    languages: &Languages,
    binaries_win: bool,
) -> Vec<String> {
    // The index of the binary for each path without its extension. A cubin comes before PTX.
    let mut binaries = HashMap::new();
    let mut compiles = Vec::new();
    for (at, file) in files.iter().enumerate() {
        let Some(file_type) = languages.file_type(&file.path) else { continue };
        if !matches!(file_type.backend, Backend::Cuda | Backend::Hip) || file.contents.is_some() {
            continue;
        }
        let key = (
            file_type.backend,
            file.path[..file.path.len() - file_type.extension.len()].to_owned(),
        );
        if file_type.binary == Some(Format::Cubin) {
            binaries.insert(key.clone(), (at, Format::Cubin));
        } else if let Some(format) = file_type.binary {
            binaries.entry(key.clone()).or_insert((at, format));
        }
        compiles.push((at, key, file_type.binary));
    }

    let mut is_joined = vec![false; files.len()];
    let mut sources = Vec::new();
    for (at, key, format) in compiles {
        match (format, binaries.get(&key)) {
            (Some(Format::Ptx), Some(&(cubin, Format::Cubin))) => {
                files[cubin].ptx_beside = Some(files[at].path.clone());
            }
            (None, Some(_)) if binaries_win => sources.push(files[at].path.clone()),
            _ => continue,
        }
        is_joined[at] = true;
    }
    let mut is_joined = is_joined.into_iter();
    files.retain(|_| is_joined.next() == Some(false));
    sources
}
