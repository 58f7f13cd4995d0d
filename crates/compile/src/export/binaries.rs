//! The binaries beside the manifest. Each is stored once, also when a fatbin or a bundle holds it.

use std::collections::HashMap;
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
    /// The file of each binary so far.
    stored: HashMap<Digest, String>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(folder: &'a Path) -> Self {
        Self { folder, stored: HashMap::new() }
    }

    /// Stores a module's images and sets their `file`. Returns the ranges of those within another.
    pub(super) fn images(
        &mut self,
        images: &mut [Image],
        bytes: &[Blob],
    ) -> Result<SortedMap<usize, Range<usize>>> {
        let mut largest_first: Vec<_> = (0..images.len()).collect();
        sorted::sort_by_key(&mut largest_first, |at| std::cmp::Reverse(bytes[*at].len()));
        let mut whole = Vec::<usize>::new();
        let mut ranges = SortedMap::new();
        for at in largest_first {
            let holder = whole.iter().find_map(|&it| Some((it, find(&bytes[at], &bytes[it])?)));
            images[at].file = if let Some((holder, range)) = holder {
                ranges.insert(at, range);
                images[holder].file.clone()
            } else {
                whole.push(at);
                self.file(images[at].file.rsplit('/').next().unwrap_or_default(), &bytes[at])?
            };
        }
        Ok(ranges)
    }

    /// The name of the file that has `bytes`. A new one is `name` with their digest, so that it never
    /// replaces a file that another module or another host still needs.
    pub(super) fn file(&mut self, name: &str, bytes: &Blob) -> Result<String> {
        if let Some(file) = self.stored.get(&bytes.digest()) {
            return Ok(file.clone());
        }
        let (stem, extensions) = name.split_once('.').unwrap_or((name, ""));
        let file = format!("{stem}-{:.DIGITS$}.{extensions}", bytes.digest());
        files::write_if_changed(&self.folder.join(&file), bytes)?;
        self.stored.insert(bytes.digest(), file.clone());
        Ok(file)
    }
}

/// The digest in `name`, if that is a name which [`Writer::file`] gives.
pub(super) fn digest_in(name: &str) -> Option<&str> {
    let (stem, _extensions) = name.split_once('.')?;
    let (backend, _) = stem.split_once('-')?;
    let (_, digest) = stem.rsplit_once('-')?;
    let is_digest = digest.len() == DIGITS && digest.bytes().all(|it| it.is_ascii_hexdigit());
    (is_digest && backend.parse::<Backend>().is_ok()).then_some(digest)
}

/// Our binaries in `folder` that are not `listed`. A file is ours if its name has its own digest.
pub(super) fn unlisted(folder: &Path, listed: &SortedSet<String>) -> Vec<String> {
    let is_ours = |name: &String| {
        let Some(digest) = digest_in(name) else { return false };
        let bytes = files::read(&folder.join(name), limits::PRODUCT_BYTES);
        bytes.is_ok_and(|bytes| Digest::of_bytes(&bytes).to_string().starts_with(digest))
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(|name| !listed.contains(name)).filter(is_ours).collect()
}

fn find(part: &[u8], whole: &[u8]) -> Option<Range<usize>> {
    let mut starts = (0..=whole.len().checked_sub(part.len())?).step_by(ALIGNMENT);
    starts.find(|start| whole[*start..].starts_with(part)).map(|start| start..start + part.len())
}

/// The bytes of `file`, or of a range of it, if they have `digest`. Else why not.
pub(super) fn read(
    context: &Context,
    file: &Path,
    range: Option<&Range<usize>>,
    digest: &str,
) -> Result<Blob, String> {
    context.watch(file);
    let is_sound = |bytes: &Blob| bytes.digest().to_string() == digest;
    let sound = files::read(file, limits::PRODUCT_BYTES).ok().and_then(|bytes| {
        let bytes = Blob::from(match range {
            Some(range) => bytes.get(range.clone())?.to_vec(),
            None => bytes,
        });
        // A checkout may have given a text other line endings.
        let as_written = || Blob::from(manifest::without_carriage_returns(&bytes));
        if is_sound(&bytes) { Some(bytes) } else { Some(as_written()).filter(is_sound) }
    });
    sound.ok_or_else(|| format!("{} is missing or damaged", context.workspace.tidy(file)))
}
