//! The host's front end, which runs once, when its result is first needed. Shards do not need it.

use std::sync::OnceLock;

use kernelsmith_backend::Reads;
use kernelsmith_exec::{Record, Worker};
use kernelsmith_model::Result;

use super::host_code::HostCode;
use super::plan::ObjectPlan;
use crate::nvcc::Nvcc;

pub(super) struct Preparation<'a> {
    pub(super) plan: &'a ObjectPlan<'a>,
    nvcc: &'a Nvcc<'a>,
    outcome: OnceLock<Outcome>,
}

struct Outcome {
    reads: Result<Reads>,
    /// It must not become part of the log of the cached step that happened to need it.
    record: Record,
}

impl<'a> Preparation<'a> {
    pub(super) fn new(plan: &'a ObjectPlan<'a>, nvcc: &'a Nvcc<'a>) -> Self {
        Self { plan, nvcc, outcome: OnceLock::new() }
    }

    pub(super) fn host_code<'w>(&'w self, worker: &'w Worker<'w>) -> HostCode<'w> {
        HostCode { plan: self.plan, nvcc: self.nvcc, worker }
    }

    pub(super) fn start(&self, worker: &Worker<'_>) {
        self.outcome(worker);
    }

    pub(super) fn module_id(&self, worker: &Worker<'_>) -> Result<String> {
        match &self.outcome(worker).reads {
            Ok(_) => self.host_code(worker).module_id(),
            Err(error) => Err(error.clone()),
        }
    }

    /// Logs the front end's commands, and returns what its preprocessor read.
    pub(super) fn finish(mut self, worker: &Worker<'_>) -> Result<Reads> {
        let Outcome { reads, record } = self.outcome.take().unwrap_or_else(|| self.run(worker));
        worker.log.append(record);
        reads
    }

    fn outcome(&self, worker: &Worker<'_>) -> &Outcome {
        self.outcome.get_or_init(|| self.run(worker))
    }

    fn run(&self, worker: &Worker<'_>) -> Outcome {
        let prepare = || worker.steps().uncounted(|| self.host_code(worker).prepare());
        let (reads, record) = worker.log.capture(prepare);
        Outcome { reads, record }
    }
}
