//! Guessing how long each job takes, so that the longest can start first.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::backend::Job;
use crate::exec::Digest;
use crate::exec::cache::Store;

/// About what an optimising compiler gets through, to put sizes and times on one scale.
const BYTES_PER_MILLISECOND: u64 = 8;

/// The milliseconds that each job of a build took when it was last compiled.
pub(super) struct Timings {
    key: Digest,
    by_job: BTreeMap<String, u64>,
    has_changed: bool,
}

impl Timings {
    /// A build is known by its first source, so that its times serve every checkout and profile.
    pub(super) fn load(store: &Store, jobs: &[Job<'_>]) -> Self {
        let key = Digest::of(&("timings", jobs.first().map(|job| &job.unit.source)));
        Self { key, by_job: store.get(key).unwrap_or_default(), has_changed: false }
    }

    pub(super) fn weight(&self, job: &Job<'_>) -> u64 {
        self.by_job.get(&job.to_string()).copied().unwrap_or(job.unit.size / BYTES_PER_MILLISECOND)
    }

    pub(super) fn note(&mut self, job: &Job<'_>, took: Duration) {
        self.by_job.insert(job.to_string(), took.as_millis().try_into().unwrap_or(u32::MAX).into());
        self.has_changed = true;
    }

    pub(super) fn save(&self, store: &Store) {
        if self.has_changed {
            store.put(self.key, &self.by_job);
        }
    }
}
