//! Parses the commands that `clang -###` prints.

use std::path::Path;

use kernelsmith_backend::c::{compiler_proper, flags};

pub struct DryRun {
    pub text: String,
    commands: Vec<Vec<String>>,
}

impl DryRun {
    pub fn read(text: String) -> Self {
        let lines = text.lines().filter(|line| line.starts_with(" \""));
        Self { commands: lines.filter_map(shlex::split).collect(), text }
    }

    /// The first error line that contains `what`.
    pub fn error(&self, what: &str) -> Option<&str> {
        self.text.lines().find(|line| line.contains("error: ") && line.contains(what))
    }

    /// The commands of the compiler proper.
    pub fn compiles(&self) -> impl Iterator<Item = &[String]> {
        let commands = self.commands.iter().map(Vec::as_slice);
        commands.filter(|words| words.iter().any(|word| word == "-cc1"))
    }

    /// The program that compiles.
    pub fn compiler(&self) -> Option<&Path> {
        self.compiles().next()?.first().map(Path::new)
    }

    /// Whether clang could not find one of the programs, which it then lists by its bare name.
    pub fn lacks_a_program(&self) -> bool {
        self.compiler().is_none()
            || self.commands.iter().any(|words| !Path::new(&words[0]).is_file())
    }

    /// The programs, configuration files and bitcode libraries that the compile would use.
    pub fn parts(&self) -> impl Iterator<Item = &Path> {
        let programs = self.commands.iter().filter_map(|words| Some(words.first()?.as_str()));
        let settings =
            self.text.lines().filter_map(|line| line.strip_prefix("Configuration file: "));
        programs.chain(settings).chain(self.values(compiler_proper::LIBRARIES)).map(Path::new)
    }

    pub fn include_dirs(&self) -> impl Iterator<Item = &str> {
        self.values(&[
            "-resource-dir",
            "-internal-isystem",
            "-internal-externc-isystem",
            "-isystem",
            "-idirafter",
        ])
    }

    fn values(&self, options: &'static [&'static str]) -> impl Iterator<Item = &str> {
        self.commands.iter().flat_map(|words| flags::values(words, options))
    }
}
