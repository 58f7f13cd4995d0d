//! What a job read, and whether that is still the same.
//!
//! Which headers a job reads is only known once it has run. So the cache keeps the *list* under the
//! job's key, and the result under a digest of what the listed files held. A result is thus only
//! ever found by a build whose files hold the same.

use std::collections::{BTreeSet, HashMap};
use std::fs::Metadata;
use std::hash::Hash;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Digest;
use super::shadows::{Listings, tails};
use crate::config::{Context, Workspace};
use crate::sync::lock;
use crate::{files, limits};

/// Macros that make the same source give other code each time.
const CLOCK_MACROS: &[&str] = &["__TIME__", "__DATE__", "__TIMESTAMP__"];

/// The files that a job read. All paths are portable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inputs {
    /// The user's files, one a line.
    own: String,
    /// The toolchain's headers, one a line. Thousands of jobs may share one list, and its digest.
    system: String,
    /// Where a new file could take the place of one of those.
    folders: Vec<String>,
    /// Names that `__has_include` asked about, one a line.
    probed: String,
    /// The result holds the path of the checkout, as debug information does.
    names_checkout: bool,
    /// The result holds the time, and is never reused.
    reads_clock: bool,
}

impl Inputs {
    /// `read` are the files, and `searched` the include folders.
    pub(crate) fn new(
        workspace: &Workspace,
        read: BTreeSet<String>,
        searched: impl IntoIterator<Item = String>,
        is_system: impl Fn(&str) -> bool,
    ) -> Self {
        let (system, own): (Vec<_>, Vec<_>) = read.into_iter().partition(|file| is_system(file));
        // `#include "x.h"` looks beside the file that says so, first.
        let parents =
            own.iter().filter_map(|file| Some(workspace.portable(Path::new(file).parent()?)));
        let folders: BTreeSet<_> = parents.chain(searched).collect();
        let (mut probed, mut reads_clock) = (BTreeSet::new(), false);
        for file in &own {
            let text = files::text(
                files::read(&workspace.resolve(file), limits::SOURCE_BYTES).unwrap_or_default(),
            );
            reads_clock |= mentions_clock(&text);
            probed.extend(probed_names(&text).map(str::to_owned));
        }
        Self {
            own: own.join("\n"),
            system: system.join("\n"),
            folders: folders.into_iter().collect(),
            probed: Vec::from_iter(probed).join("\n"),
            names_checkout: false,
            reads_clock,
        }
    }

    /// Adds what only the job knows: whether its result holds the checkout's path, and its flags.
    pub(crate) fn with(mut self, names_checkout: bool, flags: &str) -> Self {
        self.names_checkout = names_checkout;
        self.reads_clock |= mentions_clock(flags);
        self
    }

    pub(crate) fn is_reusable(&self) -> bool {
        !self.reads_clock
    }

    pub(crate) fn own_files(&self) -> impl Iterator<Item = &str> {
        self.own.lines()
    }

    pub(crate) fn system_files(&self) -> impl Iterator<Item = &str> {
        self.system.lines()
    }

    pub(crate) fn folders(&self) -> &[String] {
        &self.folders
    }

    pub(crate) fn probed_names(&self) -> impl Iterator<Item = &str> {
        self.probed.lines()
    }
}

fn mentions_clock(text: &str) -> bool {
    CLOCK_MACROS.iter().any(|name| text.contains(name))
}

fn probed_names(text: &str) -> impl Iterator<Item = &str> {
    text.split("__has_include").skip(1).filter_map(|rest| {
        let operand = rest.trim_start_matches("_next").trim_start().strip_prefix('(')?;
        let name = operand.trim_start().strip_prefix(['"', '<'])?;
        name.split(['"', '>', '\n']).next()
    })
}

/// What some files hold.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Fingerprint {
    pub(crate) digest: Digest,
    /// None has changed since the build began, so every reader of it saw what `digest` covers.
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

/// The files as one build sees them. Each is hashed once, and declared to Cargo.
pub(crate) struct Snapshot<'a> {
    context: &'a Context,
    began: SystemTime,
    files: Mutex<HashMap<String, Digest>>,
    lists: Mutex<HashMap<Digest, Fingerprint>>,
    listings: Listings<'a>,
}

impl<'a> Snapshot<'a> {
    pub(crate) fn new(context: &'a Context, began: SystemTime) -> Self {
        // File dates come from a clock that lags by a tick. Once that has passed, any change to a
        // file is dated after `began`.
        const TICK: Duration = Duration::from_millis(20);
        std::thread::sleep(TICK.saturating_sub(began.elapsed().unwrap_or_default()));
        let listings = Listings::new(&context.workspace);
        Self { context, began, files: Mutex::default(), lists: Mutex::default(), listings }
    }

    pub(crate) fn fingerprint(&self, inputs: &Inputs) -> Fingerprint {
        let Workspace { root, out_dir, .. } = &self.context.workspace;
        // A generated file is given to compilers by its full path, which `__FILE__` may then hold.
        let place = (
            inputs.names_checkout.then_some(root),
            inputs.own_files().any(Workspace::is_generated).then_some(out_dir),
        );
        let own = self.list(&inputs.own, &inputs.folders);
        let system = self.shared_list(&inputs.system, &inputs.folders);
        let probed = self.namesakes(&inputs.probed, &inputs.folders);
        Fingerprint::of_all(&[(place, own), (place, system), (place, probed)])
    }

    /// Tells Cargo of the files, and of the places where one could come to shadow them.
    pub(crate) fn watch(&self, inputs: &Inputs) {
        let Context { workspace, .. } = self.context;
        for file in inputs.own_files() {
            self.context.watch(workspace.resolve(file));
        }
        for folder in inputs.folders.iter().map(|folder| workspace.resolve(folder)) {
            // A name that leads out of the folder is not covered by watching that.
            for name in inputs.probed_names() {
                self.context.watch(folder.join(name));
            }
            if workspace.is_watchable(&folder) {
                self.context.watch(folder);
                continue;
            }
            let of_system = inputs.system_files().filter_map(|file| tails(file).last());
            for name in inputs.own_files().flat_map(tails).chain(of_system) {
                self.context.watch(folder.join(name));
            }
        }
    }

    pub(crate) fn file(&self, file: &str) -> Fingerprint {
        let path = self.context.workspace.resolve(file);
        let known = lock(&self.files).get(file).copied();
        let digest = known.unwrap_or_else(|| {
            let bytes = files::read(&path, limits::SOURCE_BYTES);
            let digest = bytes.map(|bytes| Digest::of_bytes(&bytes)).unwrap_or_default();
            lock(&self.files).insert(file.to_owned(), digest);
            digest
        });
        // Looked at last, so that a change at any time before now shows.
        let is_settled = digest != Digest::default() && is_older(&path, self.began);
        Fingerprint { digest, is_settled }
    }

    fn list(&self, list: &str, folders: &[String]) -> Fingerprint {
        let mut parts: Vec<_> = list.lines().map(|file| (file, self.file(file))).collect();
        parts.push(("", self.namesakes(list, folders)));
        Fingerprint::of_all(&parts)
    }

    fn shared_list(&self, list: &str, folders: &[String]) -> Fingerprint {
        let key = Digest::of(&(list, folders));
        let known = lock(&self.lists).get(&key).copied();
        known.unwrap_or_else(|| {
            for file in list.lines() {
                self.context.watch(file);
            }
            let fingerprint = self.list(list, folders);
            lock(&self.lists).insert(key, fingerprint);
            fingerprint
        })
    }

    /// As [`fingerprint`](Self::fingerprint), for a result that is about to be stored: the
    /// toolchain's headers are looked at again, in case they changed while it was made.
    pub(crate) fn fingerprint_afresh(&self, inputs: &Inputs) -> Fingerprint {
        lock(&self.lists).remove(&Digest::of(&(&*inputs.system, &*inputs.folders)));
        self.fingerprint(inputs)
    }

    fn namesakes(&self, list: &str, folders: &[String]) -> Fingerprint {
        let found = self.listings.namesakes(list.lines(), folders);
        Fingerprint::of_all(&found.iter().map(|file| (file, self.file(file))).collect::<Vec<_>>())
    }
}

/// Whether `file`, and the link that it may be, have not changed since `time`.
pub(crate) fn is_older(file: &Path, time: SystemTime) -> bool {
    let is_old = |metadata: Metadata| last_change(&metadata).is_some_and(|at| at < time);
    file.metadata().is_ok_and(is_old) && file.symlink_metadata().is_ok_and(is_old)
}

/// The latest time at which the file may have been changed.
fn last_change(metadata: &Metadata) -> Option<SystemTime> {
    // No program can set this date back, as some do with that of the last modification.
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
