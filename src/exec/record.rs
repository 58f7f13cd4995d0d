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

impl Stage {
    /// A form that has no functions to tell apart.
    pub(crate) fn whole(extension: &str, bytes: impl Into<Blob>) -> Self {
        Self { extension: extension.to_owned(), whole: bytes.into(), functions: Vec::new() }
    }

    /// A text in which each function runs from a line that `starts` names it by to one that `ends`.
    pub(crate) fn of_functions(
        extension: &str,
        text: String,
        starts: impl Fn(&str) -> Option<String>,
        ends: impl Fn(&str) -> bool,
    ) -> Self {
        let (mut functions, mut open, mut offset) = (Vec::new(), None, 0);
        for line in text.split_inclusive('\n') {
            open = open.or_else(|| Some((starts(line.trim_end())?, offset)));
            offset += line.len();
            if let Some((symbol, start)) = open.take_if(|_| ends(line.trim_end())) {
                functions.push((symbol, text[start..offset].to_owned().into()));
            }
        }
        Self { functions, ..Self::whole(extension, text) }
    }
}
