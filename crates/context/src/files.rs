//! Reads whole files within size limits, and writes them atomically.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use kernelsmith_model::{Error, ErrorCode, Result};

/// The bytes of a regular file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let size = size(path, limit)?;
    let mut bytes = Vec::with_capacity(usize::try_from(size).unwrap_or_default());
    let read = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(Error::io("read", path))
}

/// As [`read`], for a file that must be UTF-8. If it is not, the error has `code`.
pub fn read_utf8(path: &Path, limit: u64, code: ErrorCode) -> Result<String> {
    String::from_utf8(read(path, limit)?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|byte| *byte == b'\n').count();
        Error::new(code, format!("{} is not UTF-8, from line {line} on", path.display()))
            .help("save it as UTF-8")
    })
}

/// The size of a regular file of at most `limit` bytes. A pipe, which would block, is refused.
pub fn size(path: &Path, limit: u64) -> Result<u64> {
    let metadata = fs::metadata(path).map_err(Error::io("read", path))?;
    if !metadata.is_file() {
        return Err(Error::io("read", path)(io::Error::other("it is not a regular file")));
    }
    if metadata.len() > limit {
        let title = format!("{} is larger than the limit of {} MiB", path.display(), limit >> 20);
        return Err(Error::new(ErrorCode::LimitExceeded, title));
    }
    Ok(metadata.len())
}

/// Writes `bytes` to `path`. A file that already holds them keeps its mtime, so nothing is rebuilt.
pub fn write_if_changed(path: &Path, bytes: &[u8]) -> Result<()> {
    write_parts_if_changed(path, &[bytes])
}

/// As [`write_if_changed`], for bytes that it would take a copy to join.
pub fn write_parts_if_changed(path: &Path, parts: &[&[u8]]) -> Result<()> {
    let size = parts.iter().map(|part| part.len() as u64).sum();
    let is_same = |old: Vec<u8>| {
        parts.iter().try_fold(&*old, |rest, part| rest.strip_prefix(*part)).is_some()
    };
    if read(path, size).is_ok_and(is_same) {
        return Ok(());
    }
    write_atomically(path, parts).map_err(Error::io("write", path))
}

/// Writes `parts` beside `path` and renames them into place, so that a reader sees all or nothing.
pub fn write_atomically(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let mut partial = path.as_os_str().to_owned();
    partial.push(format!(".{}-{}.tmp", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed)));
    let written = File::create(&partial)
        .and_then(|mut file| {
            parts.iter().try_for_each(|part| io::Write::write_all(&mut file, part))
        })
        .and_then(|()| fs::rename(&partial, path));
    if written.is_err() {
        fs::remove_file(&partial).ok();
    }
    written
}

/// Removes what [`write_atomically`] has left in `folder` when it was killed, for the files whose
/// name `is_ours`. The caller holds the folder's [lock](lock_folder).
pub fn remove_partial_files(folder: &Path, is_ours: impl Fn(&str) -> bool) {
    let is_number = |text: &str| text.parse::<u64>().is_ok();
    let is_left_over = |name: &str| {
        let (finished, tag) = name.strip_suffix(".tmp")?.rsplit_once('.')?;
        let (process, count) = tag.split_once('-')?;
        Some(is_number(process) && is_number(count) && is_ours(finished))
    };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().and_then(is_left_over) == Some(true) {
            fs::remove_file(entry.path()).ok();
        }
    }
}

/// Waits until no other build changes the files that builds share in `folder`, and keeps them out
/// until the result is dropped. It leaves no file there. `None` on a file system without locks.
pub fn lock_folder(folder: &Path) -> Option<File> {
    fs::create_dir_all(folder).ok()?;
    let lock = if cfg!(unix) {
        File::open(folder)
    } else {
        // Windows cannot lock a folder.
        let name = blake3::hash(folder.canonicalize().ok()?.as_os_str().as_encoded_bytes());
        File::create(std::env::temp_dir().join(format!("kernelsmith-{name}.lock")))
    };
    lock.ok().filter(|lock| lock.lock().is_ok())
}
