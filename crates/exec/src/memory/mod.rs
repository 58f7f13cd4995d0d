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
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use kernelsmith_context::sync::lock;
use kernelsmith_model::SortedMap;

pub(crate) use self::processes::ProcessTree;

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

pub(crate) struct Memory {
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
    /// What its input, or an attempt that was stopped, has shown.
    at_least: u64,
    /// How many other commands may run beside it.
    most_beside: usize,
}

#[derive(Default)]
struct State {
    issued: u64,
    /// Oldest first.
    running: SortedMap<u64, Running>,
    waiting: SortedMap<Place, Demand>,
    /// By stage, the sorted peaks of the commands that have finished.
    peaks: SortedMap<String, Vec<u64>>,
    /// The command that last gave way.
    last_stopped: Option<Stopped>,
}

/// A place in the queue: heaviest first, then first come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    weight: Reverse<u64>,
    number: u64,
}

struct Stopped {
    time: Instant,
    bytes: u64,
}

/// What one more command could have.
struct Room {
    /// How many commands would run beside it.
    beside: usize,
    /// Whether all of those allow one more beside them.
    is_allowed: bool,
    /// `None` if there is no limit. One command may always run, however short memory is.
    bytes: Option<u64>,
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
    pub(crate) fn new(stage: String, last_peak: Option<u64>, at_least: u64) -> Self {
        Self { stage, last_peak, at_least, most_beside: usize::MAX }
    }
}

impl Memory {
    pub(crate) fn new(budget: Option<u64>) -> Self {
        Self::with(budget, system::available)
    }

    fn with(budget: Option<u64>, available: fn() -> Option<u64>) -> Self {
        Self { budget, available, state: Mutex::default(), changed: Condvar::new() }
    }

    /// A lease, if there is room now.
    pub(crate) fn try_lease(&self, demand: &Demand) -> Option<Lease<'_>> {
        let mut state = lock(&self.state);
        if !state.fits(demand, &self.room(&state)) {
            return None;
        }
        Some(self.grant(&mut state, demand))
    }

    /// Blocks until there is room, and no heavier command that waits could use it.
    pub(crate) fn lease(&self, demand: &Demand, weight: u64) -> Lease<'_> {
        let mut state = lock(&self.state);
        state.issued += 1;
        let place = Place { weight: Reverse(weight), number: state.issued };
        state.waiting.insert(place, demand.clone());
        loop {
            if state.first_that_fits(&self.room(&state)) == Some(place) {
                state.waiting.remove(&place);
                self.changed.notify_all();
                return self.grant(&mut state, demand);
            }
            let woken = self.changed.wait_timeout(state, POLL_INTERVAL);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn room(&self, state: &State) -> Room {
        let beside = state.running.len();
        let mut is_allowed = true;
        let mut bytes = if beside == 0 { None } else { self.free(state, 0) };
        for other in state.running.values() {
            is_allowed &= other.demand.most_beside >= beside;
            if let Some(bytes) = &mut bytes {
                let growth =
                    state.expected(&other.demand).max(other.peak).saturating_sub(other.bytes);
                *bytes = bytes.saturating_sub(growth);
            }
        }
        Room { beside, is_allowed, bytes }
    }

    /// The bytes that are left, counting those that the system is still `reclaiming`. `None` if
    /// there is no telling.
    fn free(&self, state: &State, reclaiming: u64) -> Option<u64> {
        let of_machine = ((self.available)()? + reclaiming).saturating_sub(MARGIN);
        let Some(mut of_budget) = self.budget else { return Some(of_machine) };
        for command in state.running.values() {
            of_budget = of_budget.saturating_sub(command.bytes);
        }
        Some(of_budget.min(of_machine))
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
    fn fits(&self, demand: &Demand, room: &Room) -> bool {
        room.is_allowed
            && room.beside <= demand.most_beside
            && room.bytes.is_none_or(|bytes| self.expected(demand) <= bytes)
    }

    fn first_that_fits(&self, room: &Room) -> Option<Place> {
        for (place, demand) in &self.waiting {
            if self.fits(demand, room) {
                return Some(*place);
            }
        }
        None
    }

    fn expected(&self, demand: &Demand) -> u64 {
        let peak = match demand.last_peak {
            Some(peak) => peak,
            None => self.typical_peak(&demand.stage).max(FIRST_GUESS),
        };
        peak.max(demand.at_least)
    }

    /// The upper quartile of the finished commands' peaks, or what the running ones have reached if
    /// that is more. With the maximum, one giant would make a thousand small files wait in line.
    fn typical_peak(&self, stage: &str) -> u64 {
        let mut peaks = self.peaks.get(stage).cloned().unwrap_or_default();
        let of_finished = upper_quartile(&peaks);
        for command in self.running.values() {
            if command.demand.stage == stage {
                insert_sorted(&mut peaks, command.peak);
            }
        }
        of_finished.max(upper_quartile(&peaks))
    }

    /// The youngest of the commands that hold much, unless it is the only one.
    fn next_to_give_way(&self) -> Option<u64> {
        let mut count = 0;
        let mut youngest = None;
        for (number, command) in &self.running {
            if command.bytes > NEGLIGIBLE {
                count += 1;
                youngest = Some(*number);
            }
        }
        if count > 1 { youngest } else { None }
    }

    /// What a stopped command held, while the system may not have it back yet.
    fn reclaiming(&self) -> u64 {
        match &self.last_stopped {
            Some(stopped) if stopped.time.elapsed() < RECLAIMING => stopped.bytes,
            _ => 0,
        }
    }
}

fn upper_quartile(sorted: &[u64]) -> u64 {
    sorted.get(sorted.len() * 3 / 4).copied().unwrap_or(0)
}

fn insert_sorted(sorted: &mut Vec<u64>, value: u64) {
    sorted.insert(sorted.partition_point(|other| *other < value), value);
}

impl Lease<'_> {
    /// Notes what the command holds now. Returns whether it must give way to older ones.
    pub(crate) fn must_give_way(&self, bytes: u64) -> bool {
        let mut state = lock(&self.memory.state);
        if let Some(own) = state.running.get_mut(&self.number) {
            own.bytes = bytes;
            own.peak = own.peak.max(bytes);
        }
        state.next_to_give_way() == Some(self.number)
            && self.memory.free(&state, state.reclaiming()) == Some(0)
    }

    /// For a command that ran to its end, and whose peak says what its siblings will take.
    pub(crate) fn finish(self) {
        let mut state = lock(&self.memory.state);
        if let Some(Running { demand, peak, .. }) = state.running.remove(&self.number) {
            insert_sorted(state.peaks.entry(demand.stage).or_default(), peak);
        }
    }

    /// For a command that gave way: its demand for the next attempt.
    pub(crate) fn give_way(self) -> Option<Demand> {
        let mut state = lock(&self.memory.state);
        let Running { demand, bytes, peak, .. } = state.running.remove(&self.number)?;
        state.last_stopped = Some(Stopped { time: Instant::now(), bytes });
        // It was still growing, so room for as much again would only have it stopped again.
        Some(Demand { at_least: peak + peak / 4, ..demand })
    }

    /// For a command that ran out of memory: its demand for an attempt with half as many commands
    /// beside it. `None` if it ran alone.
    pub(crate) fn with_fewer_beside(self) -> Option<Demand> {
        let Running { demand, peak, most_seen_beside, .. } =
            lock(&self.memory.state).running.remove(&self.number)?;
        if most_seen_beside == 0 {
            return None;
        }
        let at_least = demand.at_least.max(peak);
        Some(Demand { at_least, most_beside: most_seen_beside / 2, ..demand })
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        lock(&self.memory.state).running.remove(&self.number);
        self.memory.changed.notify_all();
    }
}
