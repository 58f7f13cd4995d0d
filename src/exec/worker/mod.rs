//! One thread of work. It runs commands, caches steps and forks, each in a file of its own.

mod commands;
mod parallel;
mod steps;

use std::cell::{Cell, RefCell};

use self::parallel::Scheduling;
use self::steps::{StepCounts, Steps};
use super::log::Log;
use super::scratch::Scratch;
use super::slots::{Slot, Turn};
use super::{Digest, Executor};
use crate::config::Context;

/// What a worker is working on. The workers that it forks inherit this.
#[derive(Clone, Default)]
struct Assignment {
    /// For messages: `kernels/k.cu for sm_90`.
    subject: String,
    /// The identity of the tools, which is part of the key of every step.
    tools: Digest,
    /// The expected time in milliseconds, by which the scheduler orders work.
    weight: u64,
}

/// Holds one slot of the scheduler.
pub(crate) struct Worker<'a> {
    pub(crate) scratch: Scratch<'a>,
    pub(crate) log: Log,
    executor: &'a Executor<'a>,
    slot: Cell<Option<Slot>>,
    assignment: RefCell<Assignment>,
    step_counts: Cell<StepCounts>,
}

impl<'a> Worker<'a> {
    pub(super) fn first(executor: &'a Executor<'a>) -> Self {
        let slot = executor.slots.wait(executor.slots.enqueue(Turn::Usual, 0));
        Self::new(executor, slot, Assignment::default())
    }

    fn new(executor: &'a Executor<'a>, slot: Slot, assignment: Assignment) -> Self {
        Self {
            scratch: executor.scratch.scratch(),
            log: Log::new(executor.dumping),
            executor,
            slot: Cell::new(Some(slot)),
            assignment: RefCell::new(assignment),
            step_counts: Cell::default(),
        }
    }

    pub(crate) fn context(&self) -> &'a Context {
        self.executor.context
    }

    /// Says what is worked on from now, and with which tools.
    pub(crate) fn assign(&self, subject: String, tools: Digest) {
        let mut assignment = self.assignment.borrow_mut();
        (assignment.subject, assignment.tools) = (subject, tools);
    }

    pub(crate) fn steps(&self) -> Steps<'_> {
        Steps(self)
    }

    pub(crate) fn scheduling(&self) -> Scheduling<'_> {
        Scheduling(self)
    }
}
