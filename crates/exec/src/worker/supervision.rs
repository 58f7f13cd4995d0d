//! Runs a command within the build's memory, and again if it ran out.

use std::io;
use std::time::{Duration, Instant};

use kernelsmith_model::protocol::{CommandTiming, Event};

use super::state::{Assignment, Worker};
use crate::command::{Command, Route};
use crate::executor::Executor;
use crate::memory::{Demand, Lease, ProcessTree};
use crate::process::{self, Output, Surroundings, Verdict};
use crate::slots::Turn;

/// How often a command is reported, and how often sccache's compiler is searched for.
const SELDOM: Duration = Duration::from_secs(1);
const RAN_OUT_OF_MEMORY: &str = "a compiler ran out of memory, and was run again with fewer beside it; \
                                 KERNELSMITH_MEMORY or KERNELSMITH_JOBS can prevent that";

impl<'a> Worker<'a> {
    pub(super) fn supervise(
        &self,
        command: &Command,
        around: &Surroundings<'_>,
    ) -> io::Result<Output> {
        if command.route == Route::Cluster {
            self.run_remotely(command, around)
        } else {
            self.run_within_memory(command, around)
        }
    }

    /// A command on another machine needs neither a slot nor memory here.
    fn run_remotely(&self, command: &Command, around: &Surroundings<'_>) -> io::Result<Output> {
        let Assignment { account, weight, .. } = self.assignment.borrow().clone();
        self.slot.take();
        let result = self.attempt(command, around, None, Duration::ZERO);
        self.queue_again(Turn::Resumed, weight);
        let (output, timing) = result?;
        account.charge(timing);
        Ok(output)
    }

    fn run_within_memory(
        &self,
        command: &Command,
        around: &Surroundings<'_>,
    ) -> io::Result<Output> {
        let Assignment { account, weight, .. } = self.assignment.borrow().clone();
        let stage = command.stage();
        let last_peak = account.last_peak(&stage);
        let mut demand = Demand::new(stage, last_peak, command.least_bytes);
        let mut ran_out_before = false;
        loop {
            let queued = Instant::now();
            let lease = self.lease(command, &demand, weight);
            let (output, timing) = self.attempt(command, around, Some(&lease), queued.elapsed())?;
            let next_demand = if timing.was_stopped {
                lease.give_way()
            } else if !output.succeeded() && output.ran_out_of_memory() {
                ran_out_before = true;
                lease.with_fewer_beside()
            } else {
                // Only now is it clear that the failure was not an error that quotes those words.
                if ran_out_before && output.succeeded() {
                    self.context().notice(RAN_OUT_OF_MEMORY);
                }
                // A hit in sccache says nothing of what a miss would take.
                if timing.peak_bytes.is_some() {
                    lease.finish();
                }
                None
            };
            account.charge(CommandTiming { was_stopped: next_demand.is_some(), ..timing });
            match next_demand {
                Some(next) => demand = next,
                None => return Ok(output),
            }
        }
    }

    fn lease(&self, command: &Command, demand: &Demand, weight: u64) -> Lease<'a> {
        let Executor { memory, slots, .. } = self.executor;
        if let Some(lease) = memory.try_lease(demand) {
            return lease;
        }
        let bytes_of_job = self.assignment.borrow().account.hold(0, 0);
        self.report(command, true, bytes_of_job);
        let (lease, slot) = slots.park(self.slot.take(), weight, || memory.lease(demand, weight));
        self.slot.set(Some(slot));
        lease
    }

    fn attempt(
        &self,
        command: &Command,
        around: &Surroundings<'_>,
        lease: Option<&Lease<'_>>,
        waited: Duration,
    ) -> io::Result<(Output, CommandTiming)> {
        let account = self.assignment.borrow().account.clone();
        let started = Instant::now();
        let is_launched = command.route != Route::Direct;
        let mut tree = ProcessTree::default();
        let mut last_report: Option<Instant> = None;
        // It stays unknown for a launched command whose compiler is never seen.
        let mut peak_bytes = if is_launched { None } else { Some(0) };
        let mut held_bytes = 0;
        let mut was_stopped = false;

        let output = process::run(command, around, &mut |child| {
            let is_due = last_report.is_none_or(|time| time.elapsed() > SELDOM);
            tree = match &command.route {
                Route::Direct => ProcessTree::of(vec![child]),
                Route::Server(folder) if is_due && tree.is_empty() => {
                    ProcessTree::working_in(folder, child)
                }
                _ => tree.refreshed(),
            };
            let bytes = tree.bytes();
            if !tree.is_empty() {
                peak_bytes = peak_bytes.max(Some(bytes));
            }
            let bytes_of_job = account.hold(held_bytes, bytes);
            held_bytes = bytes;
            if is_due {
                last_report = Some(Instant::now());
                self.report(command, false, bytes_of_job);
            }
            was_stopped = lease.is_some_and(|lease| lease.must_give_way(bytes));
            if was_stopped { Verdict::Stop } else { Verdict::Continue }
        });
        account.hold(held_bytes, 0);
        let output = output?;
        // The server's compiler is outside the client's process group.
        if is_launched && output.status.is_none() {
            tree.refreshed().kill();
        }
        let timing = CommandTiming {
            stage: command.stage(),
            waited,
            elapsed: started.elapsed(),
            peak_bytes,
            is_launched,
            was_stopped,
        };
        Ok((output, timing))
    }

    fn report(&self, command: &Command, is_waiting: bool, bytes: u64) {
        let title = self.assignment.borrow().subject.clone();
        let stage = command.stage();
        self.context().announce(&Event::Working { title, stage, is_waiting, bytes });
    }
}
