//! What a worker holds: its slot, its assignment and its log.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use kernelsmith_context::Context;
use kernelsmith_model::Digest;
use kernelsmith_model::protocol::CommandTiming;

use super::raw_result::RawResult;
use crate::account::{Account, Costs};
use crate::cache::Store;
use crate::executor::Executor;
use crate::log::Log;
use crate::scratch::Scratch;
use crate::slots::{Slot, Turn};

/// What a worker is working on. The workers that it forks inherit this.
#[derive(Clone, Default)]
pub(super) struct Assignment {
    /// For messages: `kernels/k.cu for sm_90`.
    pub(super) subject: String,
    /// The identity of the tools, which is part of the key of every step.
    pub(super) tools: Digest,
    /// The same without any path or date, for the keys of reusable commands.
    pub(super) portable_tools: Digest,
    /// The expected time in milliseconds, by which the scheduler orders work.
    pub(super) weight: u64,
    pub(super) account: Arc<Account>,
}

/// How many of a job's steps came from the cache.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct StepCounts {
    pub(super) hits: u32,
    pub(super) misses: u32,
}

impl StepCounts {
    pub(super) const HIT: Self = Self { hits: 1, misses: 0 };
    pub(super) const MISS: Self = Self { hits: 0, misses: 1 };
}

/// Holds one slot of the scheduler.
pub struct Worker<'a> {
    pub scratch: Scratch<'a>,
    pub log: Log,
    pub(super) executor: &'a Executor<'a>,
    pub(super) slot: Cell<Option<Slot>>,
    pub(super) assignment: RefCell<Assignment>,
    pub(super) step_counts: Cell<StepCounts>,
    /// Inside a step: the results of its reusable commands, which are stored if the step is.
    pub(super) unconfirmed: RefCell<Option<Vec<(Digest, RawResult)>>>,
}

impl Executor<'_> {
    /// The worker for the build script's own thread.
    pub fn worker(&self) -> Worker<'_> {
        let slot = self.slots.wait(self.slots.enqueue(Turn::Usual, 0));
        Worker::new(self, slot, Assignment::default())
    }
}

impl<'a> Worker<'a> {
    pub(super) fn new(executor: &'a Executor<'a>, slot: Slot, assignment: Assignment) -> Self {
        Self {
            scratch: executor.scratch.scratch(),
            log: Log::new(executor.dumping),
            executor,
            slot: Cell::new(Some(slot)),
            assignment: RefCell::new(assignment),
            step_counts: Cell::default(),
            unconfirmed: RefCell::default(),
        }
    }

    /// Gives the slot up, and waits for the next one in this `turn`.
    pub(super) fn queue_again(&self, turn: Turn, weight: u64) {
        let slots = &self.executor.slots;
        let ticket = slots.enqueue(turn, weight);
        self.slot.take();
        self.slot.set(Some(slots.wait(ticket)));
    }

    pub fn context(&self) -> &'a Context {
        self.executor.context
    }

    pub fn lasting_store(&self) -> &'a Store {
        &self.executor.lasting_store
    }

    /// Says what is worked on from now, and with which tools.
    pub fn assign(&self, subject: String, tools: Digest) {
        let mut assignment = self.assignment.borrow_mut();
        assignment.subject = subject;
        assignment.tools = tools;
        assignment.portable_tools = tools;
    }

    /// Lets reusable commands share their results with every machine that has these tools.
    pub fn assign_portable_tools(&self, tools: Digest) {
        self.assignment.borrow_mut().portable_tools = tools;
    }

    /// Charges the commands from now on to a new account.
    pub fn open_account(&self, last_time: Costs) {
        self.assignment.borrow_mut().account = Arc::new(Account::new(last_time));
    }

    /// The commands that have been charged to the account.
    pub fn spent(&self) -> Vec<CommandTiming> {
        self.assignment.borrow().account.spent()
    }
}
