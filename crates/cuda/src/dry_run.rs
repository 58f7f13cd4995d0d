//! Parses `nvcc --dryrun`, which gives the toolkit's layout more reliably than we could guess it.

use std::path::PathBuf;

use kernelsmith_backend::c::flags;
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{Result, sorted};

use crate::advice;
use crate::planned::{PlannedCommand, Tool};

#[derive(Debug, Default)]
pub struct DryRun {
    /// All that nvcc printed.
    pub(crate) text: String,
    is_windows: bool,
    /// The variables that nvcc sets, in order.
    variables: Vec<(String, String)>,
    pub(crate) commands: Vec<PlannedCommand>,
}

impl DryRun {
    /// `nvcc` must have no flag that asks for threads, which would reorder the commands.
    pub(crate) fn of(nvcc: &Command, worker: &Worker<'_>) -> Result<Self> {
        let context = worker.context();
        let answer = worker.run(&nvcc.clone().arg("--dryrun"));
        let answer = answer.map_err(|error| advice::add(error, &context.env))?;
        Ok(Self::read(&answer.text, context.platform.host.is_windows()))
    }

    pub fn read(output: &str, is_windows: bool) -> Self {
        let mut run = Self { text: output.to_owned(), is_windows, ..Self::default() };
        for line in output.lines() {
            let Some(line) = line.strip_prefix("#$ ") else { continue };
            if let Some((name, value)) = line.split_once('=')
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            {
                run.variables.push((name.to_owned(), value.to_owned()));
            } else if let Some(command) = run.parse_command(line) {
                run.commands.push(command);
            }
        }
        run
    }

    fn parse_command(&self, mut line: &str) -> Option<PlannedCommand> {
        // cmd.exe takes one pair of quotes off a line that starts with a quoted program.
        if self.is_windows && line.starts_with("\"\"") {
            line = line[1..].trim_end().strip_suffix('"').unwrap_or(line);
        }
        PlannedCommand::from_words(self.split(line)?)
    }

    fn split(&self, line: &str) -> Option<Vec<String>> {
        // On Windows a backslash is part of a path, unless it comes before a quote.
        if self.is_windows {
            shlex::split(&line.replace('\\', "\\\\").replace("\\\\\"", "\\\""))
        } else {
            shlex::split(line)
        }
    }

    /// nvcc.exe writes `/` in most paths. This gives those in `folder` its own spelling again.
    pub(crate) fn respell(&mut self, folder: &str) {
        if !self.is_windows {
            return;
        }
        let with_slashes = folder.replace('\\', "/") + "/";
        let with_backslashes = format!("{folder}\\");
        for command in &mut self.commands {
            for word in &mut command.arguments {
                *word = word.replace(&with_slashes, &with_backslashes);
            }
            if let Some(file) = &mut command.stdout {
                *file = file.replace(&with_slashes, &with_backslashes);
            }
        }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        let (_, value) = self.variables.iter().rfind(|(other, _)| other == name)?;
        Some(value.trim())
    }

    /// The first command of `tool`.
    pub(crate) fn command(&self, tool: Tool) -> Option<&PlannedCommand> {
        self.commands.iter().find(|command| command.tool == tool)
    }

    /// The program that nvcc would start for `command`.
    pub(crate) fn program_of(&self, command: &PlannedCommand) -> PathBuf {
        // This is the one variable in a program's path.
        let variable = if self.is_windows { "%CICC_PATH%" } else { "$CICC_PATH" };
        let name = command.program.replace(variable, self.variable("CICC_PATH").unwrap_or(""));
        let with_suffix = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        for folder in self.path() {
            for file in &[&name, &with_suffix] {
                let candidate = folder.join(file);
                if candidate.is_file() {
                    return candidate;
                }
            }
        }
        name.into()
    }

    /// Where nvcc looks for its tools.
    pub(crate) fn path(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        if let Some(folder) = self.variable("CICC_PATH") {
            folders.push(PathBuf::from(folder));
        }
        if let Some(path) = self.variable("PATH") {
            for folder in std::env::split_paths(path) {
                folders.push(folder);
            }
        }
        folders
    }

    /// The folders that nvcc itself adds to the include path.
    pub(crate) fn include_dirs(&self) -> Vec<PathBuf> {
        let mut words = self.flags_in("INCLUDES");
        words.append(&mut self.flags_in("SYSTEM_INCLUDES"));
        let mut folders = Vec::new();
        for folder in flags::include_dirs(&words) {
            folders.push(PathBuf::from(folder));
        }
        folders
    }

    /// The library folders that nvcc would give the linker, with the driver stubs' folder last.
    pub(crate) fn library_dirs(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for flag in self.flags_in("LIBRARIES") {
            if let Some(folder) = flag.strip_prefix("-L").or(flag.strip_prefix("/LIBPATH:")) {
                folders.push(PathBuf::from(folder));
            }
        }
        sorted::sort_by_key(&mut folders, |folder| folder.ends_with("stubs"));
        folders
    }

    fn flags_in(&self, variable: &str) -> Vec<String> {
        self.variable(variable).and_then(|value| self.split(value)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn the_plan_of_nvcc_exe_can_be_replayed() {
        use Tool::{Cicc, Fatbinary, HostCompiler, HostFrontEnd, Preprocessor, Ptxas};

        let mut run = DryRun::read(include_str!("../../../fixtures/cuda/windows-plan.log"), true);
        run.respell(r"C:\job\s");
        let tools: Vec<_> = run.commands.iter().map(|command| command.tool).collect();
        assert_eq!(
            tools,
            [Preprocessor, HostFrontEnd, Preprocessor, Cicc, Ptxas, Fatbinary, HostCompiler]
        );
        let cicc = run.command(Cicc).unwrap();
        assert_eq!(run.program_of(cicc), Path::new(r"C:\cuda\bin/../nvvm/bin\cicc"));
        assert_eq!(cicc.product().unwrap(), Path::new(r"C:\job\s\k.ptx"));
        let preprocessor = run.command(Preprocessor).unwrap();
        assert_eq!(preprocessor.stdout.as_deref(), Some(r"C:\job\s\k.cpp4.ii"));
        assert!(!format!("{:?}", run.commands).contains("job/s"));
    }

    #[test]
    fn windows_paths_keep_their_backslashes_and_spaces() {
        let run = DryRun::read(
            "#$ TOP=C:\\CUDA v13\n#$ \"C:\\CUDA v13\\bin\\ptxas.exe\" -o \"a\\b.cubin\"\n",
            true,
        );
        assert_eq!(run.variable("TOP"), Some("C:\\CUDA v13"));
        assert_eq!(run.command(Tool::Ptxas).unwrap().arguments, ["-o", "a\\b.cubin"]);
    }
}
