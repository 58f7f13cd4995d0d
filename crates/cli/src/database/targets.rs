//! The targets that an entry compiles for.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::process::Command;

use super::invocation::Invocation;
use crate::project;

/// The names in clang's flags, each of which is `option=list`.
pub(super) fn of_clang(target_flags: &[String]) -> Vec<String> {
    let lists = target_flags.iter().filter_map(|flag| flag.split_once('='));
    lists.map(|(_, list)| list.to_owned()).collect()
}

/// Asks nvcc, which alone knows what `all-major`, `native` and no flag at all stand for.
#[derive(Default)]
pub(super) struct NvccTargets {
    /// By the arguments that it was asked with.
    answers: HashMap<Vec<String>, Result<Vec<String>, String>>,
}

impl NvccTargets {
    pub(super) fn ask(&mut self, invocation: &Invocation) -> Result<Vec<String>, String> {
        let mut arguments = invocation.target_flags.clone();
        // Even a dry run starts the host's compiler.
        for pair in invocation.flags.windows(2).filter(|pair| pair[0] == "-ccbin") {
            arguments.extend_from_slice(pair);
        }
        let long = invocation.flags.iter().filter(|flag| flag.starts_with("--compiler-bindir="));
        arguments.extend(long.cloned());
        let answer = self.answers.entry(arguments);
        answer.or_insert_with_key(|arguments| targets_in(&dry_run(invocation, arguments)?)).clone()
    }
}

/// What nvcc prints of the commands that it would run.
fn dry_run(invocation: &Invocation, arguments: &[String]) -> Result<String, String> {
    #[expect(clippy::disallowed_methods, reason = "no build script is running")]
    let chosen = std::env::var_os("NVCC").filter(|value| !value.is_empty()).map(PathBuf::from);
    let nvcc = chosen.as_ref().unwrap_or(&invocation.compiler);
    let scratch = project::scratch().map_err(|error| format!("{error:#}"))?;
    let mut command = Command::new(nvcc);
    command.args(arguments).args(["--dryrun", "-dc", "-o"]).arg(scratch.path().join("probe.o"));
    let output = command.arg("probe.cu").output().map_err(|why| {
        format!("its compiler {} cannot be run, and NVCC names no other: {why}", nvcc.display())
    })?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() {
        return Ok(text);
    }
    Err(text.lines().rfind(|line| !line.starts_with("#$")).unwrap_or("nvcc fails").to_owned())
}

/// Reads `-arch compute_80` in the front end's commands, and `"--image3=kind=elf,sm=80,file=…"` in fatbinary's.
fn targets_in(dry_run: &str) -> Result<Vec<String>, String> {
    let after = |start: &'static str| dry_run.split(start).skip(1);
    let compiled: BTreeSet<_> = after("-arch compute_").map(first_word).collect();
    let mut targets = Vec::new();
    for image in after("--image3=kind=elf,sm=") {
        let number = first_word(image);
        // Among several, a file is named after the PTX that it comes from.
        let file = image.split('"').next().unwrap_or_default();
        let source = match file.rsplit_once(".compute_") {
            Some((_, rest)) if compiled.len() > 1 => Some(first_word(rest)),
            _ => compiled.first().copied(),
        };
        if source != Some(number) {
            return Err(format!(
                "it assembles sm_{number} from the PTX for another GPU, and kernelsmith from that \
                 for sm_{number}; `--targets` takes that anyway"
            ));
        }
        targets.push(format!("sm_{number}"));
    }
    for image in after("--image3=kind=ptx,sm=") {
        targets.push(format!("compute_{}", first_word(image)));
    }
    if targets.is_empty() {
        return Err("it leaves all device code for the linker to compile".to_owned());
    }
    Ok(targets)
}

fn first_word(text: &str) -> &str {
    text.split(|character: char| !character.is_ascii_alphanumeric()).next().unwrap_or_default()
}
