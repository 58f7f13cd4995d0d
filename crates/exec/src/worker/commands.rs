//! Running commands, and the errors for what goes wrong with them.

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::Path;

use kernelsmith_context::{Context, files};
use kernelsmith_model::text::with_unix_lines;
use kernelsmith_model::{Error, ErrorCode, Result, limits};

use super::state::Worker;
use crate::command::Command;
use crate::process::{Output, Surroundings};
use crate::record::LogEntry;

impl Worker<'_> {
    /// Reads the file that a successful command was to write. A missing or empty one is `bad-output`.
    pub fn product(&self, path: &Path) -> Result<Vec<u8>> {
        if path.metadata().map_or(true, |metadata| metadata.len() == 0) {
            let name = path.file_name().unwrap_or_default().display();
            return Err(self.bad_output(format!("it reported success, and wrote no {name}")));
        }
        files::read(path, limits::PRODUCT_BYTES)
    }

    /// A [product](Self::product) that is text, with the line ends that it has on Unix.
    pub fn text_product(&self, path: &Path) -> Result<String> {
        self.product(path).map(with_unix_lines)
    }

    /// The error for something wrong with what the last command made.
    pub fn bad_output(&self, what: impl Display) -> Error {
        self.unusable(&what)
    }

    fn unusable(&self, what: &dyn Display) -> Error {
        self.scratch.keep();
        let title = format!(
            "the compiler's output for {} is unusable: {what}",
            self.assignment.borrow().subject
        );
        let error = Error::new(ErrorCode::BadOutput, title);
        let local = |text: &str| self.context().workspace.local_text(text);
        match &self.log.last() {
            Some(LogEntry { command: Some(command), output }) => {
                error.output(local(output)).note(format!("the command was: {}", local(command)))
            }
            _ => error,
        }
    }

    /// Runs `command`, which must succeed.
    pub fn run(&self, command: &Command) -> Result<Output> {
        let output = self.try_run(command)?;
        let status = match output.status {
            Some(status) if !status.success() => status,
            _ => return Ok(output),
        };
        let mut error =
            self.failure(ErrorCode::CompileFailed, &format!("failed ({status})"), command, &output);
        if output.ran_out_of_memory() {
            error = error.help("it may have run out of memory, with no other compiler of this build beside it: close other programs, or run fewer jobs with `cargo build -j`");
        }
        Err(error)
    }

    /// Runs `command`, which may fail, but must start and end.
    pub fn try_run(&self, command: &Command) -> Result<Output> {
        let Context { workspace, env, .. } = self.context();
        let time_limit = match (self.executor.time_limit, command.time_limit) {
            (Some(of_build), Some(own)) => Some(of_build.min(own)),
            (of_build, own) => of_build.or(own),
        };
        let around = Surroundings {
            root: &workspace.root,
            scratch: self.scratch.folder()?,
            env: env.overrides(),
            time_limit,
        };
        let output = self.supervise(command, &around).map_err(|cause| {
            let is_full = cause.kind() == ErrorKind::StorageFull;
            let code = if is_full { ErrorCode::Io } else { ErrorCode::BrokenCompiler };
            Error::new(code, format!("cannot run {}: {cause}", command.program.display()))
        })?;
        self.log_as(command, &output.text);
        if output.status.is_none() {
            let how = format!("was stopped after {} s", time_limit.unwrap_or_default().as_secs());
            let error = self.failure(ErrorCode::TimedOut, &how, command, &output);
            return Err(
                error.help("if it needs longer, raise `time_limit` or KERNELSMITH_TIME_LIMIT")
            );
        }
        Ok(output)
    }

    pub(super) fn log_as(&self, command: &Command, printed: &str) {
        let context = self.context();
        let logged = |text: &str| context.workspace.portable_text(&context.env.secrets.hide(text));
        self.log.push(LogEntry {
            command: Some(logged(&command.to_string())),
            output: logged(&command.shown(printed)),
        });
    }

    fn failure(&self, code: ErrorCode, how: &str, command: &Command, output: &Output) -> Error {
        self.scratch.keep();
        let title = match &*self.assignment.borrow().subject {
            "" => format!("{} {how}", command.program.display()),
            subject => format!("{subject}: {} {how}", command.name()),
        };
        let repeat = command.repeat_as.clone().unwrap_or_else(|| command.to_string());
        let root = self.context().workspace.root.display();
        Error::new(code, title)
            .output(command.shown(&output.text))
            .note(format!("to repeat it, in {root}: {repeat}"))
    }
}
