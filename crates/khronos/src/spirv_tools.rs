//! Validating and disassembling SPIR-V with Khronos's own programs.

use std::path::{Path, PathBuf};

use kernelsmith_backend::{Artifact, Job, Probe, messages};
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{CompilerWarning, Error, ErrorCode, Result, Target};
use kernelsmith_spirv::{listing, read_in, with_constants_listed};

use crate::conventions::LANGUAGES;

pub(crate) struct SpirvTools {
    pub validator: PathBuf,
}

impl SpirvTools {
    /// Searches `folders`: the compiler's own, and then `PATH`.
    pub(crate) fn find(probe: &Probe<'_>, folders: &[PathBuf]) -> Result<Self> {
        if let Some(validator) = probe.program_in("spirv-val", folders) {
            return Ok(Self { validator });
        }
        probe.await_installation(folders.iter().map(|folder| folder.join("spirv-val")));
        let help = "install spirv-tools: `apt install spirv-tools`, \
                    `conda install -c conda-forge spirv-tools`, or the Vulkan SDK";
        Err(Error::new(ErrorCode::CompilerNotFound, "cannot find spirv-val")
            .help(help)
            .note("searched beside the compiler, and PATH"))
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

    /// Dumps, validates and reads the module that clang wrote to `file`, and repairs it if that makes
    /// it valid. The dump comes first, so that an invalid module can be inspected.
    pub(crate) fn examine(
        &self,
        file: &Path,
        mut bytes: Vec<u8>,
        job: &Job<'_>,
        worker: &Worker<'_>,
    ) -> Result<(Artifact, Vec<CompilerWarning>)> {
        self.dump(file, "spv", worker)?;
        let (verdict, record) = worker.log.capture(|| self.validate(file, job, worker));
        let warnings = if verdict.is_err()
            && let Ok(Some(repaired)) = with_constants_listed(&bytes)
        {
            bytes = repaired;
            let file = worker.scratch.write("repaired.spv", &bytes)?;
            let warnings = self.validate(&file, job, worker)?;
            worker.log.remark("added the module's constants to the interfaces of its entry points");
            warnings
        } else {
            worker.log.append(record);
            verdict?
        };
        let image = read_in(&bytes, job.target().clone(), LANGUAGES)
            .map_err(|why| worker.bad_output(why))?;
        Ok((Artifact { image, bytes: bytes.into() }, warnings))
    }

    /// Returns the validator's warnings.
    pub(crate) fn validate(
        &self,
        file: &Path,
        job: &Job<'_>,
        worker: &Worker<'_>,
    ) -> Result<Vec<CompilerWarning>> {
        let options = &job.unit.options;
        let target = job.target();
        if options.validate == Some(false) {
            return Ok(Vec::new());
        }
        let mut command = Command::new(&self.validator);
        if matches!(target, Target::Vulkan(_)) {
            command = command.arg("--target-env").arg(target.to_string());
        }
        let output = worker.try_run(&command.args(&options.validator_flags).arg(file))?;
        if output.succeeded() {
            return Ok(messages::warnings(&output.text));
        }
        Err(worker
            .bad_output("spirv-val refuses it")
            .help("if your drivers take it, `validate = false` embeds it unchecked"))
    }

    /// Dumps `file` as `<extension>`, and its disassembly as `<extension>asm`.
    pub(crate) fn dump(&self, file: &Path, extension: &str, worker: &Worker<'_>) -> Result<()> {
        let disassembler = self.path("spirv-dis");
        listing::dump(&worker.product(file)?, extension, Some(&disassembler), worker)
    }
}
