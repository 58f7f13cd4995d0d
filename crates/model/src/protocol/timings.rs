//! Where the time of a build went.

use std::time::Duration;

use crate::impl_json;

/// What a build that ran a compiler writes, as JSON, to `kernelsmith/<name>/timings.json` in its
/// `OUT_DIR`. A build that takes everything from the cache leaves the file as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timings {
    /// The time from the start of the first job to the end of the last.
    pub elapsed: Duration,
    /// How many jobs ran no command.
    pub cached: usize,
    /// The other jobs, in the order in which they ended.
    pub jobs: Vec<JobTiming>,
}

impl_json!(Timings { elapsed, cached, jobs });

/// One source file for some targets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobTiming {
    /// The source file and the targets.
    pub title: String,
    /// The time from its start to its end, with kernelsmith's own work and all waiting.
    pub elapsed: Duration,
    /// The commands that it ran, with each attempt.
    pub commands: Vec<CommandTiming>,
}

impl_json!(JobTiming { title, elapsed, commands });

/// One run of one command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandTiming {
    /// The tool or the phase, such as `cicc` or `preprocess`.
    pub stage: String,
    /// How long it waited for memory.
    pub waited: Duration,
    /// How long it ran.
    pub elapsed: Duration,
    /// The most memory that it was seen to hold. `None` if it was not seen on this machine.
    pub peak_bytes: Option<u64>,
    /// Whether it went through sccache.
    pub is_launched: bool,
    /// Whether it was stopped for want of memory, so that its time was lost.
    pub was_stopped: bool,
}

impl_json!(CommandTiming { stage, waited, elapsed, peak_bytes, is_launched, was_stopped });

impl Timings {
    /// The name of the file.
    pub const FILE: &str = "timings.json";
}
