//! Digests the source of the crates that make cached values, for the cache's keys. Two commits can
//! share a version number and still read different figures from the same binary.
//!
//! A package has no `crates` folder. There the version stands for the source, since each crate takes
//! exactly its own version of the others.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// These crates only use the results of the compile stage, so an edit to them keeps the cache. A new
/// crate is digested until it is listed here.
const ABOVE_THE_CACHE: &[&str] = &["cli", "codegen", "emit", "fuzzing", "lint", "testing"];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    // The manifest also changes when a crate is added.
    let mut inputs = vec![PathBuf::from("Cargo.toml")];
    let crates = Path::new("crates");
    if crates.exists() {
        inputs.extend(entries(crates)?);
        inputs.retain(|path| !ABOVE_THE_CACHE.iter().any(|name| path.ends_with(name)));
    }
    for path in inputs {
        println!("cargo::rerun-if-changed={}", path.display());
        digest(&path, &mut hasher)?;
    }
    println!("cargo::rustc-env=KERNELSMITH_SOURCE_DIGEST={:016x}", hasher.finish());
    Ok(())
}

fn digest(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() {
        entries(path)?.iter().try_for_each(|entry| digest(entry, hasher))
    } else {
        fs::read(path).map(|bytes| bytes.hash(hasher))
    }
}

/// Sorted, and without hidden files such as an editor's locks.
fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    Ok(entries.iter().map(fs::DirEntry::path).collect())
}
