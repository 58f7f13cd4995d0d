//! Runs one of nvcc's expensive tools so that its result serves every machine and every version of
//! kernelsmith, and so that sccache can run it.

use std::fs;
use std::path::{Path, PathBuf};

use super::dry_run::DryRun;
use super::shards::meaning;
use super::{Arguments, Toolkit, advice, declarations};
use crate::backend::portable;
use crate::error::{Error, Result};
use crate::exec::{Aliases, Command, Digest, Launch, Reusable, Reused, Worker};
use crate::inspect::declarations::cudafe;

#[derive(Clone)]
pub(super) struct ToolRun {
    pub(super) stage: &'static str,
    pub(super) command: Command,
    pub(super) caller: Caller,
    /// A preprocessed source that the tool reads. It is rewritten, with aliases for its headers.
    pub(super) source: Option<PathBuf>,
    /// All other files that it reads, and those that it writes. All are in the folder of `source`.
    pub(super) inputs: Vec<PathBuf>,
    pub(super) outputs: Vec<PathBuf>,
    /// An abridged `.gpu` file keeps its [meaning], for which the module id must be among the outputs.
    pub(super) keeps_meaning: bool,
}

/// All that a [`ToolRun`] depends on, but for its command and the tools.
#[derive(Hash)]
struct InputsKey<'a> {
    contents: Vec<Digest>,
    launched_tuning: &'a [String],
    checkout: Option<&'a Path>,
    /// The versions of the texts that replace the `.gpu` file.
    abridged_formats: Vec<&'static str>,
}

/// The program of a [`ToolRun`]'s command.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caller {
    /// nvcc, which runs this one tool.
    Nvcc {
        tool: &'static str,
    },
    ToolItself,
}

/// Arguments that do not change a tool's result.
#[derive(Default)]
pub(super) struct Tuning {
    pub(super) direct: Vec<String>,
    /// sccache's key has every argument, so these must be the same on every machine.
    pub(super) launched: Vec<String>,
    pub(super) must_be_direct: bool,
}

impl ToolRun {
    pub(super) fn run(
        &self,
        toolkit: &Toolkit,
        arguments: &Arguments<'_>,
        tuning: Tuning,
        worker: &Worker<'_>,
    ) -> Result<Reused> {
        let workspace = &worker.context().workspace;
        let aliases = aliases(toolkit, arguments, worker);
        let mut contents = Vec::new();
        if let Some(file) = &self.source {
            let bytes = match String::from_utf8(worker.product(file)?) {
                Ok(text) => portable::with_aliases(&text, &aliases).into_bytes(),
                Err(other_encoding) => other_encoding.into_bytes(),
            };
            fs::write(file, &bytes).map_err(Error::io("write", file))?;
            contents.push(Digest::of_bytes(&bytes));
        }
        for file in &self.inputs {
            contents.push(Digest::of_bytes(&worker.product(file)?));
        }

        // Debug information records the working directory, and ptxas does so with any line tables.
        let names_checkout = arguments.is_debug || self.stage == "ptxas" && arguments.keeps_lines;
        let mut device_code = None;
        let mut abridged_formats = Vec::new();
        if !declarations::are_wanted(arguments.unit) {
            device_code = self.outputs.iter().find(|it| it.extension() == Some("gpu".as_ref()));
        }
        if device_code.is_some() {
            abridged_formats.push(cudafe::ABRIDGED);
            abridged_formats.extend(self.keeps_meaning.then_some(meaning::FORMAT));
        }
        let abridge = || device_code.map_or(Ok(()), |file| self.abridge(file, worker));
        let reusable = Reusable {
            command: self.command.clone().at_stage(self.stage),
            user_flags: &arguments.unit.options.flags,
            supplied_paths: &toolkit.installation.supplied_paths(arguments.unit, workspace),
            inputs: Digest::of(&InputsKey {
                contents,
                launched_tuning: &tuning.launched,
                checkout: names_checkout.then_some(&workspace.root),
                abridged_formats,
            }),
            outputs: self.outputs.clone(),
            aliases: &aliases,
            tuning: tuning.direct,
            abridge: Some(&abridge),
        };
        let launch = || {
            let command = self.command.clone().args(&tuning.launched);
            let command = match self.caller {
                _ if names_checkout || tuning.must_be_direct => None,
                Caller::ToolItself => Some(command),
                Caller::Nvcc { tool } => {
                    self.as_nvcc_would(tool, command, toolkit, arguments, worker)
                }
            }?;
            let inputs = self.source.iter().chain(&self.inputs).cloned().collect();
            Some(Launch::Isolated { command, inputs })
        };
        worker
            .run_reusable(&reusable, launch)
            .map_err(|error| advice::add(error, &worker.context().env))
    }

    fn abridge(&self, device_code: &Path, worker: &Worker<'_>) -> Result<()> {
        let text = worker.text_product(device_code)?;
        let short = if self.keeps_meaning {
            meaning::abridge(&text, &module_id(device_code, worker)?)
        } else {
            cudafe::abridge(&text)
        };
        fs::write(device_code, short).map_err(Error::io("write", device_code))
    }

    /// For cicc, whose first output is PTX: that PTX with the real path of each source file, and
    /// what cicc printed.
    pub(super) fn translate(
        &self,
        toolkit: &Toolkit,
        arguments: &Arguments<'_>,
        worker: &Worker<'_>,
    ) -> Result<(String, String)> {
        let ran = self.run(toolkit, arguments, Tuning::default(), worker)?;
        let (root, aliases) =
            (&worker.context().workspace.root, aliases(toolkit, arguments, worker));
        let root = root.canonicalize().map_err(Error::io("find", root))?;
        let real = |file: &str| match ran.as_given(file) {
            Some(relative) => root.join(relative).to_string_lossy().into_owned(),
            None => aliases.reveal(file),
        };
        Ok((with_files(&worker.text_product(&self.outputs[0])?, real), ran.text))
    }

    /// sccache takes neither a preprocessed source nor PTX from nvcc, so it is given the tool itself.
    fn as_nvcc_would(
        &self,
        tool: &str,
        nvcc: Command,
        toolkit: &Toolkit,
        arguments: &Arguments<'_>,
        worker: &Worker<'_>,
    ) -> Option<Command> {
        // Without `--keep`, the names of intermediate files would hold nvcc's process id.
        let nvcc =
            nvcc.args(["--keep", "--keep-dir"]).arg(self.outputs[0].parent().map(Path::as_os_str)?);
        let run = worker.log.capture(|| DryRun::of(&nvcc.at_stage("nvcc"), worker)).0.ok()?;
        Some(run.replay(run.command(tool)?, toolkit, &arguments.stable_name()))
    }
}

/// The id that cicc wrote beside `device_code`, which is in the symbols of anonymous namespaces.
pub(super) fn module_id(device_code: &Path, worker: &Worker<'_>) -> Result<String> {
    Ok(worker.text_product(&device_code.with_extension("module_id"))?.trim().to_owned())
}

/// A debugger needs the real paths.
pub(super) fn aliases(
    toolkit: &Toolkit,
    arguments: &Arguments<'_>,
    worker: &Worker<'_>,
) -> Aliases {
    if arguments.is_debug {
        return Aliases::default();
    }
    toolkit.installation.aliases(arguments.unit, &worker.context().workspace)
}

/// `ptx` with the path in each `.file` directive replaced. Quotes are rare, and quick to find.
pub(super) fn with_files(ptx: &str, replacement: impl Fn(&str) -> String) -> String {
    let (mut result, mut is_path) = (String::with_capacity(ptx.len()), false);
    for piece in ptx.split_inclusive('"') {
        match piece.strip_suffix('"').filter(|_| is_path) {
            Some(path) => result.extend([&replacement(path), "\""]),
            None => result.push_str(piece),
        }
        is_path =
            piece.rsplit_once('\n').is_some_and(|(_, line)| line.trim_start().starts_with(".file"));
    }
    result
}
