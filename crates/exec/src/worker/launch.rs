//! Runs a command through sccache, and directly if that fails.

use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith_model::{Digest, Error, ErrorCode, Result};

use super::state::Worker;
use crate::command::{Command, Route};
use crate::launcher::{self, OWN_LINE};
use crate::process::Output;

/// The name of the folder that a launched command writes to. A result from another machine is
/// recognised by it, too.
pub(super) const FOLDER: &str = "kernelsmith-launch";

/// sccache refuses to run with these set to 1, whatever the compiler.
const FOR_RUSTC: &[&str] = &["CARGO_INCREMENTAL", "CARGO_BUILD_INCREMENTAL"];

/// The form of a [reusable](super::Reusable) command that sccache can cache.
pub enum Launch {
    /// A command that reads only `inputs`, which are beside its outputs. It is run in a folder of its
    /// own with relative paths, since sccache's key has the arguments, and may run on the cluster.
    Isolated { command: Command, inputs: Vec<PathBuf> },
    /// A command that reads the user's sources, and so runs in the crate's root. `salt` covers
    /// whatever else its result depends on.
    InPlace { command: Command, salt: Digest },
}

/// What sccache is to add to its own key.
#[derive(Hash)]
struct LaunchKey {
    command: Digest,
    salt: Option<Digest>,
}

impl Worker<'_> {
    pub(super) fn launch_or_run(
        &self,
        command: &Command,
        outputs: &[PathBuf],
        key: Digest,
        launch: Box<dyn FnOnce() -> Option<Launch> + '_>,
    ) -> Result<Output> {
        let launcher = &self.executor.launcher;
        let stage = command.stage();
        let Some(sccache) = launcher.program_for(&stage) else { return self.run(command) };
        let Some(launch) = launch() else { return self.run(command) };
        match self.launch(sccache, launch, command, outputs, key) {
            Ok(output) => Ok(output),
            Err(fault) => {
                // Only a direct run tells a fault of sccache from one of the source.
                let output = self.run(command)?;
                launcher.give_up(&stage, fault.title());
                Ok(output)
            }
        }
    }

    fn launch(
        &self,
        sccache: &Path,
        launch: Launch,
        direct: &Command,
        outputs: &[PathBuf],
        key: Digest,
    ) -> Result<Output> {
        // A compiler that the server has lost track of must not write over a later result.
        let scratch = self.executor.scratch.scratch();
        let folder = scratch.path(FOLDER)?;
        fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        let in_folder = |file: &Path| folder.join(file.file_name().unwrap_or_default());

        let home = folder_of(outputs);
        let mut key = LaunchKey { command: key, salt: None };
        // It is counted as taken until this is dropped.
        let mut remote_core = None;
        let command = match launch {
            Launch::Isolated { command, inputs } => {
                for input in &inputs {
                    link_or_copy(input, &in_folder(input))?;
                }
                remote_core = self.executor.launcher.remote_core();
                command.moved(home, Path::new("")).in_folder(&folder)
            }
            Launch::InPlace { command, salt } => {
                key.salt = Some(salt);
                command.moved(home, &folder)
            }
        };
        let route =
            if remote_core.is_some() { Route::Cluster } else { Route::Server(folder.clone()) };
        let command = command
            .behind(sccache, route, direct)
            .without_variables(FOR_RUSTC)
            // By itself, sccache overlooks a compiler's libraries and the line numbers of warnings.
            .env("SCCACHE_C_CUSTOM_CACHE_BUSTER", Digest::of(&key).to_string())
            .env("SCCACHE_DIRECT", "false");

        let mut output = self.try_run(&command)?;
        if let Some(status) = output.status
            && !status.success()
        {
            let complaint = launcher::complaint(&output.text, &status.to_string());
            return Err(Error::new(ErrorCode::BrokenCompiler, complaint));
        }
        for file in outputs {
            fs::rename(in_folder(file), file).map_err(Error::io("find", &in_folder(file)))?;
        }
        let mut own = String::new();
        let mut printed = String::new();
        for line in output.text.split_inclusive('\n') {
            if line.starts_with(OWN_LINE) {
                own.push_str(line);
            } else {
                printed.push_str(line);
            }
        }
        if !own.is_empty() {
            self.executor.launcher.warn("had trouble", &launcher::complaint(&own, ""));
        }
        output.text = printed.replace(&*folder.join("").to_string_lossy(), "");
        Ok(output)
    }
}

/// The folder that all the `outputs` of one command are in.
pub(super) fn folder_of(outputs: &[PathBuf]) -> &Path {
    outputs.first().and_then(|file| file.parent()).unwrap_or(Path::new(""))
}

fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    if fs::hard_link(from, to).is_err() {
        fs::copy(from, to).map_err(Error::io("copy", from))?;
    }
    Ok(())
}
