//! The cicc that `nvcc -c` would run for one architecture, for the file itself or for its shards.
//!
//! `nvcc -ptx` would not do for those: cicc's flags follow the host compiler, as for a `char` that is
//! unsigned on Arm, and the check of the shards would not see that.

use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{Digest, Error, Result};

use crate::cicc::{Cicc, CiccFiles, Summary};
use crate::planned::PlannedCommand;
use crate::tool_run::Caller;

pub(crate) const MODULE_ID: &str = "--module_id_file_name";
pub(crate) const MAKES_ID: &str = "--gen_module_id_file";
pub(crate) const STUB: &str = "--stub_file_name";
const DEVICE_CODE: &str = "--gen_device_file_name";

/// Waits for the host's front end, and returns the id that it made. That is in the symbols by which
/// host code finds device code.
pub(crate) type ModuleId<'a> = &'a (dyn Fn(&Worker<'_>) -> Result<String> + Sync);

#[derive(Clone)]
pub(crate) struct ObjectCicc<'a> {
    /// cicc in nvcc's environment, with no arguments.
    pub program: Command,
    pub planned: PlannedCommand,
    /// Holds all the files that `planned` names.
    pub folder: PathBuf,
    pub source: PathBuf,
    pub ptx: PathBuf,
    pub module_id: ModuleId<'a>,
}

impl ObjectCicc<'_> {
    /// Covers the arguments, wherever the files are.
    pub(crate) fn flags_key(&self) -> Digest {
        Digest::of(&self.arguments_in(Path::new("")))
    }

    /// The run that nvcc has planned.
    pub(crate) fn as_planned(&self) -> Cicc {
        let planned = &self.planned;
        let files = CiccFiles {
            ptx: self.ptx.clone(),
            stub: planned.file(STUB),
            device_code: planned.file(DEVICE_CODE),
            module_id: planned.file(MODULE_ID),
        };
        Cicc {
            command: self.program.clone().args(&planned.arguments).at_stage("cicc"),
            caller: Caller::ToolItself,
            source: self.source.clone(),
            inputs: Vec::from_iter(files.module_id.clone()),
            files,
            summary: Summary::HEADERS,
        }
    }

    /// Runs the front end alone on the whole `text`, which gives the stub that a compile would.
    pub(crate) fn syntax_check(&self, text: &str, worker: &Worker<'_>) -> Result<Cicc> {
        let mut moved = self.on_text(text, worker)?;
        moved.planned.add_flag("--device-syntax-only");
        if let Some(file) = moved.planned.file(MODULE_ID) {
            fs::write(&file, (self.module_id)(worker)?).map_err(Error::io("write", &file))?;
        }
        Ok(moved.as_planned())
    }

    /// Compiles a shard without the `suppressed` warnings. It makes a module id of its own, so that
    /// it stays cached when the file's changes.
    pub(crate) fn shard(&self, text: &str, suppressed: &str, worker: &Worker<'_>) -> Result<Cicc> {
        let mut moved = self.on_text(text, worker)?;
        moved.planned.add_flag(MAKES_ID);
        moved.planned.add_flag(&format!("--diag_suppress={suppressed}"));
        Ok(Cicc { inputs: Vec::new(), ..moved.as_planned() })
    }

    /// The same command on `text`, with all its files in the worker's folder.
    fn on_text(&self, text: &str, worker: &Worker<'_>) -> Result<Self> {
        let folder = worker.scratch.folder()?;
        let moved = |file: &Path| folder.join(file.file_name().unwrap_or_default());
        let source = moved(&self.source);
        fs::write(&source, text).map_err(Error::io("write", &source))?;
        Ok(Self {
            planned: PlannedCommand {
                arguments: self.arguments_in(folder),
                ..self.planned.clone()
            },
            folder: folder.to_owned(),
            source,
            ptx: moved(&self.ptx),
            ..self.clone()
        })
    }

    fn arguments_in(&self, folder: &Path) -> Vec<String> {
        let old = self.folder.to_string_lossy();
        let new = folder.to_string_lossy();
        let mut arguments = Vec::new();
        for word in &self.planned.arguments {
            arguments.push(word.replace(&*old, &new));
        }
        arguments
    }
}
