//! One of the commands that nvcc would run.

use std::path::{Path, PathBuf};

use kernelsmith_backend::c::flags;

/// What a command does in a compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tool {
    /// The host compiler, with `-E`.
    Preprocessor,
    /// `cudafe++`, which takes the device code out of a source.
    HostFrontEnd,
    /// From preprocessed C++ to PTX.
    Cicc,
    /// From PTX to a cubin.
    Ptxas,
    Fatbinary,
    /// The host compiler, with `-c`.
    HostCompiler,
    /// Removes an intermediate file.
    Cleanup,
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PlannedCommand {
    pub tool: Tool,
    /// A name or a path, as nvcc spells it for the system's shell.
    pub program: String,
    pub arguments: Vec<String>,
    /// The file that its standard output goes to.
    pub stdout: Option<String>,
}

impl PlannedCommand {
    /// `None` if there are no words.
    pub(crate) fn from_words(mut words: Vec<String>) -> Option<Self> {
        // nvcc.exe puts a redirection right after the program, and nvcc at the end.
        let mut stdout = None;
        if let Some(sign) = words.iter().position(|word| word == ">")
            && sign + 1 < words.len()
        {
            stdout = Some(words.remove(sign + 1));
            words.remove(sign);
        }
        if words.is_empty() {
            return None;
        }
        let program = words.remove(0);
        Some(Self { tool: tool_of(&program, &words), program, arguments: words, stdout })
    }

    /// The value of the first `option`.
    pub(crate) fn value(&self, option: &str) -> Option<&str> {
        flags::values(&self.arguments, &[option]).first().copied()
    }

    pub(crate) fn file(&self, option: &str) -> Option<PathBuf> {
        self.value(option).map(PathBuf::from)
    }

    /// Replaces the word after each `option`. Returns whether there was one.
    pub(crate) fn set_value(&mut self, option: &str, value: &str) -> bool {
        let mut is_found = false;
        for at in 1..self.arguments.len() {
            if self.arguments[at - 1] == option {
                value.clone_into(&mut self.arguments[at]);
                is_found = true;
            }
        }
        is_found
    }

    /// Some symbols hold a hash of the source's path, and then hold one of `name`.
    pub(crate) fn rename_source(&mut self, name: &str) {
        self.set_value("--orig_src_file_name", name);
        self.set_value("--orig_src_path_name", name);
    }

    /// sccache looks for a tool's input near the end, so a flag of ours goes first.
    pub(crate) fn add_flag(&mut self, flag: &str) {
        self.arguments.insert(0, flag.to_owned());
    }

    pub(crate) fn names(&self, file: &Path) -> bool {
        self.arguments.iter().any(|word| Path::new(word) == file)
    }

    /// The file that the command writes: after `>` or `-o`, or in MSVC's `-Fi`.
    pub(crate) fn product(&self) -> Option<PathBuf> {
        if let Some(file) = &self.stdout {
            return Some(file.into());
        }
        if let Some(option) = self.arguments.iter().rposition(|word| word == "-o") {
            return self.arguments.get(option + 1).map(PathBuf::from);
        }
        self.arguments.iter().find_map(|word| word.strip_prefix("-Fi")).map(PathBuf::from)
    }
}

fn tool_of(program: &str, arguments: &[String]) -> Tool {
    let file_name = program.rsplit(['/', '\\']).next().unwrap_or(program);
    let has = |flag: &str| arguments.iter().any(|word| word == flag);
    match file_name.trim_end_matches(".exe") {
        "cudafe++" => Tool::HostFrontEnd,
        "cicc" => Tool::Cicc,
        "ptxas" => Tool::Ptxas,
        "fatbinary" => Tool::Fatbinary,
        "rm" | "erase" => Tool::Cleanup,
        _ if has("-E") => Tool::Preprocessor,
        _ if has("-c") => Tool::HostCompiler,
        _ => Tool::Other,
    }
}
