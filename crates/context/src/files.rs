//! Reads whole files within size limits, and writes them atomically.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use kernelsmith_model::{Error, ErrorCode, Result, text};

/// The bytes of a regular file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let size = size(path, limit)?;
    let mut bytes = Vec::with_capacity(usize::try_from(size).unwrap_or_default());
    match File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
        Ok(_) => Ok(bytes),
        Err(cause) => Err(Error::io("read", path)(cause)),
    }
}

/// As [`read`], for a file that must be UTF-8. If it is not, the error has `code`.
pub fn read_utf8(path: &Path, limit: u64, code: ErrorCode) -> Result<String> {
    let error = match String::from_utf8(read(path, limit)?) {
        Ok(text) => return Ok(text),
        Err(error) => error,
    };
    let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
    let line = 1 + text::occurrences(valid, b"\n").count();
    let title = format!("{} is not UTF-8, from line {line} on", path.display());
    Err(Error::new(code, title).help("save it as UTF-8"))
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
    if has_contents(path, parts) {
        return Ok(());
    }
    write_atomically(path, parts).map_err(Error::io("write", path))
}

fn has_contents(path: &Path, parts: &[&[u8]]) -> bool {
    let mut size = 0;
    for part in parts {
        size += part.len() as u64;
    }
    // With this limit, a longer file is not even read.
    let Ok(contents) = read(path, size) else { return false };
    let mut rest = contents.as_slice();
    for part in parts {
        let Some(after) = rest.strip_prefix(*part) else { return false };
        rest = after;
    }
    true
}

/// Writes `parts` beside `path` and renames them into place, so that a reader sees all or nothing.
pub fn write_atomically(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let mut partial = path.as_os_str().to_owned();
    partial.push(format!(".{}-{}.tmp", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed)));
    let partial = Path::new(&partial);
    let written = write_and_rename(partial, parts, path);
    if written.is_err() {
        fs::remove_file(partial).ok();
    }
    written
}

fn write_and_rename(partial: &Path, parts: &[&[u8]], path: &Path) -> io::Result<()> {
    let mut file = File::create(partial)?;
    for part in parts {
        file.write_all(part)?;
    }
    drop(file);
    fs::rename(partial, path)
}

/// Removes what [`write_atomically`] has left in `folder` when it was killed, for the files whose
/// name `is_ours`. The caller holds the folder's [lock](lock_folder).
pub fn remove_partial_files(folder: &Path, is_ours: impl Fn(&str) -> bool) {
    let Ok(entries) = fs::read_dir(folder) else { return };
    for entry in entries {
        if let Ok(entry) = entry
            && let Some(name) = entry.file_name().to_str()
            && let Some(finished) = finished_name(name)
            && is_ours(finished)
        {
            fs::remove_file(entry.path()).ok();
        }
    }
}

/// The name that the partial file `name.PROCESS-COUNT.tmp` was to get.
fn finished_name(partial: &str) -> Option<&str> {
    let (name, tag) = partial.strip_suffix(".tmp")?.rsplit_once('.')?;
    let (process, count) = tag.split_once('-')?;
    if process.parse::<u64>().is_ok() && count.parse::<u64>().is_ok() { Some(name) } else { None }
}

/// Waits until no other build changes the files that builds share in `folder`, and keeps them out
/// until the result is dropped. It leaves no file there. `None` on a file system without locks.
pub fn lock_folder(folder: &Path) -> Option<File> {
    fs::create_dir_all(folder).ok()?;
    let file = if cfg!(unix) {
        File::open(folder).ok()?
    } else {
        // Windows cannot lock a folder.
        let name = blake3::hash(folder.canonicalize().ok()?.as_os_str().as_encoded_bytes());
        File::create(std::env::temp_dir().join(format!("kernelsmith-{name}.lock"))).ok()?
    };
    file.lock().ok()?;
    Some(file)
}
