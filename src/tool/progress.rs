//! What a build says while it runs. Cargo shows nothing of a script's output until it has ended.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::{Context, variables};

/// One line of JSON, which a build appends to the file that `KERNELSMITH_PROGRESS` names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Event {
    /// A job has begun.
    #[non_exhaustive]
    Job {
        /// Its source and its targets.
        title: String,
        /// Its place in the order of beginning, from 1.
        number: usize,
        /// How many jobs the build has.
        total: usize,
    },
    /// A build has ended, well or not, and has written its report.
    #[non_exhaustive]
    Reported {
        /// The folder of the crate's Cargo.toml.
        root: PathBuf,
        /// The report.
        file: PathBuf,
    },
}

impl Event {
    /// A single write keeps the lines of several scripts apart. No build fails for want of it.
    pub(crate) fn announce(&self, context: &Context) -> Option<()> {
        let path = context.env.path(&variables::PROGRESS)?;
        let line = serde_json::to_string(self).ok()? + "\n";
        File::options().append(true).create(true).open(path).ok()?.write_all(line.as_bytes()).ok()
    }
}
