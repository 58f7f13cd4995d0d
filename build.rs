//! Digests the part of the crate's source that makes cached values, for the cache's keys. Two
//! commits can share a version number and still read different figures from the same binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// What is in `src` above the compile stage. These modules only use its results, so an edit to them
/// keeps the cache. A new module is digested until it is listed here.
const ABOVE_THE_CACHE: &[&str] =
    &["bin", "tool", "fuzz", "builder.rs", "query.rs", "pipeline", "emit", "export", "lint"];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for path in entries(Path::new("src"))? {
        if !ABOVE_THE_CACHE.iter().any(|name| path.ends_with(name)) {
            // `lib.rs` is among these, and changes when a module is added.
            println!("cargo::rerun-if-changed={}", path.display());
            digest(&path, &mut hasher)?;
        }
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
