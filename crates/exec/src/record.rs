//! The commands, messages and dumps of a job. They are cached with its result, and a hit replays them.

use kernelsmith_model::{Backend, Blob, Target, impl_binary};

/// A [`Record`], with what it is about.
#[derive(Default)]
pub struct Transcript {
    /// The backend and name of the module, unless the record is about a whole backend.
    pub module: Option<(Backend, String)>,
    /// Empty for work that is done once per module.
    pub targets: Vec<Target>,
    pub is_replayed: bool,
    pub record: Record,
    /// The title of the error that the work ended in.
    pub failure: Option<String>,
}

impl Transcript {
    pub fn of(module: (Backend, String), is_replayed: bool, record: Record) -> Self {
        Self { module: Some(module), is_replayed, record, ..Self::default() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub entries: Vec<LogEntry>,
    /// Empty unless the build dumps.
    pub stages: Vec<Stage>,
}

impl_binary!(Record { entries, stages });

impl Record {
    pub fn append(&mut self, mut later: Self) {
        self.entries.append(&mut later.entries);
        self.stages.append(&mut later.stages);
    }

    /// All that the commands printed.
    pub fn printed(&self) -> String {
        let mut printed = String::new();
        for entry in &self.entries {
            if entry.command.is_some() {
                printed.push_str(&entry.output);
                printed.push('\n');
            }
        }
        printed
    }
}

/// A command and what it printed, with `OUT_DIR` spelt `$OUT_DIR`.
#[derive(Clone, Debug)]
pub struct LogEntry {
    /// `None` for a remark of our own.
    pub command: Option<String>,
    pub output: String,
}

impl_binary!(LogEntry { command, output });

/// One intermediate form of a module, to be dumped.
#[derive(Clone, Debug)]
pub struct Stage {
    /// The extension of its files, which tells it from the job's other stages: `ptx`, `opt.spvasm`.
    pub extension: String,
    pub whole: Blob,
    /// Each defined function by its symbol, where the form has functions.
    pub functions: Vec<(String, Blob)>,
}

impl_binary!(Stage { extension, whole, functions });

impl Stage {
    /// A form that has no functions to tell apart.
    pub fn whole(extension: &str, bytes: impl Into<Blob>) -> Self {
        Self { extension: extension.to_owned(), whole: bytes.into(), functions: Vec::new() }
    }

    /// A text with functions. `starts` gives a function's symbol for its first line, and `ends`
    /// recognises its last.
    pub fn of_functions(
        extension: &str,
        text: String,
        starts: impl Fn(&str) -> Option<String>,
        ends: impl Fn(&str) -> bool,
    ) -> Self {
        let functions = functions_in(&text, &starts, &ends);
        Self { functions, ..Self::whole(extension, text) }
    }
}

fn functions_in(
    text: &str,
    starts: &dyn Fn(&str) -> Option<String>,
    ends: &dyn Fn(&str) -> bool,
) -> Vec<(String, Blob)> {
    let mut functions = Vec::new();
    let mut open_symbol = None;
    let mut start = 0;
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        if open_symbol.is_none() {
            open_symbol = starts(line.trim_end());
            start = offset;
        }
        offset += line.len();
        if let Some(symbol) = open_symbol.take_if(|_| ends(line.trim_end())) {
            functions.push((symbol, text[start..offset].to_owned().into()));
        }
    }
    functions
}
