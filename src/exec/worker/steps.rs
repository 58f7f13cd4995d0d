//! Parts of a job that are cached by themselves.

use std::hash::Hash;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Worker;
use crate::error::Result;
use crate::exec::{Digest, cache};

/// How many of a job's steps came from the cache.
#[derive(Clone, Copy, Default)]
pub(super) struct StepCounts {
    hits: u32,
    misses: u32,
}

/// A worker's use of the cache.
#[derive(Clone, Copy)]
pub(crate) struct Steps<'a>(pub(super) &'a Worker<'a>);

impl Steps<'_> {
    /// Does `work`, unless the cache has its result for the same `key` and tools. Either way, its
    /// commands and their output are logged. `key` must cover all that `work` depends on.
    pub(crate) fn run<T>(self, key: impl Hash, work: impl FnOnce() -> Result<T>) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        self.run_and_keep_if(key, work, |_| true)
    }

    /// As [`run`](Self::run), but a fresh result is only stored if `may_keep` accepts it.
    pub(crate) fn run_and_keep_if<T>(
        self,
        key: impl Hash,
        work: impl FnOnce() -> Result<T>,
        may_keep: impl FnOnce(&T) -> bool,
    ) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        let Worker { executor, log, assignment, .. } = self.0;
        let key = Digest::of(&(assignment.borrow().tools, std::any::type_name::<T>(), key));
        if let Some((value, record)) = executor.store.get(key) {
            self.count(StepCounts { hits: 1, misses: 0 });
            log.append(record);
            return Ok(value);
        }
        self.count(StepCounts { hits: 0, misses: 1 });
        let (result, record) = log.capture(work);
        if let Ok(value) = &result
            && may_keep(value)
        {
            executor.store.put(key, &(value, &record));
        }
        log.append(record);
        result
    }

    /// Whether it pays to compute a step's key. It does not with the cache off, or for a dump, which
    /// needs the work done.
    pub(crate) fn can_skip_work(self) -> bool {
        self.0.executor.store.is_on() && !self.0.executor.dumping
    }

    /// Whether none of `files` has changed since the build began.
    pub(crate) fn are_unchanged(self, files: &[PathBuf]) -> bool {
        let (root, began) = (&self.0.context().workspace.root, self.0.executor.began);
        files.iter().all(|file| cache::is_older(&root.join(file), began))
    }

    /// Whether there were steps, and all were cache hits.
    pub(crate) fn all_were_cached(self) -> bool {
        matches!(self.0.step_counts.get(), StepCounts { hits: 1.., misses: 0 })
    }

    pub(super) fn count(self, more: StepCounts) {
        let StepCounts { hits, misses } = self.0.step_counts.get();
        self.0.step_counts.set(StepCounts { hits: hits + more.hits, misses: misses + more.misses });
    }
}
