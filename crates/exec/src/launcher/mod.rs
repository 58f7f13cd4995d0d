//! sccache, for its shared storage and its cluster. Whatever goes wrong with it costs one warning.

mod status;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use kernelsmith_model::SortedSet;

pub use self::status::Client;
pub use self::status::{Cluster, LauncherStatus};
use kernelsmith_context::Context;
use kernelsmith_context::sync::lock;

pub struct Launcher<'a> {
    context: &'a Context,
    program: Option<PathBuf>,
    /// sccache is first asked when a command is to be launched, so a cached build never runs it.
    at_first: OnceLock<Option<LauncherStatus>>,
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
    pub fn new(context: &'a Context, program: Option<PathBuf>) -> Self {
        Self { context, program, at_first: OnceLock::new(), state: Mutex::default() }
    }

    pub fn is_wanted(&self) -> bool {
        self.program.is_some()
    }

    /// sccache, if it is to be used for `stage`.
    pub(crate) fn program_for(&self, stage: &str) -> Option<&Path> {
        let client = self.client()?;
        let examine = || {
            let status = client.status().map_err(|why| self.warn("is not used", why)).ok()?;
            if matches!(status.cluster, Cluster::Unreachable | Cluster::Connected { cores: 0, .. })
            {
                self.warn("compiles on this machine", "its cluster has no server that answers");
            }
            Some(status)
        };
        self.at_first.get_or_init(examine).as_ref()?;
        let State { has_given_up_all, given_up, .. } = &*lock(&self.state);
        (!has_given_up_all && !given_up.contains(stage)).then_some(client.program)
    }

    /// A full cluster would have sccache compile here, so then the command must keep its local slot.
    pub(crate) fn remote_core(&self) -> Option<RemoteCore<'_>> {
        self.at_first.get()?.as_ref().filter(|status| status.cluster != Cluster::Off)?;
        let Ok(Cluster::Connected { cores, busy, .. }) = self.client()?.cluster() else {
            return None;
        };
        let mut state = lock(&self.state);
        (state.remote.max(busy) < cores).then(|| {
            state.remote += 1;
            RemoteCore(&self.state)
        })
    }

    /// For a result that sccache called a success, and that is unusable.
    pub fn give_up_all(&self, why: impl Display) {
        lock(&self.state).has_given_up_all = true;
        self.warn("gave a bad result, and is no longer used", why);
    }

    pub(crate) fn give_up(&self, stage: &str, why: impl Display) {
        lock(&self.state).given_up.insert(stage.to_owned());
        self.warn(&format!("failed at {stage}, which ran without it"), why);
    }

    /// sccache compiles here, and tells its client nothing, when its storage or its cluster fails.
    pub fn review(&self) {
        let Some((client, before)) =
            self.client().zip(self.at_first.get().and_then(Option::as_ref))
        else {
            return;
        };
        match client.status() {
            Ok(now) if now.storage_errors > before.storage_errors => {
                self.warn(
                    "did not share all results",
                    format!("its storage fails ({})", now.storage),
                );
            }
            Ok(now) if now.cluster_errors > before.cluster_errors => {
                self.warn("compiled on this machine", "its cluster did not take every command");
            }
            Ok(_) => {}
            Err(why) => self.warn("has stopped working", why),
        }
    }

    pub fn warn(&self, what: &str, why: impl Display) {
        let is_first = !std::mem::replace(&mut lock(&self.state).has_warned, true);
        if let Some(program) = self.program.as_ref().filter(|_| is_first) {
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

/// How the lines start that sccache adds to a compiler's output.
pub(crate) const OWN_LINE: &str = "sccache: ";

/// The line of `output` that best says what went wrong.
pub fn complaint(output: &str, otherwise: impl Display) -> String {
    let own = output.lines().find_map(|line| line.strip_prefix(OWN_LINE));
    let line = own.or_else(|| output.lines().find(|line| !line.trim().is_empty()));
    line.map_or_else(|| otherwise.to_string(), |line| line.trim().to_owned())
}
