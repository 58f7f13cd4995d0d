//! Keeping the cache under its cap, by removing what has gone unused for longest.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use kernelsmith_model::{Error, Result, sorted};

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
    let (partial, mut entries): (Vec<_>, Vec<_>) =
        entries(folder).partition(|entry| entry.is_partial);
    for entry in partial {
        if entry.used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
            fs::remove_file(entry.path).ok();
        }
    }
    let mut total: u64 = entries.iter().map(|entry| entry.bytes).sum();
    sorted::sort_by_key(&mut entries, |entry| entry.used);
    for entry in entries {
        if total <= max_bytes {
            break;
        }
        fs::remove_file(entry.path).ok();
        total -= entry.bytes;
    }
}

/// How many entries there are, and their bytes.
pub(super) fn usage(folder: &Path) -> (usize, u64) {
    entries(folder).fold((0, 0), |(count, bytes), entry| (count + 1, bytes + entry.bytes))
}

pub(super) fn clear(folder: &Path) -> Result<()> {
    entries(folder).try_for_each(|Entry { path, .. }| match fs::remove_file(&path) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::io("remove", &path)(cause)),
        _ => Ok(()),
    })
}

/// The files that are named as only we name them. Links are never followed.
fn entries(folder: &Path) -> impl Iterator<Item = Entry> {
    let is_hex =
        |name: &str, digits| name.len() == digits && name.bytes().all(|b| b.is_ascii_hexdigit());
    let walk = walkdir::WalkDir::new(folder).min_depth(2).max_depth(2).into_iter().flatten();
    walk.filter_map(move |file| {
        let name = file.file_name().to_str()?;
        let partial =
            name.split_once('.').filter(|(_, rest)| rest.rsplit('.').next() == Some("tmp"));
        let is_ours = file.file_type().is_file()
            && is_hex(partial.map_or(name, |(stem, _)| stem), 62)
            && is_hex(file.path().parent()?.file_name()?.to_str()?, 2);
        let metadata = file.metadata().ok().filter(|_| is_ours)?;
        let used = metadata.modified().ok()?;
        let is_partial = partial.is_some();
        Some(Entry { used, bytes: metadata.len(), path: file.into_path(), is_partial })
    })
}
