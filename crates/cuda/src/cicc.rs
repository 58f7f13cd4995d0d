//! One run of cicc, which compiles a preprocessed source to PTX.

use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith_declarations::cudafe;
use kernelsmith_exec::{Command, Reused, Worker};
use kernelsmith_model::{Blob, Error, Result};
use kernelsmith_nvidia::ptx;

use crate::located::with_files;
use crate::nvcc::Nvcc;
use crate::planned::Tool;
use crate::tool_run::{Abridgement, Caller, ToolRun};

pub(crate) struct Cicc {
    pub command: Command,
    pub caller: Caller,
    /// The preprocessed source, and any other files that it reads.
    pub source: PathBuf,
    pub inputs: Vec<PathBuf>,
    pub files: CiccFiles,
    pub summary: Summary,
}

/// Where cicc writes each part of a [`Translation`].
#[derive(Default)]
pub(crate) struct CiccFiles {
    pub ptx: PathBuf,
    pub stub: Option<PathBuf>,
    pub device_code: Option<PathBuf>,
    pub module_id: Option<PathBuf>,
}

/// What is kept of the device code, which can be 100 MB, unless the unit needs its declarations.
#[derive(Clone, Copy)]
pub(crate) struct Summary {
    pub formats: &'static [&'static str],
    pub make: fn(device_code: &str, module_id: &str) -> String,
}

impl Summary {
    pub(crate) const HEADERS: Self =
        Self { formats: &[cudafe::ABRIDGED], make: |device_code, _| cudafe::abridge(device_code) };
}

/// What cicc made. A part that it was not asked for is empty.
pub(crate) struct Translation {
    /// Its `.file` directives have aliases.
    pub ptx: String,
    /// The code that launches the kernels from the host.
    pub stub: Blob,
    /// The source lowered to C, or its [`Summary`].
    pub device_code: String,
    /// It is in the symbols of anonymous namespaces and `static` functions.
    pub module_id: String,
    run: Reused,
}

impl Cicc {
    /// Compiles `source` as nvcc would, but with line information and reproducible symbols.
    pub(crate) fn through_nvcc(nvcc: &Nvcc<'_>, source: &Path) -> Self {
        let name = nvcc.stable_name();
        let mut command = nvcc.phase("-ptx");
        if !nvcc.keeps_lines {
            command = command.arg("-lineinfo");
        }
        let names = format!("--orig_src_file_name,{name},--orig_src_path_name,{name}");
        Self::with_command(command.args(nvcc.seed()).args(["-Xcicc", &names]), source)
    }

    /// `command` is nvcc with `-ptx`, and lacks its files.
    pub(crate) fn with_command(command: Command, source: &Path) -> Self {
        let ptx = source.with_extension("ptx");
        // nvcc would have ptxas parse the PTX just to check it. Assembling it does that anyway.
        let command = command.args(["-Xptxas", "--version"]).arg(source).arg("-o").arg(&ptx);
        Self {
            command: command.at_stage("cicc"),
            caller: Caller::Nvcc(Tool::Cicc),
            source: source.to_owned(),
            inputs: Vec::new(),
            files: CiccFiles { ptx, ..CiccFiles::default() },
            summary: Summary::HEADERS,
        }
    }

    /// Also asks for the device code, which cicc writes only along with the files for the host.
    pub(crate) fn with_device_code(mut self) -> Self {
        for (option, extension) in &[("gen_c", "c"), ("stub", "stub.c"), ("gen_device", "gpu")] {
            let file = self.source.with_extension(extension);
            let option = format!("--{option}_file_name,\"{}\"", file.display());
            self.command = self.command.args(["-Xcicc", &option]);
        }
        self.files.device_code = Some(self.source.with_extension("gpu"));
        self
    }

    /// Also asks for the module id, which comes only with the device code.
    pub(crate) fn with_module_id(mut self) -> Self {
        self.command = self.command.args(["--keep", "--keep-dir"]).args(self.source.parent());
        self.files.module_id = Some(self.source.with_extension("module_id"));
        self
    }

    pub(crate) fn run(&self, nvcc: &Nvcc<'_>, worker: &Worker<'_>) -> Result<Translation> {
        let CiccFiles { ptx, stub, device_code, module_id } = &self.files;
        let text_of = |file: &Option<PathBuf>| match file {
            Some(file) => worker.text_product(file),
            None => Ok(String::new()),
        };
        let summarise = || {
            let Some(file) = device_code else { return Ok(()) };
            let summary = (self.summary.make)(&text_of(device_code)?, text_of(module_id)?.trim());
            fs::write(file, summary).map_err(Error::io("write", file))
        };

        let mut outputs = vec![ptx.clone()];
        for file in &[stub, device_code, module_id] {
            outputs.extend_from_slice(file.as_slice());
        }
        // A linked source's module id is given to cicc.
        outputs.retain(|file| !self.inputs.contains(file));
        let mut tool_run = ToolRun::new(self.command.clone(), self.caller, outputs);
        tool_run.source = Some(self.source.clone());
        tool_run.inputs.clone_from(&self.inputs);
        if !nvcc.needs_declarations() {
            let formats = self.summary.formats;
            tool_run.abridgement = Some(Abridgement { formats, apply: &summarise });
        }
        let run = tool_run.run(nvcc, worker)?;

        Ok(Translation {
            ptx: worker.text_product(ptx)?,
            stub: match stub {
                Some(file) => worker.product(file)?.into(),
                None => Blob::default(),
            },
            device_code: text_of(device_code)?,
            module_id: text_of(module_id)?.trim().to_owned(),
            run,
        })
    }
}

impl Translation {
    pub(crate) fn printed(&self) -> &str {
        &self.run.text
    }

    /// Takes the PTX out, with the real path of each source file.
    pub(crate) fn take_ptx(&mut self, nvcc: &Nvcc<'_>, worker: &Worker<'_>) -> Result<String> {
        let workspace = &worker.context().workspace;
        let aliases = nvcc.aliases(workspace);
        let root = workspace.root.canonicalize().map_err(Error::io("find", &workspace.root))?;
        let ptx = std::mem::take(&mut self.ptx);
        Ok(with_files(&ptx, &|file| match self.run.as_given(file) {
            Some(relative) => root.join(relative).to_string_lossy().into_owned(),
            None => aliases.reveal(file),
        }))
    }
}

/// Reads the facts from PTX that still has its line information.
pub(crate) fn read_facts(ptx: &str, nvcc: &Nvcc<'_>, worker: &Worker<'_>) -> Result<ptx::Module> {
    let is_toolkit = |file: &str| nvcc.toolkit.installation.owns(file);
    let mut facts = ptx::read(ptx, &is_toolkit).map_err(|why| worker.bad_output(why))?;
    for kernel in &mut facts.kernels {
        for location in kernel.locations_mut() {
            location.file = worker.context().workspace.tidy(&location.file);
        }
    }
    Ok(facts)
}
