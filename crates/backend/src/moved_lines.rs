//! Reuses a cached result after an edit that only moved lines, as a new comment does.

use std::hash::Hash;

use kernelsmith_context::Workspace;
use kernelsmith_exec::Worker;
use kernelsmith_inspect::preprocessed::LineMap;
use kernelsmith_model::binary::{Binary, Decoder};
use kernelsmith_model::{Location, Result};

use crate::messages;

/// A result that names source lines.
pub trait Located {
    fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location>;

    fn follow(&mut self, moved: MovedLines<'_>) {
        moved.update(self.locations_mut());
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
    pub fn update<'l>(self, locations: impl IntoIterator<Item = &'l mut Location>) {
        for location in locations {
            location.line = self.line_now(&location.file, location.line);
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
    let (result, mut record) =
        worker.log.capture(|| worker.steps().run_and_keep_if(key, work, |it| may_keep(&it.value)));
    let result = result.map(|WithLines { mut value, lines }| {
        if lines != *now {
            let moved = MovedLines { then: &lines, now, workspace: &worker.context().workspace };
            value.follow(moved);
            for entry in &mut record.entries {
                entry.output =
                    messages::renumbered(&entry.output, |file, line| moved.line_now(file, line));
            }
        }
        value
    });
    worker.log.append(record);
    result
}
