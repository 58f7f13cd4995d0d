//! Parses `nvcc --dryrun`, which gives the toolkit's layout more reliably than we could guess it.

use std::path::{Path, PathBuf};

use super::{Toolkit, advice};
use crate::backend::shared::flags;
use crate::error::Result;
use crate::exec::{Command, Worker};

#[derive(Debug, Default)]
pub(crate) struct DryRun {
    /// All that nvcc printed.
    pub(super) text: String,
    is_windows: bool,
    /// The variables that nvcc sets, in order.
    pub(super) variables: Vec<(String, String)>,
    /// The commands that nvcc would run, each split into words.
    pub(super) commands: Vec<Vec<String>>,
}

impl DryRun {
    /// `nvcc` must come from [`UserFlags::on`](super::user_flags::UserFlags::on).
    pub(super) fn of(nvcc: &Command, worker: &Worker<'_>) -> Result<Self> {
        let answer = worker
            .run(&nvcc.clone().arg("--dryrun"))
            .map_err(|error| advice::add(error, &worker.context().env))?;
        Ok(Self::read(&answer.text, worker.context().platform.host.is_windows()))
    }

    pub(crate) fn read(output: &str, is_windows: bool) -> Self {
        let mut run = Self { text: output.to_owned(), is_windows, ..Self::default() };
        for line in output.lines().filter_map(|line| line.strip_prefix("#$ ")) {
            let is_name =
                |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            match line.split_once('=').filter(|(name, _)| is_name(name)) {
                Some((name, value)) => run.variables.push((name.to_owned(), value.to_owned())),
                None => run.commands.extend(command(line, is_windows)),
            }
        }
        run
    }

    /// nvcc.exe writes `/` in most paths. This gives those in `folder` its own spelling again.
    pub(super) fn respell(&mut self, folder: &str) {
        if self.is_windows {
            let (theirs, ours) = (folder.replace('\\', "/") + "/", format!("{folder}\\"));
            self.commands.iter_mut().flatten().for_each(|it| *it = it.replace(&theirs, &ours));
        }
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().rev().find(|(other, _)| other == name).map(|(_, value)| value.trim())
    }

    /// The first command that runs `tool`.
    pub(super) fn command(&self, tool: &str) -> Option<&[String]> {
        self.commands.iter().map(Vec::as_slice).find(|command| tool_of(command) == tool)
    }

    /// One of the commands, as nvcc would start it, but with `name` for the source's path.
    pub(super) fn replay(&self, words: &[String], toolkit: &Toolkit, name: &str) -> Command {
        let (words, redirection) = match words {
            [words @ .., sign, file] if sign == ">" => (words, Some(file)),
            _ => (words, None),
        };
        let mut words = renamed(words, name);
        let program = self.expanded(words.next().unwrap_or_default());
        let command = toolkit.tool(self, &program).args(words);
        redirection.into_iter().fold(command, Command::stdout_to)
    }

    /// The one variable in a program's path is spelt for the system's shell.
    fn expanded(&self, program: &str) -> String {
        let variable = if self.is_windows { "%CICC_PATH%" } else { "$CICC_PATH" };
        program.replace(variable, self.variable("CICC_PATH").unwrap_or_default())
    }

    /// The preprocessor's command, which comes before any of NVIDIA's own tools.
    pub(super) fn preprocessor(&self) -> Option<&[String]> {
        self.commands
            .iter()
            .map(Vec::as_slice)
            .find(|command| command.iter().any(|word| word == "-E"))
    }

    /// Where nvcc looks for its tools.
    pub(super) fn path(&self) -> Vec<PathBuf> {
        let path = self.variable("PATH").map(std::env::split_paths).into_iter().flatten();
        self.variable("CICC_PATH").map(PathBuf::from).into_iter().chain(path).collect()
    }

    /// The folders that nvcc itself adds to the include path.
    pub(super) fn include_dirs(&self) -> Vec<PathBuf> {
        let lists =
            ["INCLUDES", "SYSTEM_INCLUDES"].into_iter().filter_map(|name| self.variable(name));
        let words: Vec<_> =
            lists.filter_map(|list| words(list, self.is_windows)).flatten().collect();
        flags::include_dirs(&words).into_iter().map(PathBuf::from).collect()
    }

    /// The library folders that nvcc would give the linker, with the driver stubs' folder last.
    pub(super) fn library_dirs(&self) -> Vec<PathBuf> {
        let words = self.variable("LIBRARIES").and_then(|list| words(list, self.is_windows));
        let folders = words
            .iter()
            .flatten()
            .filter_map(|word| word.strip_prefix("-L").or(word.strip_prefix("/LIBPATH:")));
        let mut folders: Vec<_> = folders.map(PathBuf::from).collect();
        folders.sort_by_key(|folder| folder.ends_with("stubs"));
        folders
    }
}

/// `words`, with `name` in place of the source's path, of which some symbols hold a hash.
pub(super) fn renamed<'a>(words: &'a [String], name: &'a str) -> impl Iterator<Item = &'a str> {
    let is_name =
        |at: usize| words[..at].last().is_some_and(|flag| flag.starts_with("--orig_src_"));
    words.iter().enumerate().map(move |(at, word)| if is_name(at) { name } else { word })
}

/// The name of a command's program, without its folder and extension.
pub(super) fn tool_of(command: &[String]) -> &str {
    let program =
        command.first().map_or("", |program| program.rsplit(['/', '\\']).next().unwrap_or(program));
    Path::new(program).file_stem().and_then(|stem| stem.to_str()).unwrap_or(program)
}

/// The words of a command, with its redirection last.
fn command(line: &str, is_windows: bool) -> Option<Vec<String>> {
    // cmd.exe takes one pair of quotes off a line that starts with a quoted program.
    let inner = line.trim_end().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let line = inner.filter(|inner| is_windows && inner.starts_with('"')).unwrap_or(line);
    let mut words = words(line, is_windows).filter(|words| !words.is_empty())?;
    if words.len() > 2 && words[1] == ">" {
        words[1..].rotate_left(2);
    }
    Some(words)
}

fn words(line: &str, is_windows: bool) -> Option<Vec<String>> {
    // On Windows a backslash is part of a path, unless it comes before a quote.
    if is_windows {
        shlex::split(&line.replace('\\', "\\\\").replace("\\\\\"", "\\\""))
    } else {
        shlex::split(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plan_of_nvcc_exe_can_be_replayed() {
        let mut run = DryRun::read(include_str!("../../../fixtures/cuda/windows-plan.log"), true);
        run.respell(r"C:\job\s");
        let tools: Vec<_> = run.commands.iter().map(|words| tool_of(words)).collect();
        assert_eq!(tools, ["cl", "cudafe++", "cl", "cicc", "ptxas", "fatbinary", "cl"]);
        let cicc = run.command("cicc").unwrap();
        assert_eq!(run.expanded(&cicc[0]), r"C:\cuda\bin/../nvvm/bin\cicc");
        assert_eq!(cicc[cicc.len() - 2..], ["-o", r"C:\job\s\k.ptx"]);
        assert!(
            run.preprocessor().unwrap().ends_with(&[">", r"C:\job\s\k.cpp4.ii"].map(Into::into))
        );
        assert!(!run.commands.concat().concat().contains("job/s"));
    }

    #[test]
    fn windows_paths_keep_their_backslashes_and_spaces() {
        let run = DryRun::read(
            "#$ TOP=C:\\CUDA v13\n#$ \"C:\\CUDA v13\\bin\\ptxas.exe\" -o \"a\\b.cubin\"\n",
            true,
        );
        assert_eq!(run.variable("TOP"), Some("C:\\CUDA v13"));
        assert_eq!(run.command("ptxas").unwrap()[1..], ["-o", "a\\b.cubin"]);
    }
}
