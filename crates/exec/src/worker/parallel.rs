//! Parts of a job that run in parallel.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use kernelsmith_context::sync::{self, Results, joined, lock};
use kernelsmith_model::sorted;

use super::state::{Assignment, StepCounts, Worker};
use crate::record::Record;
use crate::slots::{Slot, Ticket, ToolThreads, Turn};

/// A branch that waits for its slot.
#[derive(Clone, Copy)]
struct Queued {
    ticket: Ticket,
    /// The index of its item.
    at: usize,
    weight: u64,
}

/// What a branch hands back to the worker that started it.
struct Joined {
    record: Record,
    step_counts: StepCounts,
    slot: Option<Slot>,
}

impl Worker<'_> {
    pub fn scheduling(&self) -> Scheduling<'_> {
        Scheduling(self)
    }

    /// Does `work` for each item, in parallel and heaviest first. Results keep the items' order.
    pub fn each<T: Sync, R: Send>(
        &self,
        items: &[T],
        weight: impl Fn(&T) -> u64,
        work: impl Fn(&Worker<'_>, &T) -> R + Sync,
    ) -> Vec<R> {
        let results = Results::new(items.len());
        let mut weights = Vec::new();
        for item in items {
            weights.push(weight(item));
        }
        self.fork(&weights, &|worker, at| results.set(at, work(worker, &items[at])));
        results.into_vec()
    }

    /// As [`each`](Self::each), for `work` that uses its item up. They start in the items' order.
    pub fn each_by_value<T: Send, R: Send>(
        &self,
        items: Vec<T>,
        work: impl Fn(&Worker<'_>, T) -> R + Sync,
    ) -> Vec<R> {
        let mut untaken = Vec::new();
        for item in items {
            untaken.push(Mutex::new(Some(item)));
        }
        let take = |item: &Mutex<Option<T>>| lock(item).take().expect("each item has one branch");
        self.each(&untaken, |_| 0, |worker, item| work(worker, take(item)))
    }

    /// Does two pieces of work in parallel. `first` starts first.
    pub fn both<A: Send, B: Send>(
        &self,
        first: impl Fn(&Worker<'_>) -> A + Sync,
        second: impl Fn(&Worker<'_>) -> B + Sync,
    ) -> (A, B) {
        let of_first = Results::new(1);
        let of_second = Results::new(1);
        self.fork(&[1, 0], &|worker, at| match at {
            0 => of_first.set(0, first(worker)),
            _ => of_second.set(0, second(worker)),
        });
        (of_first.into_vec().remove(0), of_second.into_vec().remove(0))
    }

    /// Runs one branch for each weight. Not generic, so that it is compiled once.
    fn fork(&self, weights: &[u64], work: &(dyn Fn(&Worker<'_>, usize) + Sync)) {
        let executor = self.executor;
        let assignment = self.assignment.borrow().clone();
        let mut queue = Vec::new();
        for (at, own_weight) in weights.iter().enumerate() {
            // Branches carry this worker's weight too, so a long job is not overtaken by shorter ones.
            let weight = assignment.weight + own_weight;
            queue.push(Queued { ticket: executor.slots.enqueue(Turn::Usual, weight), at, weight });
        }
        sorted::sort_by_key(&mut queue, |queued| queued.ticket);

        let running = AtomicUsize::new(queue.len());
        let ends = Results::new(queue.len());
        let branch = |at, slot, weight| {
            let worker = Worker::new(executor, slot, Assignment { weight, ..assignment.clone() });
            let ((), record) = worker.log.capture(|| work(&worker, at));
            // The last branch to end hands its slot straight back, so the job is not overtaken then either.
            let is_last = running.fetch_sub(1, Ordering::Relaxed) == 1;
            let mut slot = worker.slot.take();
            if !is_last {
                slot = None;
            }
            ends.set(at, Joined { record, step_counts: worker.step_counts.get(), slot });
        };

        if !queue.is_empty() {
            self.slot.take();
        }
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for &Queued { ticket, at, weight } in &queue {
                let slot = executor.slots.wait(ticket);
                let branch = &branch;
                threads.push(sync::spawn(scope, Box::new(move || branch(at, slot, weight))));
                // A thread keeps its stack until it is joined, so that cannot wait for the end.
                for finished in threads.extract_if(.., |thread| thread.is_finished()) {
                    joined(finished);
                }
            }
            for thread in threads {
                joined(thread);
            }
        });

        for Joined { record, step_counts, slot } in ends.into_vec() {
            self.steps().count(step_counts);
            self.log.append(record);
            if slot.is_some() {
                self.slot.set(slot);
            }
        }
    }
}

/// A worker's dealings with the scheduler.
#[derive(Clone, Copy)]
pub struct Scheduling<'a>(pub(super) &'a Worker<'a>);

impl Scheduling<'_> {
    /// For a job that has turned out to take about `milliseconds`, on one core. If it is short, it lets
    /// all longer work go first, and fills the cores at the end.
    pub fn go_last_if_short(self, milliseconds: u64) {
        /// In milliseconds. A longer job would still be running when all others have ended.
        const LONG: u64 = 6_000;
        /// Each waiting job holds a thread and its input in memory.
        const MOST_WAITING: usize = 16;
        let worker = self.0;
        let Assignment { weight, account, .. } = worker.assignment.borrow().clone();
        let is_long = weight.max(milliseconds) >= LONG;
        if is_long || worker.executor.slots.waiting(Turn::Last) >= MOST_WAITING {
            return;
        }
        // With no history, the weight comes from the file's size, which says less.
        worker.queue_again(Turn::Last, if account.has_history() { weight } else { milliseconds });
    }

    /// For a tool that can use several threads, up to `most`.
    pub fn threads(self, most: usize) -> ToolThreads {
        let executor = self.0.executor;
        if executor.launcher.is_wanted() {
            // A thread count that varies would spoil the launcher's hits.
            executor.slots.borrow(1)
        } else if executor.has_all_cores {
            executor.slots.share(most)
        } else {
            executor.slots.borrow(most)
        }
    }
}
