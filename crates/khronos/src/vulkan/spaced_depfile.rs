//! Parses glslc's dependency file, where a space may separate two paths or be part of one.

use std::path::{Path, PathBuf};

use kernelsmith_exec::Worker;
use kernelsmith_model::Result;

/// The most pieces that spaces may cut one path into.
const MAX_WORDS: usize = 32;

pub(super) fn read(path: &Path, worker: &Worker<'_>) -> Result<Vec<PathBuf>> {
    let text = worker.text_product(path)?;
    let root = &worker.context().workspace.root;
    prerequisites(&text, |name| root.join(name).is_file())
        .ok_or_else(|| worker.bad_output("its dependency file names a file that does not exist"))
}

/// Every run of words that names a file. An extra file costs a recompile, but a missing one would
/// leave stale code, so a word that is part of no file's name gives `None`.
pub fn prerequisites(text: &str, is_file: impl Fn(&str) -> bool) -> Option<Vec<PathBuf>> {
    let (_target, list) = text.split_once(": ")?;
    let words: Vec<_> = list.trim_end().split(' ').collect();
    let mut files = Vec::new();
    let mut covered = 0;
    for start in 0..words.len() {
        for end in start + 1..=words.len().min(start + MAX_WORDS) {
            let name = words[start..end].join(" ");
            if is_file(&name) {
                files.push(name.into());
                covered = covered.max(end);
            }
        }
        if covered <= start {
            return None;
        }
    }
    Some(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_starts_with_another_files_name_is_not_lost() {
        let is_file = |name: &str| ["k.comp", "a", "a b.glsl"].contains(&name);
        let read = |text| prerequisites(text, is_file);
        assert_eq!(
            read("k.spv: k.comp a b.glsl\n").unwrap(),
            ["k.comp", "a", "a b.glsl"].map(PathBuf::from)
        );
        assert_eq!(read("k.spv: k.comp gone.glsl\n"), None);
    }
}
