//! Runs the jobs of a build side by side, and reports their progress.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use kernelsmith_backend::Job;
use kernelsmith_config::Config;
use kernelsmith_context::Context;
use kernelsmith_exec::{Executor, Transcript, Worker};
use kernelsmith_model::protocol::{Event, JobTiming};
use kernelsmith_model::{Error, ErrorCode, Result};

use crate::built::Built;
use crate::job::{self, FinishedJob, JobOutput, Runner};
use crate::schedule::History;
use crate::tools::{Toolbox, Tools};

pub(crate) struct Batch<'a> {
    context: &'a Context,
    executor: &'a Executor<'a>,
    tools: &'a Toolbox,
    jobs: &'a [Job<'a>],
    is_check: bool,
    runner: Runner<'a>,
    history: History<'a>,
    /// The number of the next job that starts, from 1.
    next_number: AtomicUsize,
    /// After one hang, which fails the build, the next jobs would each wait out the limit too.
    has_hung: AtomicBool,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(
        context: &'a Context,
        config: &Config,
        executor: &'a Executor<'a>,
        tools: &'a Toolbox,
        jobs: &'a [Job<'a>],
    ) -> Self {
        Self {
            context,
            executor,
            tools,
            jobs,
            is_check: config.is_check,
            runner: Runner::new(context, executor, config.dump_dir.is_some()),
            history: History::load(context, &executor.lasting_store, jobs),
            next_number: AtomicUsize::new(1),
            has_hung: AtomicBool::new(false),
        }
    }

    /// Runs every job, also after one has failed: all errors show at once, and the rest is cached.
    /// Returns the output of each job that has one, in the order of the jobs, and the errors.
    pub(crate) fn run(
        self,
        worker: &Worker<'_>,
        built: &mut Built,
    ) -> (Vec<Option<JobOutput>>, Result<()>) {
        if self.context.is_followed() {
            self.announce_plan();
        }
        let finished = worker.each(
            self.jobs,
            |job| self.history.weight(job),
            |worker, job| self.run_one(job, worker),
        );
        built.timings = self.history.finish();
        self.executor.launcher.review();

        let mut outputs = Vec::new();
        let mut errors = Vec::new();
        for (at, finished) in finished.into_iter().enumerate() {
            let mut output = None;
            if let Some(finished) = finished {
                match record_in(built, &self.jobs[at], finished, self.context) {
                    Ok(made) => output = Some(made),
                    Err(error) => errors.push(error),
                }
            }
            outputs.push(output);
        }
        (outputs, Error::all(errors))
    }

    fn tools_of(&self, job: &Job<'_>) -> &Tools {
        self.tools[&job.unit.backend].for_unit(job.unit)
    }

    /// Announces the jobs that are not cached, with the time that each took last.
    fn announce_plan(&self) {
        let mut to_run = Vec::new();
        for job in self.jobs {
            if !self.runner.is_cached(job, self.tools_of(job)) {
                let title = job.to_string();
                let time = self.history.time(&title);
                to_run.push((title, time));
            }
        }
        let cached = self.jobs.len() - to_run.len();
        self.context.announce(&Event::Planned { cached, jobs: to_run });
    }

    /// `None` if the job is skipped because another one has hung.
    fn run_one(&self, job: &Job<'_>, worker: &Worker<'_>) -> Option<FinishedJob> {
        let title = job.to_string();
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        self.context.announce(&Event::Job { title: title.clone(), number, total: self.jobs.len() });
        worker.open_account(self.history.costs(&title));
        if self.has_hung.load(Ordering::Relaxed) {
            return None;
        }

        let started = Instant::now();
        let finished = if self.is_check {
            self.runner.check(job, self.tools_of(job), worker)
        } else {
            self.runner.run(job, self.tools_of(job), worker)
        };
        if let Err(error) = &finished.result
            && error.code() == ErrorCode::TimedOut
        {
            self.has_hung.store(true, Ordering::Relaxed);
        }
        self.context.announce(&Event::Finished {
            title: title.clone(),
            is_cached: finished.is_cached,
            has_failed: finished.result.is_err(),
        });
        if !self.is_check {
            let elapsed = started.elapsed();
            self.history.note(JobTiming { title, elapsed, commands: worker.spent() });
        }
        Some(finished)
    }
}

/// Counts a finished job and keeps its transcript. Returns its result.
fn record_in(
    built: &mut Built,
    job: &Job<'_>,
    finished: FinishedJob,
    context: &Context,
) -> Result<JobOutput> {
    let FinishedJob { result, record, is_cached } = finished;
    built.transcripts.push(Transcript {
        targets: job.targets.clone(),
        failure: result.as_ref().err().map(|error| error.title().to_owned()),
        ..Transcript::of(job.unit.id(), is_cached, record)
    });
    let output = job::at_authored_lines(result, job.unit, &context.workspace)?;
    if !output.is_outline {
        let count = if is_cached { &mut built.jobs.cached } else { &mut built.jobs.compiled };
        *count += 1;
    }
    Ok(output)
}
