//! Replacing our own files in a folder that may also hold the user's.

use std::fs;
use std::path::{Component, Path, PathBuf};

use kernelsmith_context::files;
use kernelsmith_model::{Blob, Result, SortedMap, limits, text};

/// Lists the files that the last dump wrote, one a line.
const LIST: &str = ".kernelsmith-dump";

/// Contents, by path below the folder.
pub(super) type Files = SortedMap<PathBuf, Blob>;

/// Writes `new` below `folder`, and removes the other files of an earlier dump.
pub(super) fn replace(folder: &Path, new: &Files) -> Result<()> {
    let list = folder.join(LIST);
    let old = text::lossy(files::read(&list, limits::SETTINGS_BYTES).unwrap_or_default());
    let is_below = |file: &Path| file.components().all(|part| matches!(part, Component::Normal(_)));
    for file in old.lines().map(Path::new).filter(|file| is_below(file) && !new.contains_key(*file))
    {
        fs::remove_file(folder.join(file)).ok();
        // Only a folder that is now empty can be removed.
        for parent in file.ancestors().skip(1).filter(|parent| *parent != Path::new("")) {
            fs::remove_dir(folder.join(parent)).ok();
        }
    }
    // The list goes first, so that the files of a build that is killed are known to the next.
    let names: String = new.keys().map(|file| file.to_string_lossy() + "\n").collect();
    files::write_if_changed(&list, names.as_bytes())?;
    new.iter().try_for_each(|(file, bytes)| files::write_if_changed(&folder.join(file), bytes))
}
