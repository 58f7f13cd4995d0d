//! Reuses a cached result after an edit that only moved lines, as a new comment does.

use std::hash::Hash;
use std::vec;

use kernelsmith_context::Workspace;
use kernelsmith_exec::{Record, Worker};
use kernelsmith_inspect::preprocessed::LineMap;
use kernelsmith_model::binary::{Binary, Decoder};
use kernelsmith_model::{Location, Result};

use crate::messages;

/// A result that names source lines.
pub trait Located {
    fn locations_mut(&mut self) -> vec::IntoIter<&mut Location>;

    fn follow(&mut self, moved: MovedLines<'_>) {
        for location in self.locations_mut() {
            moved.update(location);
        }
    }
}

/// The line maps of the same code, when it was compiled and now.
#[derive(Clone, Copy)]
pub struct MovedLines<'a> {
    pub then: &'a LineMap,
    pub now: &'a LineMap,
    pub workspace: &'a Workspace,
}

impl MovedLines<'_> {
    pub fn update(self, location: &mut Location) {
        location.line = self.line_now(&location.file, location.line);
    }

    fn update_messages(self, record: &mut Record) {
        for entry in &mut record.entries {
            entry.output =
                messages::renumbered(&entry.output, |file, line| self.line_now(file, line));
        }
    }

    fn line_now(self, file: &str, line: u32) -> u32 {
        self.then.carry(self.now, &self.workspace.tidy(file), line)
    }
}

struct WithLines<T> {
    value: T,
    lines: LineMap,
}

impl<T: Binary> Binary for WithLines<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.value.encode(out);
        self.lines.encode(out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        Some(Self { value: T::decode(from)?, lines: LineMap::decode(from)? })
    }
}

/// A [step](Worker::steps) whose `key` leaves out the line numbers. On a cache hit, the locations in
/// the result and in the logged messages are moved to the lines of `now`.
pub fn step<T: Located + Binary>(
    worker: &Worker<'_>,
    key: impl Hash,
    now: &LineMap,
    work: impl FnOnce() -> Result<T>,
    may_keep: impl FnOnce(&T) -> bool,
) -> Result<T> {
    let work = || Ok(WithLines { value: work()?, lines: now.clone() });
    let run = || worker.steps().run_and_keep_if(key, work, |made| may_keep(&made.value));
    let (mut result, mut record) = worker.log.capture(run);
    if let Ok(WithLines { value, lines }) = &mut result
        && lines != now
    {
        let moved = MovedLines { then: lines, now, workspace: &worker.context().workspace };
        value.follow(moved);
        moved.update_messages(&mut record);
    }
    worker.log.append(record);
    Ok(result?.value)
}
