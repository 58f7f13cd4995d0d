//! Keeping the cache under its cap, by removing what has gone unused for longest.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use kernelsmith_model::{Error, Result, sorted};
use walkdir::{DirEntry, WalkDir};

/// A half-written entry that is this old was left by a build that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(60 * 60);

struct Entry {
    used: SystemTime,
    bytes: u64,
    path: PathBuf,
    is_partial: bool,
}

/// Other builds may read and write meanwhile: one that loses an entry has a miss.
pub(super) fn down_to(folder: &Path, max_bytes: u64) {
    let mut entries = entries(folder);
    sorted::sort_by_key(&mut entries, |entry| entry.used);
    let mut total = 0;
    for entry in &entries {
        if !entry.is_partial {
            total += entry.bytes;
        }
    }
    for entry in &entries {
        if entry.is_partial {
            if entry.used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
                fs::remove_file(&entry.path).ok();
            }
        } else if total > max_bytes {
            fs::remove_file(&entry.path).ok();
            total -= entry.bytes;
        }
    }
}

/// How many entries there are, and their bytes.
pub(super) fn usage(folder: &Path) -> (usize, u64) {
    let entries = entries(folder);
    let mut bytes = 0;
    for entry in &entries {
        bytes += entry.bytes;
    }
    (entries.len(), bytes)
}

pub(super) fn clear(folder: &Path) -> Result<()> {
    for entry in &entries(folder) {
        if let Err(cause) = fs::remove_file(&entry.path)
            && cause.kind() != ErrorKind::NotFound
        {
            return Err(Error::io("remove", &entry.path)(cause));
        }
    }
    Ok(())
}

/// The files that are named as only we name them. Links are never followed.
fn entries(folder: &Path) -> Vec<Entry> {
    let mut entries = Vec::new();
    for file in WalkDir::new(folder).min_depth(2).max_depth(2) {
        if let Ok(file) = file
            && let Some(entry) = as_entry(file)
        {
            entries.push(entry);
        }
    }
    entries
}

fn as_entry(file: DirEntry) -> Option<Entry> {
    let name = file.file_name().to_str()?;
    let is_partial = name.strip_suffix(".tmp").is_some();
    let digits = if is_partial { name.split_once('.')?.0 } else { name };
    let folder_name = file.path().parent()?.file_name()?.to_str()?;
    if !file.file_type().is_file() || !is_hex(digits, 62) || !is_hex(folder_name, 2) {
        return None;
    }
    let metadata = file.metadata().ok()?;
    let used = metadata.modified().ok()?;
    Some(Entry { used, bytes: metadata.len(), path: file.into_path(), is_partial })
}

fn is_hex(name: &str, digits: usize) -> bool {
    name.len() == digits && name.as_bytes().iter().all(u8::is_ascii_hexdigit)
}
