//! Asks the host compiler about itself.
//!
//! The program may be a wrapper, which takes flags from variables or files of its own,
//! as Nix's does. And `-march=native` means something else on each machine. The answer shows both.

use std::path::PathBuf;

use kernelsmith_backend::Probe;
use kernelsmith_backend::c::search_path::SearchPath;
use kernelsmith_backend::c::{compiler_proper, flags};
use kernelsmith_exec::Command;
use kernelsmith_model::{Result, sorted};

/// What GCC or clang says of itself.
#[derive(Default)]
pub struct HostDescription {
    /// The program that does the work, such as `cc1plus`.
    pub program: Option<PathBuf>,
    /// Its options and its predefined macros.
    pub details: String,
    pub search_path: Vec<PathBuf>,
}

/// `arguments` are those with which `compiler` would preprocess the file `source`.
pub fn describe(
    compiler: Command,
    arguments: &[String],
    source: &str,
    probe: &Probe<'_>,
) -> Result<HostDescription> {
    let scratch = &probe.worker.scratch;
    let macros = scratch.path("macros.h")?;
    // Without the headers that would be included first, the answer takes a few milliseconds.
    let mut arguments = flags::without_options(arguments, &["-include", "-o"]);
    arguments.retain(|word| word != source);
    let question = compiler
        .args(arguments)
        .args(["-dM", "-v"])
        .arg(scratch.write("empty.cpp", b"")?)
        .stdout_to(&macros);
    let answer = probe.ask(&question.quiet())?;

    let command = preprocessing_command(&answer).unwrap_or_default();
    let options = compiler_proper::options(&command, scratch.folder()?);
    // GCC lists the macros in the order of a hash table.
    let definitions = probe.worker.text_product(&macros)?;
    let mut macros = Vec::new();
    for line in definitions.lines() {
        macros.push(line);
    }
    sorted::sort(&mut macros);
    Ok(HostDescription {
        program: command.first().map(PathBuf::from),
        details: format!("{options}\n{}", macros.join("\n")),
        search_path: SearchPath::read(&answer).map(SearchPath::into_folders).unwrap_or_default(),
    })
}

/// The command of the compiler proper, among those that `-v` has printed.
fn preprocessing_command(answer: &str) -> Option<Vec<String>> {
    for line in answer.lines() {
        if line.starts_with(' ')
            && let Some(words) = shlex::split(line)
            && words.iter().any(|word| word == "-E")
        {
            return Some(words);
        }
    }
    None
}
