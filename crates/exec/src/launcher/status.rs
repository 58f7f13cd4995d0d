//! Asks sccache about itself.

use std::path::{Path, PathBuf};
use std::time::Duration;

use kernelsmith_context::Context;
use kernelsmith_model::json::{self, FromJson, JsonError, Members, RawJsonValue};
use kernelsmith_model::{SortedMap, impl_json};

use super::messages::complaint;
use crate::command::{Command, Route};
use crate::process::{self, Surroundings, Verdict};

/// Older versions do not take all of cicc, cudafe++ and ptxas as compilers.
const OLDEST: (u32, u32) = (0, 10);
/// Starting the server includes a check of its storage.
const PATIENCE: Duration = Duration::from_secs(30);

/// The state of an sccache that can be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LauncherStatus {
    /// The version of its server.
    pub version: String,
    /// Where it keeps its results, in its own words.
    pub storage: String,
    /// How many requests of all its clients were hits, since the server started.
    pub hits: u64,
    /// How many were misses.
    pub misses: u64,
    /// How often reading or writing the storage failed.
    pub storage_errors: u64,
    /// How often a command was compiled on this machine because the cluster did not take it.
    pub cluster_errors: u64,
    /// The state of sccache-dist.
    pub cluster: Cluster,
}

/// The state of sccache-dist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cluster {
    /// No scheduler is configured.
    Off,
    /// The scheduler does not answer.
    Unreachable,
    /// The scheduler answers.
    Connected {
        /// The number of build servers.
        servers: usize,
        /// Their cores together.
        cores: usize,
        /// The number of commands that they are running.
        busy: usize,
    },
}

struct ServerInfo {
    version: String,
    cache_location: String,
    stats: Stats,
}

impl_json!(ServerInfo { version, cache_location, stats });

#[derive(Default)]
struct Stats {
    cache_hits: PerLanguage,
    cache_misses: PerLanguage,
    /// Has the failed reads, which `cache_read_errors` lacks in sccache 0.19.
    cache_errors: PerLanguage,
    cache_timeouts: u64,
    cache_read_errors: u64,
    cache_write_errors: u64,
    dist_errors: u64,
}

impl_json!(Stats {
    cache_hits: optional,
    cache_misses: optional,
    cache_errors: optional,
    cache_timeouts: optional,
    cache_read_errors: optional,
    cache_write_errors: optional,
    dist_errors: optional,
});

#[derive(Default)]
struct PerLanguage {
    counts: SortedMap<String, u64>,
}

impl_json!(PerLanguage { counts });

impl PerLanguage {
    fn total(&self) -> u64 {
        self.counts.values().sum()
    }
}

/// The answer to `--dist-status`.
impl FromJson for Cluster {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
        let (state, details) = Members::only(value)?;
        match &*state {
            "Disabled" => Ok(Self::Off),
            "NotConnected" => Ok(Self::Unreachable),
            "SchedulerStatus" => {
                let (json::JsonText(_url), scheduler) = FromJson::from_json(details)?;
                let Scheduler { num_servers, num_cpus, in_progress } = scheduler;
                Ok(Self::Connected { servers: num_servers, cores: num_cpus, busy: in_progress })
            }
            other => Err(JsonError::unknown(value, "state", other)),
        }
    }
}

struct Scheduler {
    num_servers: usize,
    num_cpus: usize,
    in_progress: usize,
}

impl_json!(Scheduler { num_servers, num_cpus, in_progress });

/// sccache's command line. An error is a clause that says what is wrong with it.
#[derive(Clone, Copy)]
pub struct Client<'a> {
    pub program: &'a Path,
    pub context: &'a Context,
}

impl Client<'_> {
    /// Starts the server, if it is not running.
    pub fn status(self) -> Result<LauncherStatus, String> {
        let banner = self.ask(&["--version"])?;
        check_version(banner.trim().strip_prefix("sccache ").ok_or("it is not sccache")?)?;
        let cluster = self.cluster()?;
        let ServerInfo { version, cache_location, stats } =
            self.ask_for_json(&["--show-stats", "--stats-format=json"])?;
        check_version(&version)?;
        Ok(LauncherStatus {
            version,
            storage: cache_location,
            hits: stats.cache_hits.total(),
            misses: stats.cache_misses.total(),
            storage_errors: stats.cache_errors.total()
                + stats.cache_timeouts
                + stats.cache_read_errors
                + stats.cache_write_errors,
            cluster_errors: stats.dist_errors,
            cluster,
        })
    }

    pub(super) fn cluster(self) -> Result<Cluster, String> {
        self.ask_for_json(&["--dist-status"])
    }

    fn ask_for_json<T: FromJson>(self, arguments: &[&str]) -> Result<T, String> {
        // With `SCCACHE_LOG`, other lines come with it.
        for line in self.ask(arguments)?.lines() {
            if let Ok(answer) = json::parse(line) {
                return Ok(answer);
            }
        }
        Err(format!("its answer to `{}` cannot be read", arguments[0]))
    }

    fn ask(self, arguments: &[&str]) -> Result<String, String> {
        let Context { workspace, env, .. } = self.context;
        let root = &workspace.root;
        let time_limit = Some(PATIENCE);
        let around = Surroundings { root, scratch: root, env: env.overrides(), time_limit };
        let mut command = Command::new(self.program).args(arguments);
        command.route = Route::Server(PathBuf::new());
        let output = process::run(&command, &around, &mut |_| Verdict::Continue)
            .map_err(|cause| format!("it cannot be run: {cause}"))?;
        match output.status {
            None => Err("it does not answer".to_owned()),
            Some(status) if status.success() => Ok(output.text),
            Some(status) => Err(complaint(&output.text, &status.to_string())),
        }
    }
}

fn check_version(version: &str) -> Result<(), String> {
    if major_and_minor(version).is_some_and(|version| version >= OLDEST) {
        return Ok(());
    }
    Err(format!("it is version {version}, and {}.{} or later is needed", OLDEST.0, OLDEST.1))
}

fn major_and_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
