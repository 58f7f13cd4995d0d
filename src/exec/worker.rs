//! What a job is done with: commands, a scratch folder, cached steps and parallel branches.

use std::cell::{Cell, OnceCell, RefCell};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};
use std::{fs, panic, thread};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cache::{self, Store};
use super::process::{self, Surroundings};
use super::slots::{Slot, Slots};
use super::{Command, Digest, Invocation, Output, Record, Stage};
use crate::config::{Context, Execution};
use crate::error::{Error, Result};
use crate::model::ErrorCode;
use crate::{files, limits};

/// What all the workers of one build share.
pub(crate) struct Executor<'a> {
    context: &'a Context,
    pub(crate) store: Store,
    slots: Slots,
    time_limit: Option<Duration>,
    dumping: bool,
    /// A file that has changed since may have been read half-way.
    pub(crate) began: SystemTime,
    scratch: PathBuf,
    scratch_count: AtomicUsize,
}

impl<'a> Executor<'a> {
    /// `scratch` is emptied now. What a failed command leaves there stays until the next build.
    pub(crate) fn new(
        context: &'a Context,
        execution: &Execution,
        scratch: PathBuf,
        dumping: bool,
    ) -> Self {
        fs::remove_dir_all(&scratch).ok();
        Self {
            context,
            store: Store::new(execution.cache.as_ref()),
            slots: Slots::new(execution.jobs),
            time_limit: execution.time_limit,
            dumping,
            began: SystemTime::now(),
            scratch,
            scratch_count: AtomicUsize::new(0),
        }
    }

    /// The worker that the build script's own thread is.
    pub(crate) fn worker(&self) -> Worker<'_> {
        Worker::new(self, self.slots.wait(self.slots.enqueue(0)), Brief::default())
    }
}

/// What a worker's branches inherit.
#[derive(Clone, Default)]
struct Brief {
    /// What is being worked on, for messages: `kernels/k.cu for sm_90`.
    subject: String,
    /// The identity of the tools, which is part of the key of every step.
    tools: Digest,
    weight: u64,
}

/// How many of a job's steps came from the cache.
#[derive(Clone, Copy, Default)]
struct Tally {
    hits: u32,
    misses: u32,
}

/// One thread of work, holding one slot of the scheduler.
pub(crate) struct Worker<'a> {
    executor: &'a Executor<'a>,
    slot: Cell<Option<Slot>>,
    brief: RefCell<Brief>,
    scratch: OnceCell<PathBuf>,
    has_failed: Cell<bool>,
    record: RefCell<Record>,
    tally: Cell<Tally>,
}

impl<'a> Worker<'a> {
    fn new(executor: &'a Executor<'a>, slot: Slot, brief: Brief) -> Self {
        Self {
            executor,
            slot: Cell::new(Some(slot)),
            brief: RefCell::new(brief),
            scratch: OnceCell::new(),
            has_failed: Cell::new(false),
            record: RefCell::default(),
            tally: Cell::default(),
        }
    }

    pub(crate) fn context(&self) -> &'a Context {
        self.executor.context
    }

    /// Says what is worked on from now, and with which tools.
    pub(crate) fn assign(&self, subject: String, tools: Digest) {
        let mut brief = self.brief.borrow_mut();
        (brief.subject, brief.tools) = (subject, tools);
    }

    /// A folder of this worker's own, which goes when it is done.
    pub(crate) fn scratch(&self) -> Result<&Path> {
        if let Some(folder) = self.scratch.get() {
            return Ok(folder);
        }
        let number = self.executor.scratch_count.fetch_add(1, Ordering::Relaxed);
        let folder = self.executor.scratch.join(number.to_string());
        fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        Ok(self.scratch.get_or_init(|| folder))
    }

    /// Puts `bytes` in the scratch folder, for a tool to read.
    pub(crate) fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.scratch()?.join(name);
        fs::write(&path, bytes).map_err(Error::io("write", &path)).map(|()| path)
    }

    /// What a command that succeeded was to write. Nothing there is the compiler's fault.
    pub(crate) fn product(&self, path: &Path) -> Result<Vec<u8>> {
        if path.metadata().map_or(true, |metadata| metadata.len() == 0) {
            let name = path.file_name().unwrap_or_default().display();
            return Err(self.bad_output(format!("it reported success, and wrote no {name}")));
        }
        files::read(path, limits::PRODUCT_BYTES)
    }

    /// The error for something wrong with what the last command made.
    pub(crate) fn bad_output(&self, what: impl std::fmt::Display) -> Error {
        self.has_failed.set(true);
        let title = format!(
            "the compiler's output for {} is unusable: {what}",
            self.brief.borrow().subject
        );
        let error = Error::new(ErrorCode::BadOutput, title);
        let local = |text: &str| self.context().workspace.local_text(text);
        match self.record.borrow().invocations.last() {
            Some(Invocation { command: Some(command), output }) => {
                error.output(local(output)).note(format!("the command was: {}", local(command)))
            }
            _ => error,
        }
    }

    /// Runs `command`, which must succeed.
    pub(crate) fn run(&self, command: &Command) -> Result<Output> {
        let output = self.try_run(command)?;
        let Some(status) = output.status.filter(|status| !status.success()) else {
            return Ok(output);
        };
        let mut error =
            self.failure(ErrorCode::CompileFailed, &format!("failed ({status})"), command, &output);
        if output.ran_out_of_memory() {
            error = error.help("it may have run out of memory: run fewer at once, with KERNELSMITH_JOBS or `cargo build -j`");
        }
        Err(error)
    }

    /// Runs `command`, which may fail, but must start and end.
    pub(crate) fn try_run(&self, command: &Command) -> Result<Output> {
        let Context { workspace, env, .. } = self.context();
        let time_limit = [self.executor.time_limit, command.time_limit].into_iter().flatten().min();
        let around = Surroundings {
            root: &workspace.root,
            scratch: self.scratch()?,
            env: env.overrides(),
            time_limit,
        };
        let output = process::run(command, &around).map_err(|cause| {
            let is_full = cause.kind() == std::io::ErrorKind::StorageFull;
            let code = if is_full { ErrorCode::Io } else { ErrorCode::BrokenCompiler };
            Error::new(code, format!("cannot run {}: {cause}", command.program.display()))
        })?;
        self.record.borrow_mut().invocations.push(Invocation {
            command: Some(workspace.portable_text(&command.to_string())),
            output: workspace.portable_text(&output.text),
        });
        if output.status.is_none() {
            let how = format!("was stopped after {} s", time_limit.unwrap_or_default().as_secs());
            let error = self.failure(ErrorCode::TimedOut, &how, command, &output);
            return Err(
                error.help("if it needs longer, raise `time_limit` or KERNELSMITH_TIME_LIMIT")
            );
        }
        Ok(output)
    }

    fn failure(&self, code: ErrorCode, how: &str, command: &Command, output: &Output) -> Error {
        self.has_failed.set(true);
        let title = match &*self.brief.borrow().subject {
            "" => format!("{} {how}", command.program.display()),
            subject => format!("{subject}: {} {how}", command.name()),
        };
        let repeat = command.repeat_as.clone().unwrap_or_else(|| command.to_string());
        let root = self.context().workspace.root.display();
        Error::new(code, title)
            .output(&output.text)
            .note(format!("to repeat it, in {root}: {repeat}"))
    }

    /// Does `work`, unless the cache has what it gave for the same `key` and tools. Either way, its
    /// commands and their output join the record. `key` must cover all that `work` depends on.
    pub(crate) fn step<T>(&self, key: impl Hash, work: impl FnOnce() -> Result<T>) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        self.step_if(key, work, |_| true)
    }

    /// As [`step`](Self::step), but a result is only kept if `key` turns out to cover it.
    pub(crate) fn step_if<T>(
        &self,
        key: impl Hash,
        work: impl FnOnce() -> Result<T>,
        is_covered: impl FnOnce(&T) -> bool,
    ) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        let key = Digest::of(&(self.brief.borrow().tools, std::any::type_name::<T>(), key));
        let Tally { hits, misses } = self.tally.get();
        if let Some((value, record)) = self.executor.store.get(key) {
            self.tally.set(Tally { hits: hits + 1, misses });
            self.replay(record);
            return Ok(value);
        }
        self.tally.set(Tally { hits, misses: misses + 1 });
        let earlier = self.take_record();
        let result = work();
        let record = self.record.replace(earlier);
        if let Ok(value) = &result
            && is_covered(value)
        {
            self.executor.store.put(key, &(value, &record));
        }
        self.replay(record);
        result
    }

    /// Whether it is worth finding a step's key. It is not with no cache, and dumps need the work.
    pub(crate) fn can_skip_work(&self) -> bool {
        self.executor.store.is_on() && !self.executor.dumping
    }

    /// Whether none of `files` has changed since the build began.
    pub(crate) fn are_settled(&self, files: &[PathBuf]) -> bool {
        let workspace = &self.context().workspace;
        files.iter().all(|file| cache::is_older(&workspace.root.join(file), self.executor.began))
    }

    /// Whether there were steps, and none had to be done.
    pub(crate) fn all_steps_were_cached(&self) -> bool {
        matches!(self.tally.get(), Tally { hits: 1.., misses: 0 })
    }

    /// Does `work` for each item, in parallel and heaviest first. Results keep the items' order.
    pub(crate) fn each<T: Sync, R: Send>(
        &self,
        items: &[T],
        weight: impl Fn(&T) -> u64,
        work: impl Fn(&Worker<'_>, &T) -> R + Sync,
    ) -> Vec<R> {
        let (executor, brief) = (self.executor, self.brief.borrow().clone());
        // Branches carry this worker's weight too, so a long job is not overtaken by shorter ones.
        let weights = items.iter().map(|item| brief.weight + weight(item)).enumerate();
        let mut queue: Vec<_> =
            weights.map(|(at, weight)| (executor.slots.enqueue(weight), at, weight)).collect();
        queue.sort_unstable();
        // For the same reason, the last branch to end hands its slot straight back.
        let running = AtomicUsize::new(items.len());
        let branch = |item, slot, weight| {
            let worker = Worker::new(executor, slot, Brief { weight, ..brief.clone() });
            let result = work(&worker, item);
            let is_last = running.fetch_sub(1, Ordering::Relaxed) == 1;
            (
                result,
                worker.take_record(),
                worker.tally.get(),
                worker.slot.take().filter(|_| is_last),
            )
        };

        if !items.is_empty() {
            self.slot.take();
        }
        let mut ends: Vec<_> = thread::scope(|scope| {
            let start = |(ticket, at, weight)| {
                let (slot, branch) = (executor.slots.wait(ticket), &branch);
                (at, scope.spawn(move || branch(&items[at], slot, weight)))
            };
            let join = |(at, thread): (usize, thread::ScopedJoinHandle<'_, _>)| {
                (at, thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
            };
            // A thread keeps its stack until it is joined, so that cannot wait for the end.
            let (mut threads, mut ends) = (Vec::new(), Vec::new());
            for next in queue {
                threads.push(start(next));
                ends.extend(threads.extract_if(.., |(_, thread)| thread.is_finished()).map(join));
            }
            ends.extend(threads.into_iter().map(join));
            ends
        });

        ends.sort_by_key(|(at, _)| *at);
        let absorb =
            |(_, (result, record, tally, slot)): (usize, (R, Record, Tally, Option<Slot>))| {
                let Tally { hits, misses } = self.tally.get();
                self.tally.set(Tally { hits: hits + tally.hits, misses: misses + tally.misses });
                self.replay(record);
                if slot.is_some() {
                    self.slot.set(slot);
                }
                result
            };
        ends.into_iter().map(absorb).collect()
    }

    /// Up to `most` idle slots, for a tool that can use several threads. They go back when dropped.
    pub(crate) fn borrow_slots(&self, most: usize) -> Vec<Slot> {
        std::iter::from_fn(|| self.executor.slots.spare()).take(most).collect()
    }

    /// Hands over an intermediate form. `stage` is only called if the build dumps. Call this outside
    /// of any [`step`](Self::step), whose key does not say whether it does.
    pub(crate) fn dump(&self, stage: impl FnOnce() -> Result<Stage>) -> Result<()> {
        if self.executor.dumping {
            let stage = stage()?;
            self.record.borrow_mut().stages.push(stage);
        }
        Ok(())
    }

    /// A line of our own among the commands that verbose output shows.
    pub(crate) fn remark(&self, text: impl Into<String>) {
        self.record
            .borrow_mut()
            .invocations
            .push(Invocation { command: None, output: text.into() });
    }

    /// Rewrites what the last command printed, such as line numbers that have moved since.
    pub(crate) fn amend_output(&self, amend: impl FnOnce(&str) -> String) {
        if let Some(last) = self.record.borrow_mut().invocations.last_mut() {
            last.output = amend(&last.output);
        }
    }

    /// All that the commands so far have printed, cached ones included.
    pub(crate) fn printed(&self) -> String {
        let record = self.record.borrow();
        let commands = record.invocations.iter().filter(|invocation| invocation.command.is_some());
        commands.flat_map(|invocation| [&invocation.output, "\n"]).collect()
    }

    pub(crate) fn replay(&self, record: Record) {
        self.record.borrow_mut().append(record);
    }

    pub(crate) fn take_record(&self) -> Record {
        self.record.take()
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        if let Some(folder) = self.scratch.get().filter(|_| !self.has_failed.get()) {
            fs::remove_dir_all(folder).ok();
        }
    }
}
