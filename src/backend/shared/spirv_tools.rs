//! Validating and disassembling SPIR-V with Khronos's own programs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::backend::Probe;
use crate::error::{Error, Result};
use crate::exec::{Command, Stage, Worker};
use crate::files;
use crate::inspect::spirv;
use crate::model::{ErrorCode, Image, Target};

#[derive(Clone)]
pub(crate) struct SpirvTools {
    pub(crate) validator: PathBuf,
}

impl SpirvTools {
    /// Looks in `folders`: the compiler's own, and then those of `PATH`.
    pub(crate) fn find(probe: &Probe<'_>, folders: &[PathBuf]) -> Result<Self> {
        let validator = probe.program_in("spirv-val", folders).ok_or_else(|| {
            probe.await_installation(folders.iter().map(|folder| folder.join("spirv-val")));
            Error::new(ErrorCode::CompilerNotFound, "cannot find spirv-val")
                .help("install spirv-tools: `apt install spirv-tools`, `conda install -c conda-forge spirv-tools`, or the Vulkan SDK")
                .note("searched beside the compiler, and PATH")
        })?;
        Ok(Self { validator })
    }

    /// Another of the programs, such as `spirv-opt`.
    pub(crate) fn command(&self, name: &str) -> Command {
        Command::new(
            self.validator
                .with_file_name(name)
                .with_extension(self.validator.extension().unwrap_or_default()),
        )
    }

    /// Dumps, validates and reads the module in `file`, in that order, so that one that is refused
    /// can be looked at.
    pub(crate) fn examine(
        &self,
        file: &Path,
        bytes: &[u8],
        target: &Target,
        worker: &Worker<'_>,
    ) -> Result<Image> {
        self.dump(file, "spv", worker)?;
        self.validate(file, target, worker)?;
        spirv::read(bytes, target.clone()).map_err(|why| worker.bad_output(why))
    }

    pub(crate) fn validate(&self, file: &Path, target: &Target, worker: &Worker<'_>) -> Result<()> {
        let environment = matches!(target, Target::Vulkan(_))
            .then(|| ["--target-env".to_owned(), target.to_string()]);
        let output = worker.try_run(
            &Command::new(&self.validator).args(environment.into_iter().flatten()).arg(file),
        )?;
        if output.succeeded() { Ok(()) } else { Err(worker.bad_output("spirv-val refuses it")) }
    }

    /// Dumps `file` under `extension`, and its text under that with `asm` added.
    pub(crate) fn dump(&self, file: &Path, extension: &str, worker: &Worker<'_>) -> Result<()> {
        worker.dump(|| Ok(Stage::whole(extension, worker.product(file)?)))?;
        worker.dump(|| {
            let listing = file.with_extension("spvasm");
            let output =
                worker.try_run(&self.command("spirv-dis").arg(file).arg("-o").arg(&listing))?;
            // Of a module that is too broken to list, the complaint is the most that can be shown.
            let text = if output.succeeded() {
                files::text(worker.product(&listing)?)
            } else {
                output.text
            };
            Ok(text_stage(&format!("{extension}asm"), text))
        })
    }
}

fn text_stage(extension: &str, text: String) -> Stage {
    // An entry point's function may have no name but the one in `OpEntryPoint Kernel %7 "name"`.
    let declared = text.lines().filter_map(|line| line.trim_start().strip_prefix("OpEntryPoint "));
    let entries = declared.filter_map(|rest| {
        Some((rest.split(' ').nth(1)?.to_owned(), rest.split('"').nth(1)?.to_owned()))
    });
    let entries: BTreeMap<_, _> = entries.collect();
    let symbol = |line: &str| {
        let (id, _) = line.trim_start().split_once(" = OpFunction ")?;
        Some(entries.get(id).map_or_else(|| id.trim_start_matches('%').to_owned(), String::clone))
    };
    let mut stage =
        Stage::of_functions(extension, text, symbol, |line| line.trim_start() == "OpFunctionEnd");
    // A function with no block is only declared, and icpx gives a kernel and its body one name.
    let mut defined = BTreeMap::<_, Vec<u8>>::new();
    for (symbol, text) in stage.functions.drain(..) {
        if text.windows(7).any(|word| word == b"OpLabel") {
            defined.entry(symbol).or_default().extend_from_slice(&text);
        }
    }
    stage.functions.extend(defined.into_iter().map(|(symbol, text)| (symbol, text.into())));
    stage
}
