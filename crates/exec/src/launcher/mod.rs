//! sccache, for its shared storage and its cluster. Whatever goes wrong with it costs one warning.

mod messages;
mod status;

use std::fmt::Display;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use kernelsmith_context::Context;
use kernelsmith_context::sync::lock;
use kernelsmith_model::SortedSet;

pub(crate) use self::messages::{OWN_LINE, complaint};
pub use self::status::{Client, Cluster, LauncherStatus};

pub struct Launcher<'a> {
    context: &'a Context,
    program: Option<PathBuf>,
    /// sccache is first asked when a command is to be launched, so a cached build never runs it.
    first_status: OnceLock<Option<LauncherStatus>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    has_warned: bool,
    /// The stages that sccache has failed at. They are run directly from then on.
    given_up: SortedSet<String>,
    has_given_up_all: bool,
    /// How many of this build's commands are on the cluster.
    remote: usize,
}

/// A core of the cluster, until this is dropped.
pub(crate) struct RemoteCore<'a>(&'a Mutex<State>);

impl<'a> Launcher<'a> {
    pub(crate) fn new(context: &'a Context, program: Option<PathBuf>) -> Self {
        Self { context, program, first_status: OnceLock::new(), state: Mutex::default() }
    }

    pub fn is_wanted(&self) -> bool {
        self.program.is_some()
    }

    /// sccache, if it is to be used for `stage`.
    pub(crate) fn program_for(&self, stage: &str) -> Option<&Path> {
        let client = self.client()?;
        let is_usable = self.first_status.get_or_init(|| self.examine(client)).is_some();
        let State { has_given_up_all, given_up, .. } = &*lock(&self.state);
        if !is_usable || *has_given_up_all || given_up.contains(stage) {
            return None;
        }
        Some(client.program)
    }

    /// The status of sccache, if it can be used.
    fn examine(&self, client: Client<'_>) -> Option<LauncherStatus> {
        let status = match client.status() {
            Ok(status) => status,
            Err(why) => {
                self.warn("is not used", &why);
                return None;
            }
        };
        if matches!(status.cluster, Cluster::Unreachable | Cluster::Connected { cores: 0, .. }) {
            self.warn("compiles on this machine", "its cluster has no server that answers");
        }
        Some(status)
    }

    /// A full cluster would have sccache compile here, so then the command must keep its local slot.
    pub(crate) fn remote_core(&self) -> Option<RemoteCore<'_>> {
        if self.first_status.get()?.as_ref()?.cluster == Cluster::Off {
            return None;
        }
        let Ok(Cluster::Connected { cores, busy, .. }) = self.client()?.cluster() else {
            return None;
        };
        let mut state = lock(&self.state);
        if state.remote.max(busy) >= cores {
            return None;
        }
        state.remote += 1;
        Some(RemoteCore(&self.state))
    }

    /// For a result that sccache called a success, and that is unusable.
    pub fn give_up_all(&self, why: impl Display) {
        lock(&self.state).has_given_up_all = true;
        self.warn("gave a bad result, and is no longer used", &why.to_string());
    }

    pub(crate) fn give_up(&self, stage: &str, why: &str) {
        lock(&self.state).given_up.insert(stage.to_owned());
        self.warn(&format!("failed at {stage}, which ran without it"), why);
    }

    /// sccache compiles here, and tells its client nothing, when its storage or its cluster fails.
    pub fn review(&self) {
        let Some(client) = self.client() else { return };
        let Some(Some(before)) = self.first_status.get() else { return };
        match client.status() {
            Ok(now) if now.storage_errors > before.storage_errors => {
                let why = format!("its storage fails ({})", now.storage);
                self.warn("did not share all results", &why);
            }
            Ok(now) if now.cluster_errors > before.cluster_errors => {
                self.warn("compiled on this machine", "its cluster did not take every command");
            }
            Ok(_) => {}
            Err(why) => self.warn("has stopped working", &why),
        }
    }

    /// Only the first warning of a build is given.
    pub(crate) fn warn(&self, what: &str, why: &str) {
        let has_warned = mem::replace(&mut lock(&self.state).has_warned, true);
        if !has_warned && let Some(program) = &self.program {
            self.context.notice(format!("the launcher {} {what}: {why}", program.display()));
        }
    }

    fn client(&self) -> Option<Client<'_>> {
        Some(Client { program: self.program.as_deref()?, context: self.context })
    }
}

impl Drop for RemoteCore<'_> {
    fn drop(&mut self) {
        lock(self.0).remote -= 1;
    }
}
