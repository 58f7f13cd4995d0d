//! Progress events of a running build. Cargo shows none of a build script's output until it ends.

use std::path::PathBuf;
use std::time::Duration;

use crate::impl_json;
use crate::json::{self, JsonError};

/// One line of JSON, which a build appends to the file that `KERNELSMITH_PROGRESS` names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A build has begun to fetch a dependency.
    Fetching {
        /// The dependency's name.
        name: String,
        /// Its repository.
        url: String,
    },
    /// A build is about to start its jobs.
    Planned {
        /// The title of each job that is not cached, and how long its commands took last time.
        jobs: Vec<(String, Option<Duration>)>,
        /// How many other jobs are cached.
        cached: usize,
    },
    /// A job has begun.
    Job {
        /// The source file and the targets.
        title: String,
        /// The job's place in the order of starting, from 1.
        number: usize,
        /// How many jobs the build has.
        total: usize,
    },
    /// One of a job's commands is running, or waiting for memory. This repeats every second while it
    /// runs.
    Working {
        /// The job's title.
        title: String,
        /// The tool or the phase, such as `cicc`.
        stage: String,
        /// Whether the command has yet to start.
        is_waiting: bool,
        /// The memory that the job's commands hold on this machine.
        bytes: u64,
    },
    /// A job has succeeded or failed.
    Finished {
        /// The job's title.
        title: String,
        /// Whether no code was generated for it.
        is_cached: bool,
        /// Whether it ended in an error.
        has_failed: bool,
    },
    /// A build has succeeded or failed, and has written its report.
    Reported {
        /// The folder of the crate's Cargo.toml.
        root: PathBuf,
        /// The report's file.
        file: PathBuf,
        /// The version of the crate's kernelsmith. `None` before 0.2.
        version: Option<String>,
    },
}

impl_json!(enum Event tagged "event" {
    Fetching as "fetching" { name, url },
    Planned as "planned" { jobs, cached },
    Job as "job" { title, number, total },
    Working as "working" { title, stage, is_waiting, bytes },
    Finished as "finished" { title, is_cached, has_failed },
    Reported as "reported" { root, file, version },
});

impl Event {
    /// Reads one line of the file.
    ///
    /// # Errors
    ///
    /// If the line is damaged, or is an event that this version does not know.
    pub fn parse(line: &str) -> Result<Self, JsonError> {
        json::parse(line)
    }
}
