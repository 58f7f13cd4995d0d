//! What each job cost last time, so that the longest start first and the largest get their memory.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use kernelsmith_backend::Job;
use kernelsmith_context::sync::lock;
use kernelsmith_context::{Context, variables};
use kernelsmith_exec::Costs;
use kernelsmith_exec::cache::Store;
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

/// A build is known by its package and its first source, so that its history serves every
/// checkout and profile.
#[derive(Hash)]
struct HistoryKey<'a> {
    purpose: &'static str,
    package: Option<String>,
    first_source: Option<&'a String>,
}

impl<'a> History<'a> {
    pub(crate) fn load(context: &Context, store: &'a Store, jobs: &[Job<'_>]) -> Self {
        let key = Digest::of(&HistoryKey {
            purpose: "history",
            package: context.env.text(&variables::PACKAGE_NAME),
            first_source: jobs.first().map(|job| &job.unit.origin),
        });
        let by_job = store.get(key).unwrap_or_default();
        let began = Instant::now();
        let state = State { by_job, saved: began, this_build: Timings::default() };
        Self { store, key, began, state: Mutex::new(state) }
    }

    pub(crate) fn costs(&self, title: &str) -> Costs {
        lock(&self.state).by_job.get(title).cloned().unwrap_or_default()
    }

    pub(crate) fn time(&self, title: &str) -> Option<Duration> {
        let state = lock(&self.state);
        let mut total = Duration::ZERO;
        for cost in state.by_job.get(title)?.values() {
            total += cost.time;
        }
        Some(total)
    }

    /// In milliseconds.
    pub(crate) fn weight(&self, job: &Job<'_>) -> u64 {
        if let Some(time) = self.time(&job.to_string())
            && let Ok(milliseconds) = u32::try_from(time.as_millis())
        {
            return milliseconds.into();
        }
        job.unit.size / BYTES_PER_MILLISECOND
    }

    pub(crate) fn note(&self, job: JobTiming) {
        let mut state = lock(&self.state);
        if job.commands.is_empty() {
            state.this_build.cached += 1;
            return;
        }
        // A stage that came from a cache keeps the cost of when it last ran.
        let costs = state.by_job.entry(job.title.clone()).or_default();
        for (stage, cost) in costs_of(&job.commands) {
            costs.insert(stage, cost);
        }
        state.this_build.jobs.push(job);
        if state.saved.elapsed() > SAVE_INTERVAL {
            state.saved = Instant::now();
            self.store.put(self.key, &[&state.by_job]);
        }
    }

    /// The timings of this build, if it ran any command.
    pub(crate) fn finish(self) -> Option<Timings> {
        let mut state = lock(&self.state);
        if state.this_build.jobs.is_empty() {
            return None;
        }
        self.store.put(self.key, &[&state.by_job]);
        Some(Timings { elapsed: self.began.elapsed(), ..std::mem::take(&mut state.this_build) })
    }
}

fn costs_of(commands: &[CommandTiming]) -> Costs {
    let mut costs = Costs::new();
    for command in commands {
        if command.was_stopped || command.peak_bytes.is_none() {
            continue;
        }
        let cost = costs.entry(command.stage.clone()).or_default();
        cost.time += command.elapsed;
        cost.peak_bytes = cost.peak_bytes.max(command.peak_bytes);
    }
    costs
}
