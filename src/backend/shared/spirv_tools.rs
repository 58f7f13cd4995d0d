//! Validating and disassembling SPIR-V with Khronos's own programs.

use std::path::{Path, PathBuf};

use super::spirv_listing;
use crate::backend::{Probe, SPIRV_CONVENTIONS};
use crate::error::{Error, Result};
use crate::exec::{Command, Worker};
use crate::inspect::spirv;
use crate::model::{ErrorCode, Image, Target};

#[derive(Clone)]
pub(crate) struct SpirvTools {
    pub(crate) validator: PathBuf,
}

impl SpirvTools {
    /// Searches `folders`: the compiler's own, and then `PATH`.
    pub(crate) fn find(probe: &Probe<'_>, folders: &[PathBuf]) -> Result<Self> {
        let validator = probe.program_in("spirv-val", folders).ok_or_else(|| {
            probe.await_installation(folders.iter().map(|folder| folder.join("spirv-val")));
            Error::new(ErrorCode::CompilerNotFound, "cannot find spirv-val")
                .help("install spirv-tools: `apt install spirv-tools`, `conda install -c conda-forge spirv-tools`, or the Vulkan SDK")
                .note("searched beside the compiler, and PATH")
        })?;
        Ok(Self { validator })
    }

    /// The path of another SPIRV-Tools program, such as `spirv-opt`.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.validator
            .with_file_name(name)
            .with_extension(self.validator.extension().unwrap_or_default())
    }

    pub(crate) fn command(&self, name: &str) -> Command {
        Command::new(self.path(name))
    }

    /// Dumps, validates and reads the module in `file`. The dump comes first, so that an invalid
    /// module can be inspected.
    pub(crate) fn examine(
        &self,
        file: &Path,
        bytes: &[u8],
        target: &Target,
        worker: &Worker<'_>,
    ) -> Result<Image> {
        self.dump(file, "spv", worker)?;
        self.validate(file, target, &[], worker)?;
        spirv::read_in(bytes, target.clone(), SPIRV_CONVENTIONS)
            .map_err(|why| worker.bad_output(why))
    }

    pub(crate) fn validate(
        &self,
        file: &Path,
        target: &Target,
        flags: &[String],
        worker: &Worker<'_>,
    ) -> Result<()> {
        let environment = matches!(target, Target::Vulkan(_))
            .then(|| ["--target-env".to_owned(), target.to_string()]);
        let output = worker.try_run(
            &Command::new(&self.validator)
                .args(environment.into_iter().flatten())
                .args(flags)
                .arg(file),
        )?;
        if output.succeeded() { Ok(()) } else { Err(worker.bad_output("spirv-val refuses it")) }
    }

    /// Dumps `file` as `<extension>`, and its disassembly as `<extension>asm`.
    pub(crate) fn dump(&self, file: &Path, extension: &str, worker: &Worker<'_>) -> Result<()> {
        let disassembler = self.path("spirv-dis");
        spirv_listing::dump(&worker.product(file)?, extension, Some(&disassembler), worker)
    }
}
