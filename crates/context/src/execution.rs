//! The settings of the scheduler and the cache.

use std::path::PathBuf;
use std::time::Duration;

use crate::sync::Threads;

/// How commands are run. These settings never change a command's output.
#[derive(Clone, Debug)]
pub struct Execution {
    pub jobs: usize,
    /// The most bytes that all running commands may hold together.
    pub memory: Option<u64>,
    pub time_limit: Option<Duration>,
    pub cache: Option<CacheConfig>,
    /// sccache, by its path or its name.
    pub launcher: Option<PathBuf>,
}

impl Execution {
    pub const fn threads(&self) -> Threads {
        Threads(self.jobs)
    }
}

#[derive(Clone, Debug)]
pub struct CacheConfig {
    pub folder: PathBuf,
    pub max_bytes: u64,
}
