//! Whether the [`Inputs`] of a job are still the same.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::Metadata;
use std::hash::Hash;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use super::shadows::Listings;
use super::{Digest, Inputs, Lookups};
use crate::config::{Context, Workspace};
use crate::sync::{self, lock};
use crate::{files, limits};

/// A digest of some files.
#[derive(Clone, Copy)]
pub(crate) struct Fingerprint {
    pub(crate) digest: Digest,
    /// No file has changed since the build began, so every reader saw what `digest` covers.
    pub(crate) is_settled: bool,
}

impl Fingerprint {
    fn of_all<T: Hash>(parts: &[(T, Self)]) -> Self {
        let digests: Vec<_> = parts.iter().map(|(name, part)| (name, part.digest)).collect();
        Self {
            digest: Digest::of(&digests),
            is_settled: parts.iter().all(|(_, part)| part.is_settled),
        }
    }
}

/// The files as one build sees them. Each is hashed once.
pub(crate) struct Snapshot<'a> {
    context: &'a Context,
    began: SystemTime,
    files: Mutex<HashMap<String, Digest>>,
    /// The fingerprints of the toolchain's headers, by [`system_key`]. One job works each out, and
    /// the others wait for it.
    system: Mutex<HashMap<Digest, Arc<OnceLock<Fingerprint>>>>,
    listings: Listings<'a>,
}

impl<'a> Snapshot<'a> {
    pub(crate) fn new(context: &'a Context, began: SystemTime) -> Self {
        // File timestamps come from a clock that lags by a tick. Once that has passed, any change to
        // a file is stamped later than `began`.
        const TICK: Duration = Duration::from_millis(20);
        std::thread::sleep(TICK.saturating_sub(began.elapsed().unwrap_or_default()));
        let listings = Listings::new(&context.workspace);
        Self { context, began, files: Mutex::default(), system: Mutex::default(), listings }
    }

    pub(crate) fn fingerprint(&self, inputs: &Inputs) -> Fingerprint {
        let Workspace { root, out_dir, .. } = &self.context.workspace;
        // A generated file is given to compilers by its full path, which `__FILE__` may then hold.
        let place = (
            inputs.names_checkout.then_some(root),
            inputs.own.read.iter().any(Workspace::is_generated).then_some(out_dir),
        );
        let folders: Vec<_> = inputs.user_folders().chain(inputs.system.folders.iter()).collect();
        let own = self.of_lookups(&inputs.own, &folders);
        let key = system_key(inputs);
        let shared = Arc::clone(lock(&self.system).entry(key).or_default());
        let system = *shared.get_or_init(|| self.of_lookups(&inputs.system, &folders));
        Fingerprint::of_all(&[(place, own), (place, system)])
    }

    /// As [`fingerprint`](Self::fingerprint), for a result that is about to be stored: the
    /// toolchain's headers are checked again, in case they changed during the compile.
    pub(crate) fn fingerprint_afresh(&self, inputs: &Inputs) -> Fingerprint {
        lock(&self.system).remove(&system_key(inputs));
        self.fingerprint(inputs)
    }

    pub(crate) fn file(&self, file: &str) -> Fingerprint {
        let path = self.context.workspace.resolve(file);
        let digest = self.digest(file);
        // Checked last, so that a change at any time before now shows.
        let is_settled = digest != Digest::default() && is_older(&path, self.began);
        Fingerprint { digest, is_settled }
    }

    /// Whether two different files with `#pragma once` have the same contents. GCC takes them for one
    /// file if their mtimes are equal too, and clang if they are hard links, so their contents do not
    /// decide what is compiled.
    pub(crate) fn has_twin_headers(&self, inputs: &Inputs) -> bool {
        let workspace = &self.context.workspace;
        let mut by_digest = HashMap::<_, Vec<_>>::new();
        for file in inputs.own.read.iter() {
            by_digest.entry(self.digest(file)).or_default().push(workspace.resolve(file));
        }
        by_digest.values().filter(|equal| equal.len() > 1).any(|equal| {
            let real: BTreeSet<_> = equal.iter().map(|path| path.canonicalize().ok()).collect();
            let text =
                || files::text(files::read(&equal[0], limits::SOURCE_BYTES).unwrap_or_default());
            real.len() > 1 && text().contains("once")
        })
    }

    /// The default digest stands for a file that cannot be read.
    pub(crate) fn digest(&self, file: &str) -> Digest {
        let known = lock(&self.files).get(file).copied();
        known.unwrap_or_else(|| {
            let bytes = files::read(&self.context.workspace.resolve(file), limits::SOURCE_BYTES);
            let digest = bytes.map(|bytes| Digest::of_bytes(&bytes)).unwrap_or_default();
            *lock(&self.files).entry(file.to_owned()).or_insert(digest)
        })
    }

    /// Covers the contents of the files that were read, and which of their namesakes exist.
    fn of_lookups(&self, lookups: &Lookups, folders: &[&str]) -> Fingerprint {
        let namesakes = self.listings.namesakes(lookups.names(), folders.iter().copied());
        let read: Vec<_> = lookups.read.iter().collect();
        let mut parts: BTreeMap<_, _> =
            sync::map_in_shares(&read, 32, |&file| (file, self.file(file))).into_iter().collect();
        for file in &namesakes {
            parts.entry(file).or_insert_with(|| Fingerprint {
                digest: Digest::default(),
                is_settled: is_older(&self.context.workspace.resolve(file), self.began),
            });
        }
        Fingerprint::of_all(&Vec::from_iter(parts))
    }
}

fn system_key(inputs: &Inputs) -> Digest {
    Digest::of(&(&inputs.system, &inputs.own.folders))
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
