//! What each job cost last time, so that the longest start first and the largest get their memory.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use kernelsmith_backend::Job;
use kernelsmith_context::sync::lock;
use kernelsmith_context::{Context, variables};
use kernelsmith_exec::cache::Store;
use kernelsmith_exec::{Cost, Costs};
use kernelsmith_model::protocol::{CommandTiming, JobTiming, Timings};
use kernelsmith_model::{Digest, SortedMap};

/// About what an optimising compiler gets through, to put sizes and times on one scale.
const BYTES_PER_MILLISECOND: u64 = 8;
/// The history is saved this often, so that an interrupted build has taught the next.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct History<'a> {
    store: &'a Store,
    key: Digest,
    began: Instant,
    state: Mutex<State>,
}

struct State {
    by_job: SortedMap<String, Costs>,
    saved: Instant,
    this_build: Timings,
}

impl<'a> History<'a> {
    /// A build is known by its package and its first source, so that its history serves every
    /// checkout and profile.
    pub(crate) fn load(context: &Context, store: &'a Store, jobs: &[Job<'_>]) -> Self {
        let package = context.env.text(&variables::PACKAGE_NAME);
        let key = Digest::of(&("history", package, jobs.first().map(|job| &job.unit.origin)));
        let by_job = store.get(key).unwrap_or_default();
        let began = Instant::now();
        let state = State { by_job, saved: began, this_build: Timings::default() };
        Self { store, key, began, state: Mutex::new(state) }
    }

    pub(crate) fn costs(&self, title: &str) -> Costs {
        lock(&self.state).by_job.get(title).cloned().unwrap_or_default()
    }

    pub(crate) fn time(&self, title: &str) -> Option<Duration> {
        Some(lock(&self.state).by_job.get(title)?.values().map(|cost| cost.time).sum())
    }

    /// In milliseconds.
    pub(crate) fn weight(&self, job: &Job<'_>) -> u64 {
        let known = self.time(&job.to_string()).and_then(|it| u32::try_from(it.as_millis()).ok());
        known.map_or(job.unit.size / BYTES_PER_MILLISECOND, u64::from)
    }

    pub(crate) fn note(&self, job: JobTiming) {
        let mut state = lock(&self.state);
        if job.commands.is_empty() {
            state.this_build.cached += 1;
            return;
        }
        // A stage that came from a cache keeps the cost of when it last ran.
        state.by_job.entry(job.title.clone()).or_default().extend(costs_of(&job.commands));
        state.this_build.jobs.push(job);
        if state.saved.elapsed() > SAVE_INTERVAL {
            state.saved = Instant::now();
            self.store.put(self.key, &[&state.by_job]);
        }
    }

    /// The timings of this build, if it ran any command.
    pub(crate) fn finish(self) -> Option<Timings> {
        let mut state = lock(&self.state);
        (!state.this_build.jobs.is_empty()).then(|| {
            self.store.put(self.key, &[&state.by_job]);
            Timings { elapsed: self.began.elapsed(), ..std::mem::take(&mut state.this_build) }
        })
    }
}

fn costs_of(commands: &[CommandTiming]) -> Costs {
    let mut costs = Costs::new();
    for command in commands.iter().filter(|it| !it.was_stopped && it.peak_bytes.is_some()) {
        let Cost { time, peak_bytes } = costs.entry(command.stage.clone()).or_default();
        (*time, *peak_bytes) = (*time + command.elapsed, command.peak_bytes.max(*peak_bytes));
    }
    costs
}
