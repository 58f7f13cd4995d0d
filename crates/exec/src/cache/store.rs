//! Values on disk, by key. Whatever goes wrong here is a miss, and never an error.
//!
//! An entry is one file, `v1/<2 digits of its name>/<the other 62>`. It holds a digest of its name
//! and contents, then the contents in the [binary] format.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use kernelsmith_context::{CacheConfig, files};
use kernelsmith_model::binary::{self, Binary};
use kernelsmith_model::{Blob, Digest, Result, limits};

use super::evict;

/// The version of the folder's layout. Other versions have other folders, which are left alone.
const FORMAT: &str = "v1";
/// The namespace of the [lasting](Store::lasting) part. Values do not describe themselves, so a change
/// to a type that is stored there needs a new number. The old entries are then evicted in time.
const LASTING: &str = "lasting-2";

pub struct Store {
    /// `None` if the cache is off.
    folder: Option<PathBuf>,
    /// Keeps the entries of one version of kernelsmith from all others.
    namespace: &'static str,
    max_bytes: u64,
    has_grown: AtomicBool,
}

#[derive(Hash)]
struct EntryName {
    namespace: &'static str,
    key: Digest,
}

/// It covers the key, so that a sound entry under another's name is refused too.
#[derive(Hash)]
struct Checksum {
    key: Digest,
    contents: Digest,
}

impl Store {
    pub fn new(config: Option<&CacheConfig>, namespace: &'static str) -> Self {
        Self {
            folder: config.map(|config| config.folder.join(FORMAT)),
            namespace,
            max_bytes: config.map_or(0, |config| config.max_bytes),
            has_grown: AtomicBool::new(false),
        }
    }

    /// The part of the cache that all versions of kernelsmith share. It is for what other programs
    /// have made, and for what cannot change a result.
    pub fn lasting(config: Option<&CacheConfig>) -> Self {
        Self::new(config, LASTING)
    }

    pub fn is_on(&self) -> bool {
        self.folder.is_some()
    }

    pub fn get<T: Binary>(&self, key: Digest) -> Option<T> {
        let path = self.path(key)?;
        let value = binary::decode(read_contents(&path, key)?)?;
        mark_as_used(&path);
        Some(value)
    }

    /// Several `parts` are read back as a tuple.
    pub fn put(&self, key: Digest, parts: &[&dyn Binary]) {
        let Some(path) = self.path(key) else { return };
        let mut contents = Vec::new();
        for part in parts {
            part.encode(&mut contents);
        }
        self.has_grown.store(true, Ordering::Relaxed);
        files::write_atomically(&path, &[checksum(key, &contents).as_bytes(), &contents]).ok();
    }

    /// How many entries there are, and their bytes.
    pub fn usage(&self) -> (usize, u64) {
        match &self.folder {
            Some(folder) => evict::usage(folder),
            None => (0, 0),
        }
    }

    pub fn clear(&self) -> Result<()> {
        match &self.folder {
            Some(folder) => evict::clear(folder),
            None => Ok(()),
        }
    }

    fn path(&self, key: Digest) -> Option<PathBuf> {
        let name = Digest::of(&EntryName { namespace: self.namespace, key }).to_string();
        Some(self.folder.as_ref()?.join(&name[..2]).join(&name[2..]))
    }
}

impl Drop for Store {
    /// Brings the cache back under its cap, if this build added to it.
    fn drop(&mut self) {
        if let Some(folder) = &self.folder
            && *self.has_grown.get_mut()
        {
            evict::down_to(folder, self.max_bytes);
        }
    }
}

/// The value in the file `entry`, if that is a sound entry for `key`.
pub fn decode<T: Binary>(key: Digest, entry: &Blob) -> Option<T> {
    binary::decode(checked_contents(key, entry)?)
}

fn read_contents(path: &Path, key: Digest) -> Option<Blob> {
    let entry = files::read(path, limits::PRODUCT_BYTES).ok()?;
    checked_contents(key, &entry.into())
}

fn checked_contents(key: Digest, entry: &Blob) -> Option<Blob> {
    let (stored, contents) = entry.split_first_chunk::<32>()?;
    if stored != checksum(key, contents).as_bytes() {
        return None;
    }
    Some(entry.part(stored.len()..entry.len()))
}

fn checksum(key: Digest, contents: &[u8]) -> Digest {
    Digest::of(&Checksum { key, contents: Digest::of_bytes(contents) })
}

/// Eviction goes by the mtime.
fn mark_as_used(entry: &Path) {
    if let Ok(file) = File::options().append(true).open(entry) {
        file.set_modified(SystemTime::now()).ok();
    }
}
