//! Whether the [`Inputs`] of a job are still the same.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, SystemTime};

use kernelsmith_context::sync::{Memo, Threads};
use kernelsmith_context::{Context, Workspace, files};
use kernelsmith_model::{Digest, SortedSet, limits, text};

use super::shadows::Listings;
use super::{Inputs, Lookups};

/// File timestamps come from a clock that lags by this much at most.
const TICK: Duration = Duration::from_millis(20);

/// The files as one build sees them. Each is hashed once, or twice if the first was within a [`TICK`].
pub struct Snapshot<'a> {
    context: &'a Context,
    began: SystemTime,
    threads: Threads,
    /// By name, and by whether the first tick had passed.
    files: Memo<(String, bool), Digest>,
    /// The fingerprints of the toolchain's headers, by their lists.
    system: Memo<Digest, Digest>,
    listings: Listings<'a>,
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
        let of =
            |lookups, threads| Digest::of(&self.files_of(lookups, inputs, &self.listings, threads));
        let key = Digest::of(&(&inputs.system, &inputs.own.folders));
        // The other jobs wait for the toolchain's headers, so their cores are free.
        let system = self.system.get(key, || of(&inputs.system, self.threads));
        self.combine(inputs, [of(&inputs.own, Threads(1)), system])
    }

    /// The [`fingerprint`](Self::fingerprint) of a result that is about to be stored. `None` if a
    /// file has changed since the build began, since the compiler may have seen other contents.
    pub fn settled_fingerprint(&self, inputs: &Inputs) -> Option<Digest> {
        let workspace = &self.context.workspace;
        // Folders are listed again, in case a header appeared just before the compiler looked.
        let listings = Listings::new(workspace);
        let files = [&inputs.own, &inputs.system]
            .map(|it| self.files_of(it, inputs, &listings, Threads(1)));
        // Checked last, so that a change at any time before now shows.
        let is_settled = files.iter().flatten().all(|(file, digest)| {
            *digest != Some(Digest::default()) && is_older(&workspace.resolve(file), self.began)
        });
        is_settled.then(|| self.combine(inputs, files.each_ref().map(Digest::of)))
    }

    /// Whether two different files with `#pragma once` have the same contents. GCC takes them for one
    /// file if their mtimes are equal too, and clang if they are hard links, so their contents do not
    /// decide what is compiled.
    pub fn has_twin_headers(&self, inputs: &Inputs) -> bool {
        let workspace = &self.context.workspace;
        let mut by_digest = HashMap::<_, Vec<_>>::new();
        for file in inputs.own.read.iter() {
            by_digest.entry(self.digest(file)).or_default().push(workspace.resolve(file));
        }
        by_digest.values().filter(|equal| equal.len() > 1).any(|equal| {
            let real: SortedSet<_> = equal.iter().map(|path| path.canonicalize().ok()).collect();
            let text =
                || text::lossy(files::read(&equal[0], limits::SOURCE_BYTES).unwrap_or_default());
            real.len() > 1 && text().contains("once")
        })
    }

    /// The default digest stands for a file that cannot be read.
    pub fn digest(&self, file: &str) -> Digest {
        self.files.get((file.to_owned(), self.rest_of_the_tick().is_zero()), || {
            let bytes = files::read(&self.context.workspace.resolve(file), limits::SOURCE_BYTES);
            bytes.map(|bytes| Digest::of_bytes(&bytes)).unwrap_or_default()
        })
    }

    /// Each file that was read, with its digest, and then each namesake.
    fn files_of(
        &self,
        lookups: &Lookups,
        inputs: &Inputs,
        listings: &Listings<'_>,
        threads: Threads,
    ) -> Vec<(String, Option<Digest>)> {
        let folders = inputs.user_folders().chain(inputs.system.folders.iter());
        let read = lookups.read.iter().map(|file| (file.to_owned(), Some(self.digest(file))));
        let (namesakes, mut files) = threads
            .join(|| listings.namesakes(lookups.names(), folders), || read.collect::<Vec<_>>());
        files.extend(namesakes.into_iter().map(|file| (file, None)));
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
    is_old(&entry) && (!entry.is_symlink() || file.metadata().is_ok_and(|it| is_old(&it)))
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
    let coarseness = Duration::from_secs(if since_epoch.subsec_nanos() == 0 { 2 } else { 0 });
    SystemTime::UNIX_EPOCH.checked_add(since_epoch + coarseness)
}
