//! Progress events of a running build. Cargo shows none of a build script's output until it ends.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// One line of JSON, which a build appends to the file that `KERNELSMITH_PROGRESS` names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Event {
    /// A job has begun.
    #[non_exhaustive]
    Job {
        /// The source file and the targets.
        title: String,
        /// The job's place in the order of starting, from 1.
        number: usize,
        /// How many jobs the build has.
        total: usize,
    },
    /// A build has succeeded or failed, and has written its report.
    #[non_exhaustive]
    Reported {
        /// The folder of the crate's Cargo.toml.
        root: PathBuf,
        /// The report's file.
        file: PathBuf,
        /// The newest [version](super::Request::version) of a request that the build understands.
        #[serde(default = "super::first_version")]
        protocol: u32,
    },
}
