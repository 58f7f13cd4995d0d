//! slangc, for Slang and HLSL.

mod diagnostics;
mod imports;

use std::path::{Path, PathBuf};

use kernelsmith_backend::c::{depfile, flags};
use kernelsmith_backend::{Compiled, Installation, Job, Lookup, Probe, Reads, messages};
use kernelsmith_exec::{Command, Stage, Worker};
use kernelsmith_model::{Error, Interface, Result, Target};

use super::compiler::{self, Compiler};
use super::language::{self, ShaderLanguage};
use super::{reflection, variables};

const LOOKUP: Lookup<'_> = Lookup {
    variable: Some(&variables::SLANGC),
    homes: &[variables::VULKAN_SDK],
    names: &["slangc"],
    usual: &[],
    install: "install slangc: the Vulkan SDK, or a release from https://github.com/shader-slang/slang",
};

/// Flags that choose the phase or the output, which are ours to choose.
const PHASE_FLAGS: &[&str] =
    &["-o", "-depfile", "-E", "-output-preprocessor", "-no-codegen", "-skip-codegen"];

/// That a shader needs more than the profile has. Ours only gives the version of SPIR-V.
const PROFILE_UPGRADED: &str = "41012";

/// That a register is taken for a binding, and that two share one. The first is so with every HLSL
/// compiler, and the second is checked for all of them in the module.
const REGISTER_WARNINGS: &str = "39029,39001";

pub(super) struct Slangc {
    installation: Installation,
}

impl Slangc {
    pub(super) fn find(probe: &Probe<'_>) -> Result<Self> {
        Ok(Self { installation: compiler::locate("slangc", &LOOKUP, "-v", probe)? })
    }

    /// The compiler command, without the user's flags and the output.
    fn command(&self, job: &Job<'_>, worker: &Worker<'_>) -> Command {
        let unit = job.unit;
        let is_hlsl = ShaderLanguage::of(&unit.source) == ShaderLanguage::Hlsl;
        let mut command = Command::new(&self.installation.programs[0])
            .args(["-lang", if is_hlsl { "hlsl" } else { "slang" }])
            .arg(worker.context().workspace.argument(&unit.source))
            .args(["-target", "spirv", "-profile", profile(job.target())])
            .args(["-fvk-use-entrypoint-name", "-warnings-disable", PROFILE_UPGRADED]);
        if is_hlsl {
            command = command.args(["-warnings-disable", REGISTER_WARNINGS]);
        }
        if is_hlsl || unit.options.entry_point.is_some() {
            command = command.args(["-entry", compiler::entry_point(job)]);
            let stage = language::named_stage(&unit.source);
            let has_stage = flags::find(&unit.options.flags, &["-stage"]).is_some();
            if !has_stage && (is_hlsl || stage.is_some()) {
                command = command.args(["-stage", stage_name(language::stage(&unit.source))]);
            }
        }
        compiler::with_preprocessor_options(command, unit)
    }

    /// The command for the module that ships.
    fn shipping(&self, job: &Job<'_>, worker: &Worker<'_>) -> Command {
        let flags = &job.unit.options.flags;
        let command = self.command(job, worker).args(flags);
        // As with the other compilers, it is `optimize` that runs spirv-opt.
        if flags.iter().any(|flag| flag.starts_with("-O")) { command } else { command.arg("-O0") }
    }

    /// The command for a module that has its names, and debug information of this `level`.
    fn debugging(&self, level: &str, file: &Path, job: &Job<'_>, worker: &Worker<'_>) -> Command {
        let mut command = self.command(job, worker);
        for flag in &job.unit.options.flags {
            if !flag.starts_with("-O") && !flag.starts_with("-g") && flag != "-obfuscate" {
                command = command.arg(flag);
            }
        }
        command.args(["-O0", level, "-o"]).arg(file)
    }

    fn dump_preprocessed(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<()> {
        let is_hlsl = ShaderLanguage::of(&job.unit.source) == ShaderLanguage::Hlsl;
        worker.log.dump(|| {
            let file = worker.scratch.path("preprocessed")?;
            // If preprocessing fails, so will the compile, which reports the error.
            worker.try_run(&self.shipping(job, worker).arg("-E").stdout_to(&file))?;
            let text = std::fs::read(&file).map_err(Error::io("read", &file))?;
            Ok(Stage::whole(if is_hlsl { "hlsl" } else { "slang" }, text))
        })
    }
}

impl Compiler for Slangc {
    fn installation(&self) -> &Installation {
        &self.installation
    }

    fn compile(&self, file: &Path, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        let user_flags = &job.unit.options.flags;
        let workspace = &worker.context().workspace;
        flags::refuse(user_flags, "slangc", &["-target", "-profile"], PHASE_FLAGS)?;
        self.dump_preprocessed(job, worker)?;

        let list = file.with_extension("d");
        let command = self.shipping(job, worker).arg("-depfile").arg(&list).arg("-o").arg(file);
        let printed =
            worker.run(&command).map_err(|error| diagnostics::explain(error, workspace))?.text;
        let mut reads = Reads::of_files(depfile::read(&list, worker)?);
        imports::add(&mut reads, job.unit, workspace)?;
        reads.names_checkout =
            user_flags.iter().any(|flag| flag.starts_with("-g") && flag != "-g0");
        let warnings = messages::warnings(&diagnostics::in_clangs_form(&printed));
        Ok(Compiled { warnings, reads, ..Compiled::default() })
    }

    fn with_lines(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<PathBuf> {
        let file = worker.scratch.path("lines.spv")?;
        worker.run(&self.debugging("-g1", &file, job, worker))?;
        Ok(file)
    }

    fn interface(&self, _: &Path, job: &Job<'_>, worker: &Worker<'_>) -> Result<Interface> {
        // Full debug information keeps the unused inputs of a vertex shader, and names their struct.
        let file = worker.scratch.path("declared.spv")?;
        let command = self.debugging("-g2", &file, job, worker);
        let read = || reflection::declared_interface(&worker.product(&file)?, job.unit);
        // With this flag, slangc 2026.14 crashes on some shaders that have pointers.
        if worker.try_run(&command.clone().arg("-preserve-params"))?.succeeded() {
            let interface = read()?;
            if reflection::fits_one_layout(&interface) {
                return Ok(interface);
            }
        }
        worker.run(&command)?;
        read()
    }
}

/// The newest SPIR-V that `target` must take.
const fn profile(target: &Target) -> &'static str {
    match target {
        Target::Vulkan(0) => "spirv_1_0",
        Target::Vulkan(1) => "spirv_1_3",
        Target::Vulkan(2) => "spirv_1_5",
        _ => "spirv_1_6",
    }
}

/// slangc's name for the stage that has this extension in GLSL.
fn stage_name(extension: &str) -> &str {
    match extension {
        "comp" => "compute",
        "vert" => "vertex",
        "frag" => "fragment",
        "geom" => "geometry",
        "tesc" => "hull",
        "tese" => "domain",
        "task" => "amplification",
        "rgen" => "raygeneration",
        "rint" => "intersection",
        "rahit" => "anyhit",
        "rchit" => "closesthit",
        "rmiss" => "miss",
        "rcall" => "callable",
        same => same,
    }
}
