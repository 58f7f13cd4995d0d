//! The [`Record`] of a job while the job runs.

use std::cell::RefCell;

use kernelsmith_model::Result;

use crate::record::{LogEntry, Record, Stage};

/// Entries are only ever appended. To drop or rewrite some, [`capture`](Self::capture) them.
pub struct Log {
    record: RefCell<Record>,
    dumping: bool,
}

impl Log {
    pub(crate) fn new(dumping: bool) -> Self {
        Self { record: RefCell::default(), dumping }
    }

    /// Adds a line of our own among the commands that verbose output shows.
    pub fn remark(&self, text: impl Into<String>) {
        self.push(LogEntry { command: None, output: text.into() });
    }

    /// Adds an intermediate form. `stage` is only called if the build dumps. Do not call this inside
    /// a [step](crate::Worker::steps), whose key does not say whether the build dumps.
    pub fn dump(&self, stage: impl FnOnce() -> Result<Stage>) -> Result<()> {
        if self.dumping {
            let stage = stage()?;
            self.record.borrow_mut().stages.push(stage);
        }
        Ok(())
    }

    /// Runs `work`, and returns what it logged in place of logging that.
    pub fn capture<T>(&self, work: impl FnOnce() -> T) -> (T, Record) {
        let earlier = self.record.take();
        let result = work();
        (result, self.record.replace(earlier))
    }

    pub fn append(&self, record: Record) {
        self.record.borrow_mut().append(record);
    }

    /// All that the commands so far have printed, cached ones included.
    pub fn printed(&self) -> String {
        self.record.borrow().printed()
    }

    pub(crate) fn push(&self, entry: LogEntry) {
        self.record.borrow_mut().entries.push(entry);
    }

    pub(crate) fn last(&self) -> Option<LogEntry> {
        self.record.borrow().entries.last().cloned()
    }
}
