//! The commands, messages and dumps of a job. They are cached with its result, and a hit replays them.

use serde::{Deserialize, Serialize};

use super::Blob;
use crate::model::{Backend, Target};

/// A [`Record`], with what it is about.
#[derive(Default)]
pub(crate) struct Transcript {
    /// The backend and name of the module, unless the record is about a whole backend.
    pub(crate) module: Option<(Backend, String)>,
    /// Empty for work that is done once per module.
    pub(crate) targets: Vec<Target>,
    pub(crate) is_replayed: bool,
    pub(crate) record: Record,
    /// The title of the error that the work ended in.
    pub(crate) failure: Option<String>,
}

impl Transcript {
    pub(crate) fn of(module: (Backend, String), is_replayed: bool, record: Record) -> Self {
        Self { module: Some(module), is_replayed, record, ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) entries: Vec<LogEntry>,
    /// Empty unless the build dumps.
    pub(crate) stages: Vec<Stage>,
}

impl Record {
    pub(crate) fn append(&mut self, mut later: Self) {
        self.entries.append(&mut later.entries);
        self.stages.append(&mut later.stages);
    }

    /// All that the commands printed.
    pub(crate) fn printed(&self) -> String {
        let commands = self.entries.iter().filter(|entry| entry.command.is_some());
        commands.flat_map(|entry| [&entry.output, "\n"]).collect()
    }
}

/// A command and what it printed, with `OUT_DIR` spelt `$OUT_DIR`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LogEntry {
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
        let mut functions = Vec::new();
        let mut open = None;
        let mut offset = 0;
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
