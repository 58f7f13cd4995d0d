//! The binaries beside the manifest. Each is stored once, also when a fatbin or a bundle holds it.

use std::fs;
use std::ops::Range;
use std::path::Path;

use kernelsmith_context::{Context, files};
use kernelsmith_model::{
    Backend, Blob, Digest, Image, Result, SortedMap, SortedSet, limits, sorted,
};

use super::manifest;

/// Fatbins, bundles and objects all align what they hold to this many bytes.
const ALIGNMENT: usize = 8;
/// How much of a binary's digest is in its name.
const DIGITS: usize = 12;

pub(super) struct Writer<'a> {
    folder: &'a Path,
    /// The file of each binary so far, by its digest.
    stored: SortedMap<String, String>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(folder: &'a Path) -> Self {
        Self { folder, stored: SortedMap::new() }
    }

    /// Stores a module's images and sets their `file`. Returns the ranges of those within another.
    pub(super) fn images(
        &mut self,
        images: &mut [Image],
        bytes: &[Blob],
    ) -> Result<SortedMap<usize, Range<usize>>> {
        let mut largest_first: Vec<_> = (0..images.len()).collect();
        sorted::sort_by_key(&mut largest_first, |at| std::cmp::Reverse(bytes[*at].len()));
        // The images that have a file of their own.
        let mut holders = Vec::new();
        let mut ranges = SortedMap::new();
        for at in largest_first {
            images[at].file =
                if let Some((holder, range)) = find_holder(&bytes[at], &holders, bytes) {
                    ranges.insert(at, range);
                    images[holder].file.clone()
                } else {
                    holders.push(at);
                    let name = images[at].file.rsplit('/').next().unwrap_or_default();
                    self.file(name, &bytes[at])?
                };
        }
        Ok(ranges)
    }

    /// The name of the file that has `bytes`. A new one is `name` with their digest, so that it never
    /// replaces a file that another module or another host still needs.
    pub(super) fn file(&mut self, name: &str, bytes: &Blob) -> Result<String> {
        let digest = bytes.digest().to_string();
        if let Some(file) = self.stored.get(&digest) {
            return Ok(file.clone());
        }
        let (stem, extensions) = name.split_once('.').unwrap_or((name, ""));
        let file = format!("{stem}-{digest:.DIGITS$}.{extensions}");
        files::write_if_changed(&self.folder.join(&file), bytes)?;
        self.stored.insert(digest, file.clone());
        Ok(file)
    }
}

/// The digest in `name`, if that is a name which [`Writer::file`] gives.
pub(super) fn digest_in(name: &str) -> Option<&str> {
    let (stem, _extensions) = name.split_once('.')?;
    let (backend, _) = stem.split_once('-')?;
    let (_, digest) = stem.rsplit_once('-')?;
    let is_digest = digest.len() == DIGITS && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_digest && backend.parse::<Backend>().is_ok()).then_some(digest)
}

/// Our binaries in `folder` that are not `listed`.
pub(super) fn unlisted(folder: &Path, listed: &SortedSet<String>) -> Vec<String> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    let mut unlisted = Vec::new();
    for entry in entries {
        if let Ok(entry) = entry
            && let Ok(name) = entry.file_name().into_string()
            && !listed.contains(&name)
            && is_ours(folder, &name)
        {
            unlisted.push(name);
        }
    }
    unlisted
}

/// A file is ours if its name has its own digest.
fn is_ours(folder: &Path, name: &str) -> bool {
    let Some(digest) = digest_in(name) else { return false };
    let Ok(bytes) = files::read(&folder.join(name), limits::PRODUCT_BYTES) else { return false };
    Digest::of_bytes(&bytes).to_string().starts_with(digest)
}

/// The first of `holders`, which are indices into `images`, that contains `part`, and where.
fn find_holder(part: &[u8], holders: &[usize], images: &[Blob]) -> Option<(usize, Range<usize>)> {
    for &holder in holders {
        let whole: &[u8] = &images[holder];
        let mut start = 0;
        while start + part.len() <= whole.len() {
            if whole[start..].starts_with(part) {
                return Some((holder, start..start + part.len()));
            }
            start += ALIGNMENT;
        }
    }
    None
}

/// The bytes of `file`, or of a range of it, if they have `digest`. Else why not.
pub(super) fn read(
    context: &Context,
    file: &Path,
    range: Option<&Range<usize>>,
    digest: &str,
) -> Result<Blob, String> {
    context.watch(file);
    read_if_intact(file, range, digest)
        .ok_or_else(|| format!("{} is missing or damaged", context.workspace.tidy(file)))
}

fn read_if_intact(file: &Path, range: Option<&Range<usize>>, digest: &str) -> Option<Blob> {
    let mut bytes = files::read(file, limits::PRODUCT_BYTES).ok()?;
    if let Some(range) = range {
        bytes = bytes.get(range.clone())?.to_vec();
    }
    let bytes = Blob::from(bytes);
    if bytes.digest().to_string() == digest {
        return Some(bytes);
    }
    // A checkout may have given a text other line endings.
    let as_written = Blob::from(manifest::without_carriage_returns(&bytes));
    (as_written.digest().to_string() == digest).then_some(as_written)
}
