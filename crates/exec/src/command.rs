//! A command line, as a value.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A program to run. It runs in the crate's root, unless a folder is set.
#[derive(Clone, Debug, Default)]
pub struct Command {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub env: Vec<(String, OsString)>,
    /// Those of `env` that the command is not displayed with.
    unshown_variables: Vec<String>,
    pub folder: Option<PathBuf>,
    pub stdout: Option<PathBuf>,
    pub repeat_as: Option<String>,
    pub time_limit: Option<Duration>,
    /// The least memory that it is known to need.
    pub least_bytes: u64,
    pub(crate) hidden_variables: &'static [&'static str],
    pub route: Route,
    stage: Option<Cow<'static, str>>,
    filter: Option<fn(&str) -> String>,
}

/// Who does the work of a command.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Route {
    /// The command's own processes.
    #[default]
    Direct,
    /// sccache's server on this machine, with its outputs in this folder.
    Server(PathBuf),
    /// Another machine.
    Cluster,
}

impl Command {
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), ..Self::default() }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for arg in args {
            self.args.push(arg.as_ref().to_owned());
        }
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.to_owned(), value.into()));
        self
    }

    /// As [`env`](Self::env), for a value that no message or log may have.
    pub fn secret_env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.unshown_variables.push(name.to_owned());
        self.env(name, value)
    }

    /// Keeps the command from inheriting these variables.
    pub fn without_variables(mut self, names: &'static [&'static str]) -> Self {
        self.hidden_variables = names;
        self
    }

    /// Names the work, where the program's name does not tell it. Commands of one stage are expected
    /// to take similar memory, and their times are shown together.
    pub fn at_stage(mut self, stage: &'static str) -> Self {
        self.stage = Some(stage.into());
        self
    }

    pub fn stage(&self) -> String {
        match self.stage.as_deref() {
            Some(stage) => stage.to_owned(),
            None => self.name(),
        }
    }

    pub fn in_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    /// Sends standard output to a file, for a tool that prints its result.
    pub fn stdout_to(mut self, file: impl Into<PathBuf>) -> Self {
        self.stdout = Some(file.into());
        self
    }

    /// Keeps what the command prints out of the log, because another command prints the same.
    pub fn quiet(self) -> Self {
        self.showing(|_| String::new())
    }

    /// Passes what the command prints through `filter` before a user sees it, in the log or in an
    /// error. For output that only kernelsmith asked for.
    pub fn showing(mut self, filter: fn(&str) -> String) -> Self {
        self.filter = Some(filter);
        self
    }

    /// What the user sees of `output`.
    pub fn shown(&self, output: &str) -> String {
        match self.filter {
            Some(filter) => filter(output),
            None => output.to_owned(),
        }
    }

    /// Sets a timeout shorter than the build's own time limit.
    pub fn within(mut self, limit: Duration) -> Self {
        self.time_limit = Some(limit);
        self
    }

    /// If this command fails, tells the user to reproduce the failure with `plain`. This is for a
    /// command that reads our intermediate files, and not the source that the user will edit.
    pub fn repeat_as(mut self, plain: &Self) -> Self {
        self.repeat_as = Some(plain.to_string());
        self
    }

    /// Makes the arguments that name a file in the folder `from` name it in `to`.
    pub fn moved(mut self, from: &Path, to: &Path) -> Self {
        let from = from.join("").to_string_lossy().into_owned();
        let to = to.join("").to_string_lossy().into_owned();
        for arg in &mut self.args {
            if let Some(text) = arg.to_str() {
                *arg = text.replace(from.as_str(), &to).into();
            }
        }
        self
    }

    /// This command as an argument of `launcher`, at the stage of the `direct` command.
    pub(crate) fn behind(mut self, launcher: &Path, route: Route, direct: &Self) -> Self {
        let compiler = std::mem::replace(&mut self.program, launcher.to_owned());
        self.args.insert(0, compiler.into());
        Self { route, stage: Some(direct.stage().into()), ..self }
    }

    /// The program and its arguments.
    pub fn words(&self) -> Vec<String> {
        let mut words = vec![self.program.to_string_lossy().into_owned()];
        for arg in &self.args {
            words.push(arg.to_string_lossy().into_owned());
        }
        words
    }

    pub fn name(&self) -> String {
        self.program.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// Displays the command as it would be typed in a POSIX shell, in the crate's root.
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(folder) = &self.folder {
            write!(f, "cd {} && ", quoted(folder.as_ref()))?;
        }
        for (name, value) in &self.env {
            if !self.unshown_variables.contains(name) {
                write!(f, "{name}={} ", quoted(value))?;
            }
        }
        f.write_str(&quoted(self.program.as_ref()))?;
        for arg in &self.args {
            write!(f, " {}", quoted(arg))?;
        }
        if let Some(file) = &self.stdout {
            write!(f, " > {}", quoted(file.as_ref()))?;
        }
        Ok(())
    }
}

fn quoted(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    // shlex would also quote `=`, which is in half of all flags and special in none.
    let is_plain = |c: char| c.is_alphanumeric() || "-_./=:,+@".contains(c);
    match shlex::try_quote(&word) {
        Ok(quoted) if word.is_empty() || !word.chars().all(is_plain) => quoted.into_owned(),
        _ => word.into_owned(),
    }
}
