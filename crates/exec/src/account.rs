//! What the commands of one job cost last time, and what they cost now.

use std::sync::Mutex;
use std::time::Duration;

use kernelsmith_context::sync::lock;
use kernelsmith_model::protocol::CommandTiming;
use kernelsmith_model::{SortedMap, impl_binary};

/// By stage, what a job's commands took when they last ran.
pub type Costs = SortedMap<String, Cost>;

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// Of all the stage's commands together.
    pub time: Duration,
    /// Of the largest of them.
    pub peak_bytes: Option<u64>,
}

impl_binary!(Cost { time, peak_bytes });

/// Shared by all the workers of a job.
#[derive(Default)]
pub(crate) struct Account {
    last_time: Costs,
    spent: Mutex<Vec<CommandTiming>>,
    held_bytes: Mutex<u64>,
}

impl Account {
    pub(crate) fn new(last_time: Costs) -> Self {
        Self { last_time, ..Self::default() }
    }

    pub(crate) fn spent(&self) -> Vec<CommandTiming> {
        lock(&self.spent).clone()
    }

    pub(crate) fn has_history(&self) -> bool {
        !self.last_time.is_empty()
    }

    pub(crate) fn last_peak(&self, stage: &str) -> Option<u64> {
        self.last_time.get(stage)?.peak_bytes
    }

    /// Notes that a command which held `before` bytes now holds `now`. Returns what all commands hold.
    pub(crate) fn hold(&self, before: u64, now: u64) -> u64 {
        let mut held = lock(&self.held_bytes);
        *held = *held - before + now;
        *held
    }

    pub(crate) fn charge(&self, command: CommandTiming) {
        lock(&self.spent).push(command);
    }
}
