//! Parses the commands that `clang -###` prints.

use std::path::Path;

use kernelsmith_backend::c::{compiler_proper, flags};

/// The options that name a folder of the compiler's own headers, or of the system's.
const SYSTEM_FOLDERS: &[&str] =
    &["-resource-dir", "-internal-isystem", "-internal-externc-isystem", "-isystem", "-idirafter"];

pub struct DryRun {
    pub text: String,
    commands: Vec<Vec<String>>,
}

impl DryRun {
    pub fn read(text: String) -> Self {
        let mut commands = Vec::new();
        for line in text.lines() {
            if line.starts_with(" \"")
                && let Some(words) = shlex::split(line)
            {
                commands.push(words);
            }
        }
        Self { text, commands }
    }

    /// The first error line that contains `what`.
    pub fn error(&self, what: &str) -> Option<&str> {
        self.text.lines().find(|line| line.contains("error: ") && line.contains(what))
    }

    /// The commands of the compiler proper.
    pub(crate) fn compiles(&self) -> Vec<&[String]> {
        let mut compiles = Vec::new();
        for words in &self.commands {
            if words.iter().any(|word| word == "-cc1") {
                compiles.push(words.as_slice());
            }
        }
        compiles
    }

    /// The program that compiles.
    pub fn compiler(&self) -> Option<&Path> {
        self.compiles().first()?.first().map(Path::new)
    }

    /// Whether clang could not find one of the programs, which it then lists by its bare name.
    pub fn lacks_a_program(&self) -> bool {
        self.compiler().is_none()
            || self.commands.iter().any(|words| !Path::new(&words[0]).is_file())
    }

    /// The programs, configuration files and bitcode libraries that the compile would use.
    pub(crate) fn parts(&self) -> Vec<&str> {
        let mut parts = Vec::new();
        for words in &self.commands {
            if let Some(program) = words.first() {
                parts.push(program.as_str());
            }
        }
        for line in self.text.lines() {
            if let Some(file) = line.strip_prefix("Configuration file: ") {
                parts.push(file);
            }
        }
        parts.append(&mut self.values(compiler_proper::LIBRARIES));
        parts
    }

    pub(crate) fn include_dirs(&self) -> Vec<&str> {
        self.values(SYSTEM_FOLDERS)
    }

    fn values(&self, options: &[&str]) -> Vec<&str> {
        let mut values = Vec::new();
        for words in &self.commands {
            values.append(&mut flags::values(words, options));
        }
        values
    }
}
