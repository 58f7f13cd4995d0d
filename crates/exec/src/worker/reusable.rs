//! Commands whose result depends on no path and on no version of kernelsmith.
//!
//! What such a command wrote and printed is cached as it is, beneath the [steps](super::Steps) that
//! read it. So another version of kernelsmith, or a toolkit in another folder, compiles nothing.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith_model::{Digest, Error, Result};

use super::launch::{self, Launch, folder_of};
use super::raw_result::{FORMAT, RawResult};
use super::state::{StepCounts, Worker};
use crate::aliases::Aliases;
use crate::command::Command;
use crate::record::{LogEntry, Record};

pub struct Reusable<'a> {
    pub command: Command,
    /// The user's flags as they were written. The command may have them in another form.
    pub user_flags: &'a [String],
    /// The paths in the command that the key leaves out, longest first.
    pub supplied_paths: &'a [PathBuf],
    /// Covers all that the command reads, but for the tools, and has no path of this machine.
    pub inputs: Digest,
    /// The files to keep. They are in one folder, with the command's other intermediate files.
    pub outputs: Vec<PathBuf>,
    pub aliases: &'a Aliases,
    /// More arguments, which do not change the result.
    pub tuning: Vec<String>,
    /// Shortens outputs of which little is needed, before they are stored. `inputs` must say so.
    pub abridge: Option<&'a dyn Fn() -> Result<()>>,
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
pub struct Reused {
    pub text: String,
    /// `false` if the middle of `text` was dropped.
    pub is_complete: bool,
    working_directory: String,
}

impl Reused {
    /// The relative path that the compiler made `file` from, by putting its working directory first.
    pub fn as_given<'f>(&self, file: &'f str) -> Option<&'f str> {
        let below = match file.split_once(launch::FOLDER) {
            Some((_, below_launched_folder)) => below_launched_folder,
            None => file.strip_prefix(&self.working_directory)?,
        };
        below.strip_prefix('/')
    }
}

impl Worker<'_> {
    /// Leaves the outputs of `reusable`: from the cache, else through sccache if there is one and
    /// `launch` says how, else by running it.
    pub fn run_reusable(
        &self,
        reusable: &Reusable<'_>,
        launch: impl FnOnce() -> Option<Launch>,
    ) -> Result<Reused> {
        self.reuse_or_run(reusable, Box::new(launch))
    }

    /// Not generic, so that it is compiled once.
    fn reuse_or_run(
        &self,
        reusable: &Reusable<'_>,
        launch: Box<dyn FnOnce() -> Option<Launch> + '_>,
    ) -> Result<Reused> {
        let key = reusable.key(self);
        let command = reusable.command.clone().args(&reusable.tuning);
        if let Some(raw) = self.executor.lasting_store.get::<RawResult>(key)
            && raw.is_valid_with(reusable.aliases)
        {
            self.steps().count(StepCounts::HIT);
            return self.restore(raw, reusable, &command);
        }
        self.steps().count(StepCounts::MISS);

        let aliases = reusable.aliases;
        let run = || self.launch_or_run(&command, &reusable.outputs, key, launch);
        let (result, mut record) = self.log.capture(run);
        let output = match result {
            Ok(output) => output,
            Err(error) => return Err(self.with_real_folders(error, record, aliases)),
        };
        // The log gets what a later hit would give it, and the command that really ran.
        let printed = aliases.hide(&output.text.replace(&reusable.folder(), ""));
        let text = aliases.reveal(&printed);
        let workspace = &self.context().workspace;
        self.log.push(LogEntry {
            command: record.entries.pop().and_then(|entry| entry.command),
            output: workspace.portable_text(&command.shown(&text)),
        });

        if let Some(abridge) = reusable.abridge {
            abridge()?;
        }
        let mut files = Vec::new();
        for file in &reusable.outputs {
            files.push(self.product(file)?.into());
        }
        let root = workspace.root.canonicalize().map_err(Error::io("find", &workspace.root))?;
        let working_directory = root.to_string_lossy().into_owned();
        if output.is_complete && self.executor.lasting_store.is_on() {
            let working_directory = working_directory.clone();
            let raw = RawResult { printed, working_directory, aliases: aliases.clone(), files };
            self.steps().keep_raw(key, raw);
        }
        Ok(Reused { text, is_complete: output.is_complete, working_directory })
    }

    fn restore(
        &self,
        raw: RawResult,
        reusable: &Reusable<'_>,
        command: &Command,
    ) -> Result<Reused> {
        for (file, bytes) in reusable.outputs.iter().zip(&raw.files) {
            fs::write(file, &**bytes).map_err(Error::io("write", file))?;
        }
        let text = reusable.aliases.reveal(&raw.printed);
        self.log_as(command, &text);
        Ok(Reused { text, is_complete: true, working_directory: raw.working_directory })
    }

    /// Logs the `record` of a failed command, and returns its `error`. The user knows no aliases.
    fn with_real_folders(&self, error: Error, mut record: Record, aliases: &Aliases) -> Error {
        for entry in &mut record.entries {
            entry.output = aliases.reveal(&entry.output);
        }
        self.log.append(record);
        match error.diagnostics().last().and_then(|diagnostic| diagnostic.output.as_deref()) {
            Some(printed) => {
                let printed = aliases.reveal(printed);
                error.output(printed)
            }
            None => error,
        }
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
            if Path::new(&argument) == folder_of(&self.outputs) {
                argument.clear();
            }
            for path in self.supplied_paths {
                argument = argument.replace(&*path.to_string_lossy(), "<supplied>");
            }
            arguments.push(argument);
        }
        let mut output_names = Vec::new();
        for file in &self.outputs {
            output_names.push(file.file_name());
        }
        Digest::of(&RawKey {
            format: FORMAT,
            portable_tools: worker.assignment.borrow().portable_tools,
            stage: self.command.stage(),
            user_flags: self.user_flags,
            arguments,
            output_names,
            inputs: self.inputs,
        })
    }
}
