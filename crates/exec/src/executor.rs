//! What all the workers of one build share.

use std::path::Path;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, SystemTime};

use kernelsmith_context::sync::{Threads, lock};
use kernelsmith_context::{Context, Execution};

use crate::cache::Store;
use crate::launcher::Launcher;
use crate::memory::Memory;
use crate::scratch::ScratchRoot;
use crate::slots::Slots;

pub struct Executor<'a> {
    pub context: &'a Context,
    pub store: Store,
    pub lasting_store: Store,
    pub launcher: Launcher<'a>,
    pub(crate) slots: Slots,
    /// There are several cores and the user has allowed a job for each, so threads beyond the slots take
    /// nothing that was kept back.
    pub(crate) has_all_cores: bool,
    pub threads: Threads,
    pub(crate) memory: Memory,
    pub(crate) scratch: ScratchRoot,
    pub(crate) time_limit: Option<Duration>,
    pub(crate) dumping: bool,
    began: Mutex<SystemTime>,
}

impl<'a> Executor<'a> {
    /// Empties the folder `scratch`. `own_version` keeps the cached values of this code from those of any other.
    pub fn new(
        context: &'a Context,
        execution: &Execution,
        scratch: &Path,
        dumping: bool,
        own_version: &'static str,
    ) -> Self {
        Self {
            context,
            store: Store::new(execution.cache.as_ref(), own_version),
            lasting_store: Store::lasting(execution.cache.as_ref()),
            launcher: Launcher::new(context, execution.launcher.clone()),
            slots: Slots::new(execution.jobs),
            has_all_cores: thread::available_parallelism()
                .is_ok_and(|cores| (2..=execution.jobs).contains(&cores.get())),
            threads: execution.threads(),
            memory: Memory::new(execution.memory),
            scratch: ScratchRoot::emptied(scratch),
            time_limit: execution.time_limit,
            dumping,
            began: Mutex::new(SystemTime::now()),
        }
    }

    /// A file that has changed since this time may have been read half-way through the edit.
    pub fn began(&self) -> SystemTime {
        *lock(&self.began)
    }

    pub fn begin_again(&self) {
        *lock(&self.began) = SystemTime::now();
    }
}
