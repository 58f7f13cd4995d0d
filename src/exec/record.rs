//! What a job did besides making its result. It is cached too, so that a hit can replay it.

use serde::{Deserialize, Serialize};

use super::Blob;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) invocations: Vec<Invocation>,
    /// Empty unless the build dumps.
    pub(crate) stages: Vec<Stage>,
}

impl Record {
    pub(crate) fn append(&mut self, mut later: Self) {
        self.invocations.append(&mut later.invocations);
        self.stages.append(&mut later.stages);
    }
}

/// A command and what it printed, with `OUT_DIR` spelt `$OUT_DIR`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Invocation {
    /// `None` for a remark of our own.
    pub(crate) command: Option<String>,
    pub(crate) output: String,
}

/// One intermediate form of a module, to be dumped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stage {
    /// The extension of its files, which tells it from the job's other stages: `ptx`, `opt.spvasm`.
    pub(crate) extension: String,
    pub(crate) whole: Blob,
    /// Each defined function by its symbol, where the form has functions.
    pub(crate) functions: Vec<(String, Blob)>,
}
