//! What surrounds a build, and the running account of what it has looked at.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;

use super::{Env, Platform, Workspace, variables};
use crate::protocol::Event;
use crate::sync::lock;

/// What every stage may look at.
#[derive(Debug)]
pub(crate) struct Context {
    pub(crate) env: Env,
    pub(crate) workspace: Workspace,
    pub(crate) platform: Platform,
    watched: Mutex<Watched>,
    notices: Mutex<Vec<String>>,
}

/// The paths whose change must run the build script again. All are absolute.
#[derive(Clone, Debug, Default)]
pub(crate) struct Watched {
    /// Files and folders, present or not.
    pub(crate) paths: BTreeSet<PathBuf>,
    /// Something changed under the build, so the next one must run whatever the dates say.
    pub(crate) unsettled: bool,
}

impl Context {
    pub(crate) fn new(env: Env, workspace: Workspace) -> Self {
        let platform = Platform::of(&env);
        Self { env, workspace, platform, watched: Mutex::default(), notices: Mutex::default() }
    }

    /// The same surroundings, with an account of its own.
    pub(crate) fn afresh(&self) -> Self {
        Self::new(Env::new(self.env.overrides().clone()), self.workspace.clone())
    }

    /// Has Cargo run the script again when `path` changes, appears or goes.
    pub(crate) fn watch(&self, path: impl Into<PathBuf>) {
        lock(&self.watched).paths.insert(self.workspace.root.join(path.into()));
    }

    pub(crate) fn run_again_next_time(&self) {
        lock(&self.watched).unsettled = true;
    }

    pub(crate) fn watched(&self) -> Watched {
        lock(&self.watched).clone()
    }

    /// Warns the user, once however often it is said.
    pub(crate) fn notice(&self, text: impl Into<String>) {
        let (mut notices, text) = (lock(&self.notices), text.into());
        if !notices.contains(&text) {
            notices.push(text);
        }
    }

    pub(crate) fn notices(&self) -> Vec<String> {
        lock(&self.notices).clone()
    }

    /// Tells the tool that follows this build, if there is one. A failure to do so is not an error.
    pub(crate) fn announce(&self, event: &Event) -> Option<()> {
        let path = self.env.path(&variables::PROGRESS)?;
        // A single write keeps the lines of several build scripts apart.
        let line = serde_json::to_string(event).ok()? + "\n";
        File::options().append(true).create(true).open(path).ok()?.write_all(line.as_bytes()).ok()
    }
}
