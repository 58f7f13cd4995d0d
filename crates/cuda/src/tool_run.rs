//! Runs one of nvcc's expensive tools so that its result serves every machine and every version of
//! kernelsmith, and so that sccache can run it.

use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith_backend::portable;
use kernelsmith_exec::{Aliases, Command, Launch, Reusable, Reused, Worker};
use kernelsmith_model::{Digest, Error, Result};

use crate::advice;
use crate::dry_run::DryRun;
use crate::nvcc::Nvcc;
use crate::planned::Tool;

pub(crate) struct ToolRun<'a> {
    pub command: Command,
    pub caller: Caller,
    /// A preprocessed source that the tool reads. It is rewritten, with aliases for its headers.
    pub source: Option<PathBuf>,
    /// All other files that it reads. They are in the folder of the outputs.
    pub inputs: Vec<PathBuf>,
    pub outputs: Vec<PathBuf>,
    /// The outputs name the working directory even without debug information.
    pub records_folder: bool,
    pub tuning: Tuning,
    pub abridgement: Option<Abridgement<'a>>,
}

/// The program of a [`ToolRun`]'s command.
#[derive(Clone, Copy)]
pub(crate) enum Caller {
    /// nvcc, which runs this one tool.
    Nvcc(Tool),
    ToolItself,
}

/// Arguments that do not change a tool's result.
#[derive(Default)]
pub(crate) struct Tuning {
    pub direct: Vec<String>,
    /// sccache's key has every argument, so these must be the same on every machine.
    pub launched: Vec<String>,
    pub must_be_direct: bool,
}

/// Shortens an output before it is stored.
pub(crate) struct Abridgement<'a> {
    /// The versions of what it writes.
    pub formats: &'a [&'a str],
    pub apply: &'a dyn Fn() -> Result<()>,
}

/// All that a [`ToolRun`] depends on, but for its command and the tools.
#[derive(Hash)]
struct InputsKey<'a> {
    contents: Vec<Digest>,
    launched_tuning: &'a [String],
    checkout: Option<&'a Path>,
    abridged_formats: Option<&'a [&'a str]>,
}

impl ToolRun<'_> {
    pub(crate) fn new(command: Command, caller: Caller, outputs: Vec<PathBuf>) -> Self {
        Self {
            command,
            caller,
            source: None,
            inputs: Vec::new(),
            outputs,
            records_folder: false,
            tuning: Tuning::default(),
            abridgement: None,
        }
    }

    pub(crate) fn run(&self, nvcc: &Nvcc<'_>, worker: &Worker<'_>) -> Result<Reused> {
        let context = worker.context();
        let workspace = &context.workspace;
        let aliases = nvcc.aliases(workspace);
        let mut contents = Vec::new();
        if let Some(file) = &self.source {
            contents.push(put_aliases_in(file, &aliases, worker)?);
        }
        for file in &self.inputs {
            contents.push(Digest::of_bytes(&worker.product(file)?));
        }

        let names_checkout = nvcc.is_debug || self.records_folder;
        let key = InputsKey {
            contents,
            launched_tuning: &self.tuning.launched,
            checkout: names_checkout.then_some(&workspace.root),
            abridged_formats: self.abridgement.as_ref().map(|abridgement| abridgement.formats),
        };
        let reusable = Reusable {
            command: self.command.clone(),
            user_flags: &nvcc.unit.options.flags,
            supplied_paths: &nvcc.toolkit.installation.supplied_paths(nvcc.unit, workspace),
            inputs: Digest::of(&key),
            outputs: self.outputs.clone(),
            aliases: &aliases,
            tuning: self.tuning.direct.clone(),
            abridge: self.abridgement.as_ref().map(|abridgement| abridgement.apply),
        };
        let can_launch = !names_checkout && !self.tuning.must_be_direct;
        let launch = || if can_launch { self.launch(nvcc, worker) } else { None };
        worker.run_reusable(&reusable, launch).map_err(|error| advice::add(error, &context.env))
    }

    /// sccache takes neither a preprocessed source nor PTX from nvcc, so it is given the tool itself.
    fn launch(&self, nvcc: &Nvcc<'_>, worker: &Worker<'_>) -> Option<Launch> {
        let mut command = self.command.clone().args(&self.tuning.launched);
        if let Caller::Nvcc(tool) = self.caller {
            // Without `--keep`, the names of intermediate files would hold nvcc's process id.
            let folder = self.outputs.first()?.parent()?;
            let question = command.args(["--keep", "--keep-dir"]).arg(folder).at_stage("nvcc");
            let (run, _) = worker.log.capture(|| DryRun::of(&question, worker));
            let run = run.ok()?;
            let mut planned = run.command(tool)?.clone();
            planned.rename_source(&nvcc.stable_name());
            command = nvcc.toolkit.replay(&run, &planned);
        }
        let mut inputs = self.inputs.clone();
        if let Some(source) = &self.source {
            inputs.insert(0, source.clone());
        }
        Some(Launch::Isolated { command, inputs })
    }
}

/// Rewrites a preprocessed source, and returns its new digest.
fn put_aliases_in(file: &Path, aliases: &Aliases, worker: &Worker<'_>) -> Result<Digest> {
    let bytes = match String::from_utf8(worker.product(file)?) {
        Ok(text) => portable::with_aliases(&text, aliases).into_bytes(),
        Err(other_encoding) => other_encoding.into_bytes(),
    };
    fs::write(file, &bytes).map_err(Error::io("write", file))?;
    Ok(Digest::of_bytes(&bytes))
}
