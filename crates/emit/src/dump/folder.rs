//! Replacing our own files in a folder that may also hold the user's.

use std::fs;
use std::path::{Component, Path, PathBuf};

use kernelsmith_context::files;
use kernelsmith_model::{Blob, Result, SortedMap, limits, text};

/// Lists the files that the last dump wrote, one a line.
const LIST: &str = ".kernelsmith-dump";

/// Contents, each with its path below the folder. Of two with one path, the later counts.
pub(super) type Files = Vec<(PathBuf, Blob)>;

/// Writes `new` below `folder`, and removes the other files of an earlier dump.
pub(super) fn replace(folder: &Path, new: Files) -> Result<()> {
    let new = SortedMap::from_iter(new);
    let list = folder.join(LIST);
    let old = text::lossy(files::read(&list, limits::SETTINGS_BYTES).unwrap_or_default());
    for line in old.lines() {
        let file = Path::new(line);
        let is_below = file.components().all(|part| matches!(part, Component::Normal(_)));
        if is_below && !new.contains_key(file) {
            remove(folder, file);
        }
    }

    // The list goes first, so that the files of a build that is killed are known to the next.
    let mut names = String::new();
    for file in new.keys() {
        names.push_str(&file.to_string_lossy());
        names.push('\n');
    }
    files::write_if_changed(&list, names.as_bytes())?;
    for (file, bytes) in &new {
        files::write_if_changed(&folder.join(file), bytes)?;
    }
    Ok(())
}

/// Removes `file`, and the folders between it and `folder` that are then empty.
fn remove(folder: &Path, mut file: &Path) {
    fs::remove_file(folder.join(file)).ok();
    while let Some(parent) = file.parent()
        && !parent.as_os_str().is_empty()
    {
        fs::remove_dir(folder.join(parent)).ok();
        file = parent;
    }
}
