//! Shares memory out among the commands of a build.
//!
//! A command starts when there is room for what it is expected to take, beside what the running
//! ones are still expected to grow by. The expectation may be wrong, so when memory runs out, the
//! youngest command gives way before the OOM killer chooses, and starts again later.

mod processes;
mod system;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use kernelsmith_model::{SortedMap, sorted};

pub(crate) use self::processes::ProcessTree;
use kernelsmith_context::sync::lock;

/// What a command is expected to take while nothing says that it takes more.
const FIRST_GUESS: u64 = 256 << 20;
/// What is left to the rest of the machine, and for the growth between two samples.
const MARGIN: u64 = 512 << 20;
/// Stopping a command that holds less than this would not help.
const NEGLIGIBLE: u64 = 32 << 20;
/// How long the system may take to reclaim the memory of a command that was stopped.
const RECLAIMING: Duration = Duration::from_millis(500);
/// Nothing signals that another program has freed memory, so waiters poll this often.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub struct Memory {
    /// The user's limit for all commands together.
    budget: Option<u64>,
    available: fn() -> Option<u64>,
    state: Mutex<State>,
    changed: Condvar,
}

/// What is known of a command's needs before it runs.
#[derive(Clone, Debug)]
pub(crate) struct Demand {
    /// Commands of the same stage are siblings.
    stage: String,
    /// Its peak in an earlier build.
    last_peak: Option<u64>,
    /// What an attempt that was stopped has shown.
    at_least: u64,
    /// How many other commands may run beside it.
    most_beside: usize,
}

#[derive(Default)]
struct State {
    issued: u64,
    /// Oldest first.
    running: SortedMap<u64, Running>,
    /// Heaviest first.
    waiting: SortedMap<(Reverse<u64>, u64), Demand>,
    /// By stage, the sorted peaks of the commands that have finished.
    peaks: HashMap<String, Vec<u64>>,
    /// When a command last gave way, and what it held.
    reclaiming: Option<(Instant, u64)>,
}

struct Running {
    demand: Demand,
    bytes: u64,
    peak: u64,
    most_seen_beside: usize,
}

/// The right of one command to run, until this is dropped.
pub(crate) struct Lease<'a> {
    memory: &'a Memory,
    number: u64,
}

impl Demand {
    pub(crate) fn new(stage: String, last_peak: Option<u64>) -> Self {
        Self { stage, last_peak, at_least: 0, most_beside: usize::MAX }
    }
}

impl Memory {
    pub fn new(budget: Option<u64>) -> Self {
        Self::with(budget, system::available)
    }

    fn with(budget: Option<u64>, available: fn() -> Option<u64>) -> Self {
        Self { budget, available, state: Mutex::default(), changed: Condvar::new() }
    }

    /// A lease, if there is room now.
    pub(crate) fn try_lease(&self, demand: &Demand) -> Option<Lease<'_>> {
        let mut state = lock(&self.state);
        let fits = self.fitting(&state)(demand);
        fits.then(|| self.grant(&mut state, demand))
    }

    /// Blocks until there is room, and no heavier command that waits could use it.
    pub(crate) fn lease(&self, demand: &Demand, weight: u64) -> Lease<'_> {
        let mut state = lock(&self.state);
        state.issued += 1;
        let place = (Reverse(weight), state.issued);
        state.waiting.insert(place, demand.clone());
        loop {
            let is_next = {
                let fits = self.fitting(&state);
                state.waiting.iter().find(|(_, it)| fits(it)).is_some_and(|(at, _)| *at == place)
            };
            if is_next {
                state.waiting.remove(&place);
                self.changed.notify_all();
                return self.grant(&mut state, demand);
            }
            let woken = self.changed.wait_timeout(state, POLL_INTERVAL);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Tells whether a command may start. One always may, however short memory is.
    fn fitting<'s>(&self, state: &'s State) -> impl Fn(&Demand) -> bool + use<'s> {
        let running = state.running.values();
        let beside = state.running.len();
        let has_place = running.clone().all(|other| other.demand.most_beside >= beside);
        let growth =
            |it: &Running| state.expected(&it.demand).max(it.peak).saturating_sub(it.bytes);
        let free = (beside > 0).then(|| self.free(state, 0)).flatten();
        let room = free.map(|free| free.saturating_sub(running.map(growth).sum()));
        move |demand| {
            has_place
                && beside <= demand.most_beside
                && room.is_none_or(|room| state.expected(demand) <= room)
        }
    }

    /// `None` if there is no telling.
    fn free(&self, state: &State, reclaiming: u64) -> Option<u64> {
        let held = state.running.values().map(|it| it.bytes).sum();
        let of_machine = (self.available)().map(|it| (it + reclaiming).saturating_sub(MARGIN))?;
        Some(self.budget.map_or(of_machine, |budget| budget.saturating_sub(held).min(of_machine)))
    }

    fn grant(&self, state: &mut State, demand: &Demand) -> Lease<'_> {
        state.issued += 1;
        let number = state.issued;
        let beside = state.running.len();
        let new = Running { demand: demand.clone(), bytes: 0, peak: 0, most_seen_beside: 0 };
        state.running.insert(number, new);
        for running in state.running.values_mut() {
            running.most_seen_beside = running.most_seen_beside.max(beside);
        }
        Lease { memory: self, number }
    }
}

impl State {
    fn expected(&self, demand: &Demand) -> u64 {
        let guess = || self.typical_peak(&demand.stage).max(FIRST_GUESS);
        demand.last_peak.unwrap_or_else(guess).max(demand.at_least)
    }

    /// The upper quartile of the finished commands' peaks, or what the running ones have reached if
    /// that is more. With the maximum, one giant would make a thousand small files wait in line.
    fn typical_peak(&self, stage: &str) -> u64 {
        let upper_quartile = |sorted: &[u64]| sorted.get(sorted.len() * 3 / 4).copied();
        let finished = self.peaks.get(stage).map_or(&[][..], Vec::as_slice);
        let siblings = self.running.values().filter(|it| it.demand.stage == stage);
        let mut all: Vec<_> = siblings.map(|it| it.peak).collect();
        all.extend_from_slice(finished);
        sorted::sort(&mut all);
        upper_quartile(finished).max(upper_quartile(&all)).unwrap_or(0)
    }
}

impl Lease<'_> {
    /// Notes what the command holds now. Returns whether it must give way to older ones.
    pub(crate) fn must_give_way(&self, bytes: u64) -> bool {
        let mut state = lock(&self.memory.state);
        if let Some(own) = state.running.get_mut(&self.number) {
            (own.bytes, own.peak) = (bytes, own.peak.max(bytes));
        }
        let mut large = state.running.iter().filter(|(_, it)| it.bytes > NEGLIGIBLE);
        let is_youngest = large.clone().last().is_some_and(|(number, _)| *number == self.number);
        let reclaiming = state.reclaiming.filter(|(since, _)| since.elapsed() < RECLAIMING);
        is_youngest
            && large.next().is_some()
            && self.memory.free(&state, reclaiming.map_or(0, |(_, bytes)| bytes)) == Some(0)
    }

    /// For a command that ran to its end, and whose peak says what its siblings will take.
    pub(crate) fn finish(self) {
        let mut state = lock(&self.memory.state);
        if let Some(Running { demand, peak, .. }) = state.running.remove(&self.number) {
            let peaks = state.peaks.entry(demand.stage).or_default();
            peaks.insert(peaks.partition_point(|other| *other < peak), peak);
        }
    }

    /// For a command that gave way: its demand for the next attempt.
    pub(crate) fn give_way(self) -> Option<Demand> {
        let mut state = lock(&self.memory.state);
        let Running { demand, bytes, peak, .. } = state.running.remove(&self.number)?;
        state.reclaiming = Some((Instant::now(), bytes));
        // It was still growing, so room for as much again would only have it stopped again.
        Some(Demand { at_least: peak + peak / 4, ..demand })
    }

    /// For a command that ran out of memory: its demand for an attempt with half as many commands
    /// beside it. `None` if it ran alone.
    pub(crate) fn with_fewer_beside(self) -> Option<Demand> {
        let Running { demand, peak, most_seen_beside, .. } =
            lock(&self.memory.state).running.remove(&self.number)?;
        let most_beside = most_seen_beside / 2;
        let at_least = demand.at_least.max(peak);
        (most_seen_beside > 0).then_some(Demand { at_least, most_beside, ..demand })
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        lock(&self.memory.state).running.remove(&self.number);
        self.memory.changed.notify_all();
    }
}
