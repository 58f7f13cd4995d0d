//! Commands whose result depends on no path and on no version of kernelsmith.
//!
//! What such a command wrote and printed is cached as it is, beneath the [steps](super::Steps) that
//! read it. So another version of kernelsmith, or a toolkit in another folder, compiles nothing.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::launch::{self, Launch};
use super::{StepCounts, Worker};
use crate::error::{Error, Result};
use crate::exec::{Aliases, Blob, Command, Digest, LogEntry};

pub(crate) struct Reusable<'a> {
    pub(crate) command: Command,
    /// The user's flags as they were written. The command may have them in another form.
    pub(crate) user_flags: &'a [String],
    /// The paths in the command that the key leaves out, longest first.
    pub(crate) supplied_paths: &'a [PathBuf],
    /// Covers all that the command reads, but for the tools, and has no path of this machine.
    pub(crate) inputs: Digest,
    /// The files to keep. They are in one folder, with the command's other intermediate files.
    pub(crate) outputs: Vec<PathBuf>,
    pub(crate) aliases: &'a Aliases,
    /// More arguments, which do not change the result.
    pub(crate) tuning: Vec<String>,
    /// Shortens outputs of which little is needed, before they are stored. `inputs` must say so.
    pub(crate) abridge: Option<&'a dyn Fn() -> Result<()>>,
}

#[derive(Hash)]
struct RawKey<'a> {
    format: &'a str,
    portable_tools: Digest,
    stage: String,
    user_flags: &'a [String],
    /// Without the paths that we supplied.
    arguments: Vec<String>,
    output_names: Vec<Option<&'a OsStr>>,
    inputs: Digest,
}

/// What a reusable command printed, now or when it ran.
pub(crate) struct Reused {
    pub(crate) text: String,
    /// `false` if the middle of `text` was dropped.
    pub(crate) is_complete: bool,
    working_directory: String,
}

/// A change to this type, or to what its key covers, needs another [`FORMAT`].
#[derive(Serialize, Deserialize)]
pub(super) struct RawResult {
    printed: String,
    working_directory: String,
    aliases: Aliases,
    files: Vec<Blob>,
}

const FORMAT: &str = "raw result 2";

impl Reused {
    /// The relative path that the compiler made `file` from, by putting its working directory first.
    pub(crate) fn as_given<'f>(&self, file: &'f str) -> Option<&'f str> {
        let launched = file.split_once(launch::FOLDER).map(|(_, rest)| rest);
        launched.or_else(|| file.strip_prefix(&self.working_directory))?.strip_prefix('/')
    }
}

impl Worker<'_> {
    /// Leaves the outputs of `reusable`: from the cache, else through sccache if there is one and
    /// `launch` says how, else by running it.
    pub(crate) fn run_reusable(
        &self,
        reusable: &Reusable<'_>,
        launch: impl FnOnce() -> Option<Launch>,
    ) -> Result<Reused> {
        let Reusable { command, outputs, aliases, tuning, .. } = reusable;
        let (key, store) = (reusable.key(self), &self.executor.lasting_store);
        let command = command.clone().args(tuning);
        if let Some(raw) = store.get::<RawResult>(key).filter(|raw| raw.is_valid_with(aliases)) {
            for (file, bytes) in outputs.iter().zip(&raw.files) {
                fs::write(file, &**bytes).map_err(Error::io("write", file))?;
            }
            self.steps().count(StepCounts::HIT);
            let (text, working_directory) = (aliases.reveal(&raw.printed), raw.working_directory);
            self.log_as(&command, &text);
            return Ok(Reused { text, is_complete: true, working_directory });
        }

        self.steps().count(StepCounts::MISS);
        let (result, mut record) =
            self.log.capture(|| self.launch_or_run(&command, outputs, key, launch));
        let output = match result {
            Ok(output) => output,
            Err(error) => {
                for entry in &mut record.entries {
                    entry.output = aliases.reveal(&entry.output);
                }
                self.log.append(record);
                let printed = error.diagnostics().last().and_then(|it| it.output.as_deref());
                return Err(printed
                    .map(|it| aliases.reveal(it))
                    .into_iter()
                    .fold(error, Error::output));
            }
        };
        let printed = aliases.hide(&output.text.replace(&reusable.folder(), ""));
        let text = aliases.reveal(&printed);
        let ran = record.entries.pop().and_then(|entry| entry.command);
        let workspace = &self.context().workspace;
        self.log.push(LogEntry {
            command: ran,
            output: workspace.portable_text(&command.shown(&text)),
        });

        let root = workspace.root.canonicalize().map_err(Error::io("find", &workspace.root))?;
        let working_directory = root.to_string_lossy().into_owned();
        if let Some(abridge) = reusable.abridge {
            abridge()?;
        }
        let files = outputs.iter().map(|file| self.product(file).map(Blob::from));
        let files = files.collect::<Result<_>>()?;
        if output.is_complete && store.is_on() {
            let (working_directory, aliases) = (working_directory.clone(), (*aliases).clone());
            self.steps().keep_raw(key, RawResult { printed, working_directory, aliases, files });
        }
        Ok(Reused { text, is_complete: output.is_complete, working_directory })
    }

    pub(super) fn log_as(&self, command: &Command, printed: &str) {
        let context = self.context();
        let logged = |text: &str| context.workspace.portable_text(&context.env.secrets.hide(text));
        self.log.push(LogEntry {
            command: Some(logged(&command.to_string())),
            output: logged(&command.shown(printed)),
        });
    }
}

impl Reusable<'_> {
    /// The folder of the intermediate files, with a separator at its end.
    fn folder(&self) -> String {
        folder_of(&self.outputs).join("").to_string_lossy().into_owned()
    }

    fn key(&self, worker: &Worker<'_>) -> Digest {
        let folder = self.folder();
        let mut arguments = Vec::new();
        for argument in &self.command.args {
            let mut argument = argument.to_string_lossy().replace(&folder, "");
            for path in self.supplied_paths {
                argument = argument.replace(&*path.to_string_lossy(), "<supplied>");
            }
            arguments.push(argument);
        }
        Digest::of(&RawKey {
            format: FORMAT,
            portable_tools: worker.assignment.borrow().portable_tools,
            stage: self.command.stage(),
            user_flags: self.user_flags,
            arguments,
            output_names: self.outputs.iter().map(|file| file.file_name()).collect(),
            inputs: self.inputs,
        })
    }
}

pub(super) fn folder_of(outputs: &[PathBuf]) -> &Path {
    outputs.first().and_then(|file| file.parent()).unwrap_or(Path::new(""))
}

impl RawResult {
    /// An output may name a header by its real path, as line tables and `assert` do.
    fn is_valid_with(&self, now: &Aliases) -> bool {
        let is_named =
            |folder| self.files.iter().any(|it| String::from_utf8_lossy(it).contains(folder));
        !self.aliases.moved(now).any(is_named)
    }
}
