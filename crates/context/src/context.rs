//! What surrounds a build, and the record of what it has looked at.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use kernelsmith_model::protocol::Event;
use kernelsmith_model::{SortedSet, json};

use crate::env::Env;
use crate::platform::Platform;
use crate::sync::lock;
use crate::variables;
use crate::workspace::Workspace;

/// Whether [`Context::watch_listing`] has any effect. See `kernelsmith_emit::watch`.
pub const CAN_WATCH_LISTINGS: bool = cfg!(target_os = "linux");

/// What every stage may look at.
#[derive(Debug)]
pub struct Context {
    pub env: Env,
    pub workspace: Workspace,
    pub platform: Platform,
    watched: Mutex<Watched>,
    notices: Mutex<Vec<String>>,
}

/// The paths whose change must run the build script again. All are absolute.
#[derive(Clone, Debug, Default)]
pub struct Watched {
    /// Files and folders, present or not.
    pub paths: SortedSet<PathBuf>,
    /// Folders in which only an entry that is added, removed or replaced matters.
    pub listings: SortedSet<PathBuf>,
    /// Folders whose contents never matter, though they are among the paths.
    pub constant: SortedSet<PathBuf>,
    /// An input changed during the build.
    pub unsettled: bool,
    /// The next build must run whatever the mtimes say.
    pub always: bool,
}

impl Context {
    pub fn new(env: Env, workspace: Workspace) -> Self {
        let platform = Platform::of(&env);
        Self { env, workspace, platform, watched: Mutex::default(), notices: Mutex::default() }
    }

    /// The same surroundings, with its own watched paths and notices.
    pub fn afresh(&self) -> Self {
        Self::new(self.env.afresh(), self.workspace.clone())
    }

    /// Has Cargo run the script again when `path` changes, appears or is removed.
    pub fn watch(&self, path: impl Into<PathBuf>) {
        self.watch_path(&path.into());
    }

    fn watch_path(&self, path: &Path) {
        let path = self.workspace.root.join(path);
        lock(&self.watched).paths.insert(path);
    }

    /// As [`watch`](Self::watch), for the entries of `folder` and not what is inside them.
    pub fn watch_listing(&self, folder: impl Into<PathBuf>) {
        lock(&self.watched).listings.insert(self.workspace.root.join(folder.into()));
    }

    /// Nothing in `folder` is watched, since it always stands for the same contents.
    pub fn never_watch(&self, folder: PathBuf) {
        lock(&self.watched).constant.insert(folder);
    }

    pub fn run_again_next_time(&self) {
        lock(&self.watched).always = true;
    }

    /// Notes that an input changed while a compiler may have been reading it.
    pub fn note_unsettled_input(&self) {
        lock(&self.watched).unsettled = true;
        self.run_again_next_time();
    }

    pub fn watched(&self) -> Watched {
        lock(&self.watched).clone()
    }

    /// Warns the user, once however often it is said.
    pub fn notice(&self, text: impl Into<String>) {
        self.add_notice(&text.into());
    }

    fn add_notice(&self, text: &str) {
        let text = self.env.secrets.hide(text);
        let mut notices = lock(&self.notices);
        if !notices.contains(&text) {
            notices.push(text);
        }
    }

    pub fn notices(&self) -> Vec<String> {
        lock(&self.notices).clone()
    }

    /// Whether a tool reads what is [announced](Self::announce).
    pub fn is_followed(&self) -> bool {
        self.env.get(&variables::PROGRESS).is_some()
    }

    /// Tells the tool that follows this build, if there is one. A failure to do so is not an error.
    pub fn announce(&self, event: &Event) -> Option<()> {
        let path = self.env.path(&variables::PROGRESS)?;
        // A single write keeps the lines of several build scripts apart.
        let line = json::to_string(event) + "\n";
        let mut file = File::options().append(true).create(true).open(path).ok()?;
        file.write_all(line.as_bytes()).ok()
    }
}
