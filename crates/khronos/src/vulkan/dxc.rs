//! dxc, for HLSL. This follows its sources and its manual: the compiler itself has not been run.

use std::path::{Path, PathBuf};

use kernelsmith_backend::c::flags;
use kernelsmith_backend::{Compiled, Installation, Job, Lookup, Probe, Reads, messages};
use kernelsmith_exec::{Command, Stage, Worker};
use kernelsmith_model::{Interface, Result, SortedSet, Target};

use super::compiler::{self, Compiler};
use super::{language, reflection, variables};

const LOOKUP: Lookup<'_> = Lookup {
    variable: None,
    homes: &[variables::VULKAN_SDK],
    names: &["dxc"],
    usual: &[],
    install: "install dxc: the Vulkan SDK, or a release from https://github.com/microsoft/DirectXShaderCompiler",
};

/// Flags that choose the phase or the output, which are ours to choose.
const PHASE_FLAGS: &[&str] = &["-Fo", "-Fi", "-Fc", "-Fh", "-P", "-M", "-MD", "-MF"];

pub(super) struct Dxc {
    installation: Installation,
}

impl Dxc {
    pub(super) fn find(probe: &Probe<'_>) -> Result<Self> {
        Ok(Self { installation: compiler::locate("dxc", &LOOKUP, "--version", probe)? })
    }

    /// Runs the compiler with `options`, which end with the flag that names `file`. Returns what it printed.
    fn run(
        &self,
        options: &[&str],
        file: &Path,
        job: &Job<'_>,
        worker: &Worker<'_>,
    ) -> Result<String> {
        let unit = job.unit;
        let workspace = &worker.context().workspace;
        // Vulkan 1.4 takes the SPIR-V of 1.3, and older versions know only that name.
        let target = match job.target() {
            Target::Vulkan(minor) => Target::Vulkan(3.min(*minor)),
            other => other.clone(),
        };
        let mut command = Command::new(&self.installation.programs[0])
            .args(["-spirv", &format!("-fspv-target-env={target}")])
            .args(["-E", compiler::entry_point(job)]);
        if flags::values(&unit.options.flags, &["-T"]).is_empty() {
            command = command.args(["-T", profile(language::stage(&unit.source))]);
        }
        let command = compiler::with_preprocessor_options(command, unit)
            .args(&unit.options.flags)
            .args(options)
            .arg(file)
            .arg(workspace.argument(&unit.source));
        match worker.run(&command) {
            Ok(output) => Ok(output.text),
            Err(error) => Err(messages::at_first_error(error, workspace, str::to_owned)),
        }
    }
}

impl Compiler for Dxc {
    fn installation(&self) -> &Installation {
        &self.installation
    }

    fn compile(&self, file: &Path, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        let user_flags = &job.unit.options.flags;
        flags::refuse(user_flags, "dxc", &["-fspv-target-env"], PHASE_FLAGS)?;
        // With `-MF`, dxc writes no module, and some versions fail if `-spirv` is given too. The
        // preprocessed text names the same files.
        let preprocessed = worker.scratch.path("preprocessed")?;
        self.run(&["-P", "-Fi"], &preprocessed, job, worker)?;
        let text = worker.text_product(&preprocessed)?;
        worker.log.dump(|| Ok(Stage::whole("hlsl", text.clone())))?;

        let warnings = messages::warnings(&self.run(&["-Fo"], file, job, worker)?);
        let mut reads = Reads::of_files(marked_files(&text, &worker.context().workspace.root));
        reads.names_checkout = flags::find(user_flags, &["-Zi", "-fspv-debug"]).is_some();
        Ok(Compiled { warnings, reads, ..Compiled::default() })
    }

    fn with_lines(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<PathBuf> {
        let file = worker.scratch.path("lines.spv")?;
        self.run(&["-fspv-debug=line", "-Fo"], &file, job, worker)?;
        Ok(file)
    }

    fn interface(&self, _: &Path, job: &Job<'_>, worker: &Worker<'_>) -> Result<Interface> {
        let file = worker.scratch.path("declared.spv")?;
        let with = |options: &[&str]| {
            self.run(options, &file, job, worker)?;
            reflection::interface(&worker.product(&file)?, job.unit)
        };
        let all = with(&["-fspv-preserve-interface", "-fspv-preserve-bindings", "-Fo"])?;
        if reflection::fits_one_layout(&all) {
            return Ok(all);
        }
        with(&["-fspv-preserve-interface", "-Fo"])
    }
}

/// The files in the `#line` directives of preprocessed `text`, without such as `<built-in>`.
fn marked_files(text: &str, root: &Path) -> Vec<PathBuf> {
    let mut names = SortedSet::new();
    for line in text.lines() {
        if let Some(mark) = line.strip_prefix("#line ")
            && let Some((_, name)) = mark.split_once('"')
        {
            names.insert(name.trim_end_matches('"').replace("\\\\", "\\"));
        }
    }
    let mut files = Vec::new();
    for name in names {
        if root.join(&name).is_file() {
            files.push(PathBuf::from(name));
        }
    }
    files
}

/// The profile for the stage that has this extension in GLSL. Those of ray tracing are libraries.
fn profile(extension: &str) -> &'static str {
    match extension {
        "comp" => "cs_6_6",
        "vert" => "vs_6_6",
        "frag" => "ps_6_6",
        "geom" => "gs_6_6",
        "tesc" => "hs_6_6",
        "tese" => "ds_6_6",
        "mesh" => "ms_6_6",
        "task" => "as_6_6",
        _ => "lib_6_6",
    }
}
