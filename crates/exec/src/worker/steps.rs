//! Parts of a job that are cached by themselves.

use std::hash::Hash;
use std::path::PathBuf;

use kernelsmith_model::binary::Binary;
use kernelsmith_model::{Digest, Result};

use super::raw_result::RawResult;
use super::state::{StepCounts, Worker};
use crate::cache;
use crate::record::Record;

#[derive(Hash)]
struct StepKey {
    tools: Digest,
    /// Keeps apart the steps that have the same inputs.
    result_type: &'static str,
    inputs: Digest,
}

/// A worker's use of the cache.
#[derive(Clone, Copy)]
pub struct Steps<'a>(pub(super) &'a Worker<'a>);

impl Worker<'_> {
    pub fn steps(&self) -> Steps<'_> {
        Steps(self)
    }
}

impl Steps<'_> {
    /// Does `work`, unless the cache has its result for the same `key` and tools. Either way, its
    /// commands and their output are logged. `key` must cover all that `work` depends on.
    pub fn run<T>(self, key: impl Hash, work: impl FnOnce() -> Result<T>) -> Result<T>
    where
        T: Binary,
    {
        self.run_and_keep_if(key, work, |_| true)
    }

    /// As [`run`](Self::run), but a fresh result is only stored if `may_keep` accepts it.
    pub fn run_and_keep_if<T>(
        self,
        key: impl Hash,
        work: impl FnOnce() -> Result<T>,
        may_keep: impl FnOnce(&T) -> bool,
    ) -> Result<T>
    where
        T: Binary,
    {
        let key = self.key(std::any::type_name::<T>(), Digest::of(&key));
        if let Some((value, record)) = self.0.executor.store.get(key) {
            self.count(StepCounts::HIT);
            self.0.log.append(record);
            return Ok(value);
        }
        let counts_before = self.0.step_counts.get();
        let mut is_kept = false;
        let may_keep = |value: &T| {
            is_kept = may_keep(value);
            is_kept
        };
        let (result, record) = self.0.log.capture(|| self.confirming(work, may_keep));
        match &result {
            Ok(value) if is_kept => self.finish(key, counts_before, Some(value), record),
            _ => self.finish(key, counts_before, None, record),
        }
        result
    }

    fn key(self, result_type: &'static str, inputs: Digest) -> Digest {
        Digest::of(&StepKey { tools: self.0.assignment.borrow().tools, result_type, inputs })
    }

    /// Counts and logs a step that has run, and stores its value if that is to be `kept`.
    fn finish(
        self,
        key: Digest,
        counts_before: StepCounts,
        kept: Option<&dyn Binary>,
        record: Record,
    ) {
        // A step that only read the results of reusable commands has compiled nothing.
        if self.0.step_counts.get() == counts_before {
            self.count(StepCounts::MISS);
        }
        if let Some(value) = kept {
            self.0.executor.store.put(key, &[value, &record]);
        }
        self.0.log.append(record);
    }

    /// Does `work`, and stores the results of its reusable commands only if it succeeds and
    /// `may_keep` accepts it. An output that could not be read may come from a passing fault.
    pub fn confirming<T>(
        self,
        work: impl FnOnce() -> Result<T>,
        may_keep: impl FnOnce(&T) -> bool,
    ) -> Result<T> {
        let outer = self.0.unconfirmed.replace(Some(Vec::new()));
        let result = work();
        let made = self.0.unconfirmed.replace(outer);
        if let Ok(value) = &result
            && may_keep(value)
            && let Some(made) = &made
        {
            self.store_raw(made);
        }
        result
    }

    fn store_raw(self, results: &[(Digest, RawResult)]) {
        for (key, raw) in results {
            self.0.executor.lasting_store.put(*key, &[raw]);
        }
    }

    pub(super) fn keep_raw(self, key: Digest, raw: RawResult) {
        match &mut *self.0.unconfirmed.borrow_mut() {
            Some(unconfirmed) => unconfirmed.push((key, raw)),
            None => self.0.executor.lasting_store.put(key, &[&raw]),
        }
    }

    /// Whether it pays to compute a key. It does not with no cache and no launcher, or for a dump,
    /// which needs the work done.
    pub fn can_reuse(self) -> bool {
        let executor = self.0.executor;
        (executor.store.is_on() || executor.launcher.is_wanted()) && !executor.dumping
    }

    /// Whether none of `files` has changed since the build began.
    pub fn are_unchanged(self, files: &[PathBuf]) -> bool {
        let root = &self.0.context().workspace.root;
        let began = self.0.executor.began();
        files.iter().all(|file| cache::is_older(&root.join(file), began))
    }

    /// Does `work`, whose steps have no say in whether the job counts as cached.
    pub fn uncounted<T>(self, work: impl FnOnce() -> T) -> T {
        let before = self.0.step_counts.get();
        let result = work();
        self.0.step_counts.set(before);
        result
    }

    /// Whether there were steps, and all were cache hits.
    pub fn all_were_cached(self) -> bool {
        matches!(self.0.step_counts.get(), StepCounts { hits: 1.., misses: 0 })
    }

    pub(super) fn count(self, more: StepCounts) {
        let StepCounts { hits, misses } = self.0.step_counts.get();
        self.0.step_counts.set(StepCounts { hits: hits + more.hits, misses: misses + more.misses });
    }
}
