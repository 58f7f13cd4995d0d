//! Whether the [`Inputs`] of a job are still the same.

use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, SystemTime};

use kernelsmith_context::sync::{Memo, Threads};
use kernelsmith_context::{Context, Workspace, files};
use kernelsmith_model::{Digest, limits, sorted, text};

use super::inputs::{Inputs, Lookups};
use super::shadows::Listings;

/// File timestamps come from a clock that lags by this much at most.
const TICK: Duration = Duration::from_millis(20);

/// The files as one build sees them. Each is hashed once, or twice if the first time was within a
/// tick of the clock after the build began.
pub struct Snapshot<'a> {
    context: &'a Context,
    began: SystemTime,
    threads: Threads,
    files: Memo<FileKey, Digest>,
    /// The fingerprints of the toolchain's headers, by their lists.
    system: Memo<Digest, Digest>,
    listings: Listings<'a>,
}

#[derive(PartialEq, Eq, Hash)]
struct FileKey {
    name: String,
    /// Whether the first tick had passed when the file was read.
    is_after_tick: bool,
}

/// A file that a result depends on.
#[derive(Hash)]
struct FileState {
    name: String,
    /// `None` for a namesake, of which it only matters that it exists.
    digest: Option<Digest>,
}

impl<'a> Snapshot<'a> {
    pub fn new(context: &'a Context, began: SystemTime, threads: Threads) -> Self {
        let listings = Listings::new(&context.workspace);
        Self { context, began, threads, files: Memo::default(), system: Memo::default(), listings }
    }

    /// Waits until any change to a file is stamped later than the build began. What was read before
    /// that may find a result, and must not be used to store one.
    pub fn wait_for_the_clock(&self) {
        std::thread::sleep(self.rest_of_the_tick());
    }

    fn rest_of_the_tick(&self) -> Duration {
        TICK.saturating_sub(self.began.elapsed().unwrap_or_default())
    }

    /// Covers the contents of the files that were read, and which of their namesakes exist.
    pub fn fingerprint(&self, inputs: &Inputs) -> Digest {
        let digest_of =
            |lookups, threads| Digest::of(&self.files_of(lookups, inputs, &self.listings, threads));
        // The other jobs wait for the toolchain's headers, so their cores are free.
        let system =
            self.system.get(inputs.system_key(), || digest_of(&inputs.system, self.threads));
        self.combine(inputs, [digest_of(&inputs.own, Threads(1)), system])
    }

    /// The [`fingerprint`](Self::fingerprint) of a result that is about to be stored. `None` if a
    /// file has changed since the build began, since the compiler may have seen other contents.
    pub fn settled_fingerprint(&self, inputs: &Inputs) -> Option<Digest> {
        let workspace = &self.context.workspace;
        // Folders are listed again, in case a header appeared just before the compiler looked.
        let listings = Listings::new(workspace);
        let own = self.files_of(&inputs.own, inputs, &listings, Threads(1));
        let system = self.files_of(&inputs.system, inputs, &listings, Threads(1));
        // Checked last, so that a change at any time before now shows.
        if !self.are_settled(&own) || !self.are_settled(&system) {
            return None;
        }
        Some(self.combine(inputs, [Digest::of(&own), Digest::of(&system)]))
    }

    /// Whether all `files` could be read, and none has changed since the build began.
    fn are_settled(&self, files: &[FileState]) -> bool {
        files.iter().all(|file| {
            file.digest != Some(Digest::default())
                && is_older(&self.context.workspace.resolve(&file.name), self.began)
        })
    }

    /// Whether two different files with `#pragma once` have the same contents. GCC takes them for one
    /// file if their mtimes are equal too, and clang if they are hard links, so their contents do not
    /// decide what is compiled.
    pub fn has_twin_headers(&self, inputs: &Inputs) -> bool {
        let mut files = Vec::new();
        for file in inputs.own.read.iter() {
            files.push((self.digest(file), file));
        }
        sorted::sort_by(&mut files, |(a, _), (b, _)| a.as_bytes().cmp(b.as_bytes()));
        for at in 1..files.len() {
            let (digest, file) = files[at];
            let (previous_digest, previous_file) = files[at - 1];
            if digest == previous_digest && self.are_twins(previous_file, file) {
                return true;
            }
        }
        false
    }

    /// Whether two headers with the same contents are different files that may have `#pragma once`.
    fn are_twins(&self, first: &str, second: &str) -> bool {
        let first = self.context.workspace.resolve(first);
        let second = self.context.workspace.resolve(second);
        if first.canonicalize().ok() == second.canonicalize().ok() {
            return false;
        }
        let contents = files::read(&first, limits::SOURCE_BYTES).unwrap_or_default();
        text::lossy(contents).contains("once")
    }

    /// The default digest stands for a file that cannot be read.
    pub fn digest(&self, file: &str) -> Digest {
        let key =
            FileKey { name: file.to_owned(), is_after_tick: self.rest_of_the_tick().is_zero() };
        self.files.get(key, || {
            match files::read(&self.context.workspace.resolve(file), limits::SOURCE_BYTES) {
                Ok(bytes) => Digest::of_bytes(&bytes),
                Err(_) => Digest::default(),
            }
        })
    }

    /// Each file that was read, and then each namesake.
    fn files_of(
        &self,
        lookups: &Lookups,
        inputs: &Inputs,
        listings: &Listings<'_>,
        threads: Threads,
    ) -> Vec<FileState> {
        let folders = inputs.user_folders().chain(inputs.system.folders.iter());
        let find_namesakes = || listings.namesakes(lookups.names(), folders);
        let hash_files = || {
            let mut files = Vec::new();
            for file in lookups.read.iter() {
                files.push(FileState { name: file.to_owned(), digest: Some(self.digest(file)) });
            }
            files
        };
        let (namesakes, mut files) = threads.join(find_namesakes, hash_files);
        for name in namesakes {
            files.push(FileState { name, digest: None });
        }
        files
    }

    fn combine(&self, inputs: &Inputs, own_and_system: [Digest; 2]) -> Digest {
        let Workspace { root, out_dir, .. } = &self.context.workspace;
        // A generated file is given to compilers by its full path, which `__FILE__` may then hold.
        Digest::of(&Fingerprint {
            checkout: inputs.names_checkout.then_some(root),
            out_dir: inputs.own.read.iter().any(Workspace::is_generated).then_some(out_dir),
            own_and_system,
        })
    }
}

#[derive(Hash)]
struct Fingerprint<'a> {
    checkout: Option<&'a Path>,
    out_dir: Option<&'a Path>,
    own_and_system: [Digest; 2],
}

/// Whether `file`, and the link that it may be, have not changed since `time`.
pub(crate) fn is_older(file: &Path, time: SystemTime) -> bool {
    let is_old = |metadata: &Metadata| last_change(metadata).is_some_and(|at| at < time);
    let Ok(entry) = file.symlink_metadata() else { return false };
    is_old(&entry) && (!entry.is_symlink() || file.metadata().is_ok_and(|target| is_old(&target)))
}

/// The latest time at which the file may have been changed.
fn last_change(metadata: &Metadata) -> Option<SystemTime> {
    // No program can set the ctime back, as some do with the mtime.
    #[cfg(unix)]
    let since_epoch = {
        use std::os::unix::fs::MetadataExt;
        Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?)
    };
    #[cfg(not(unix))]
    let since_epoch = metadata.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
    // A file system that stores only whole seconds may round by two of them.
    let coarseness = Duration::from_secs(if since_epoch.subsec_nanos() == 0 { 2 } else { 0 });
    SystemTime::UNIX_EPOCH.checked_add(since_epoch + coarseness)
}
