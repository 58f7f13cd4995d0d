//! glslc and glslang, which share a front end but have different command lines.

use std::path::{Path, PathBuf};

use kernelsmith_backend::c::{depfile, flags};
use kernelsmith_backend::{Compiled, Installation, Job, Lookup, Probe, Reads, messages};
use kernelsmith_config::plan::Unit;
use kernelsmith_context::Workspace;
use kernelsmith_exec::{Command, Stage, Worker};
use kernelsmith_model::{Error, ErrorCode, Interface, Result};

use super::compiler::{self, Compiler, entry_point};
use super::hlsl::{self, Hlsl};
use super::language::{self, ShaderLanguage};
use super::{reflection, spaced_depfile, variables};

const LOOKUP: Lookup<'_> = Lookup {
    variable: None,
    homes: &[variables::VULKAN_SDK],
    names: &["glslc", "glslang", "glslangValidator"],
    usual: &[],
    install: "install glslc and spirv-tools: the Vulkan SDK, `apt install glslc spirv-tools`, or \
              `conda install -c conda-forge shaderc spirv-tools`",
};

/// Flags that choose the phase or the output, which are ours to choose.
const PHASE_FLAGS: &[&str] = &["-o", "-c", "-E", "-M", "-MM", "-MD", "-MF", "-mfmt", "--depfile"];

/// Flags that optimise the module or strip its names.
const STRIPPERS: &[&str] = &["-O", "-Os", "-g0"];

/// Flags that suppress warnings.
const SILENCERS: &[&str] = &["-w", "--suppress-warnings", "-s"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum CompilerKind {
    Glslc,
    Glslang { takes_preamble: bool },
}

pub(super) struct Glslang {
    program: PathBuf,
    installation: Installation,
    kind: CompilerKind,
}

impl Glslang {
    pub(super) fn find(probe: &Probe<'_>) -> Result<Self> {
        let mut installation = compiler::locate("glslc", &LOOKUP, "--version", probe)?;
        let program = installation.programs[0].clone();
        let kind = if installation.details.starts_with("Glslang") {
            "glslang".clone_into(&mut installation.name);
            let help = probe.worker.try_run(&Command::new(&program).arg("--help"))?;
            CompilerKind::Glslang { takes_preamble: help.text.contains("--preamble-text") }
        } else {
            CompilerKind::Glslc
        };
        Ok(Self { program, installation, kind })
    }

    /// Compiles again, without the flags that optimise the module or strip its names.
    pub(super) fn with_names(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Option<PathBuf>> {
        let unit = unstripped(job.unit);
        if unit.options.flags == job.unit.options.flags {
            return Ok(None);
        }
        self.with_lines(&Job { unit: &unit, targets: job.targets.clone() }, worker).map(Some)
    }

    /// Compiles HLSL again with its names, and with the resources that it does not use. `None` if this
    /// glslc is too old for that.
    pub(super) fn with_unused_resources(
        &self,
        job: &Job<'_>,
        worker: &Worker<'_>,
    ) -> Result<Option<PathBuf>> {
        let flag = match self.kind {
            CompilerKind::Glslang { .. } => "-Od",
            CompilerKind::Glslc => "-fpreserve-bindings",
        };
        if self.kind == CompilerKind::Glslc {
            let help = worker.try_run(&Command::new(&self.program).arg("--help").quiet())?;
            if !help.text.contains(flag) {
                return Ok(None);
            }
        }
        let mut unit = unstripped(job.unit);
        unit.options.flags.push(flag.to_owned());
        let file = worker.scratch.path("unused.spv")?;
        let command = self.generating(&Job { unit: &unit, targets: job.targets.clone() }, worker);
        worker.run(&command.args(["-w", "-o"]).arg(&file))?;
        Ok(Some(file))
    }

    /// Compiles the preprocessed HLSL `text` with its names, in place of the job's source.
    pub(super) fn compile_text(
        &self,
        text: &str,
        job: &Job<'_>,
        worker: &Worker<'_>,
    ) -> Result<PathBuf> {
        let mut unit = unstripped(job.unit);
        let source = worker.scratch.write("changed.hlsl", text.as_bytes())?;
        let file = worker.scratch.path("changed.spv")?;
        unit.options.defines.clear();
        let job = Job { unit: &unit, targets: job.targets.clone() };
        let command = self.generating_from(&source, &job);
        worker.run(&command.args(["-w", "-o"]).arg(&file))?;
        Ok(file)
    }

    pub(super) fn preprocessed(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<String> {
        let file = worker.scratch.path("preprocessed")?;
        // The compile itself has given the warnings.
        let (ran, _) = worker.log.capture(|| worker.run(&self.preprocessing(&file, job, worker)));
        ran?;
        worker.text_product(&file)
    }

    fn preprocessing(&self, file: &Path, job: &Job<'_>, worker: &Worker<'_>) -> Command {
        let source = worker.context().workspace.argument(&job.unit.source);
        self.command(job).arg(source).arg("-E").stdout_to(file)
    }

    fn dump_preprocessed(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<()> {
        let is_hlsl = ShaderLanguage::of(&job.unit.source) == ShaderLanguage::Hlsl;
        worker.log.dump(|| {
            let file = worker.scratch.path("preprocessed")?;
            // If preprocessing fails, so will the compile, which reports the error.
            worker.try_run(&self.preprocessing(&file, job, worker))?;
            let text = std::fs::read(&file).map_err(Error::io("read", &file))?;
            Ok(Stage::whole(if is_hlsl { "hlsl" } else { "glsl" }, text))
        })
    }

    fn generating(&self, job: &Job<'_>, worker: &Worker<'_>) -> Command {
        self.generating_from(&worker.context().workspace.argument(&job.unit.source), job)
    }

    fn generating_from(&self, source: &Path, job: &Job<'_>) -> Command {
        let command = self.command(job).arg(source);
        match self.kind {
            CompilerKind::Glslc => command,
            CompilerKind::Glslang { .. } => {
                command.args(["-V", "--quiet", "--target-env", &job.target().to_string()])
            }
        }
    }

    /// The compiler command, without the source, the phase and the output.
    fn command(&self, job: &Job<'_>) -> Command {
        let unit = job.unit;
        let options = &job.unit.options;
        let is_hlsl = ShaderLanguage::of(&unit.source) == ShaderLanguage::Hlsl;
        let has_stage = flags::find(&options.flags, &["-fshader-stage", "-S"]).is_some();
        let stage = language::stage(&unit.source);
        let mut command = Command::new(&self.program);
        match self.kind {
            CompilerKind::Glslc => {
                command = command.arg(format!("--target-env={}", job.target()));
                if !has_stage {
                    command = command.arg(format!("-fshader-stage={stage}"));
                }
                if is_hlsl {
                    let entry = format!("-fentry-point={}", entry_point(job));
                    command = command.args(["-x", "hlsl", &entry]);
                }
            }
            CompilerKind::Glslang { takes_preamble } => {
                if !has_stage {
                    command = command.args(["-S", stage]);
                }
                if is_hlsl {
                    command = command.args(["-D", "-e", entry_point(job)]);
                } else if takes_preamble {
                    // glslc enables `#include` by default, and a shader should build with either
                    // compiler.
                    command = command.arg("-P#extension GL_GOOGLE_include_directive : enable");
                }
            }
        }
        command = compiler::with_preprocessor_options(command, unit);
        let is_silenced = is_silenced_hlsl(job);
        for flag in &options.flags {
            let is_withheld =
                is_silenced && (SILENCERS.contains(&flag.as_str()) || flag == "-Werror");
            if !is_withheld {
                command = command.arg(flag);
            }
        }
        command
    }
}

impl Compiler for Glslang {
    fn installation(&self) -> &Installation {
        &self.installation
    }

    fn compile(&self, file: &Path, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        let unit = job.unit;
        let workspace = &worker.context().workspace;
        flags::refuse(
            &unit.options.flags,
            &self.installation.name,
            &["--target-env"],
            PHASE_FLAGS,
        )?;
        self.dump_preprocessed(job, worker)?;

        let list = file.with_extension("d");
        let listing: &[_] =
            if self.kind == CompilerKind::Glslc { &["-MD", "-MF"] } else { &["--depfile"] };
        let command = self.generating(job, worker).args(listing).arg(&list).arg("-o").arg(file);
        let printed = worker.run(&command).map_err(|error| explain(error, unit, workspace))?.text;
        // For HLSL a missing entry point is only a warning, and the module does nothing.
        if printed.contains("Entry point not found") {
            let title = format!("{} has no function `{}`", unit.origin, entry_point(job));
            return Err(Error::new(ErrorCode::CompileFailed, title)
                .help("name its entry point with `entry_point` in a [[source]] entry"));
        }
        let read = match self.kind {
            CompilerKind::Glslc => spaced_depfile::read(&list, worker)?,
            CompilerKind::Glslang { .. } => depfile::read(&list, worker)?,
        };
        let shown = if is_silenced_hlsl(job) { "" } else { &printed };
        let warnings = messages::warnings(&in_clangs_form(shown));
        Ok(Compiled { warnings, reads: Reads::of_files(read), ..Compiled::default() })
    }

    fn with_lines(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<PathBuf> {
        let file = worker.scratch.path("lines.spv")?;
        worker.run(&self.generating(job, worker).args(["-g", "-w", "-o"]).arg(&file))?;
        Ok(file)
    }

    fn check_source(&self, file: &Path, job: &Job<'_>, worker: &Worker<'_>) -> Result<()> {
        if ShaderLanguage::of(&job.unit.source) != ShaderLanguage::Hlsl {
            return Ok(());
        }
        Hlsl::new(self, job, worker)?.refuse_ignored(file)
    }

    fn interface(&self, file: &Path, job: &Job<'_>, worker: &Worker<'_>) -> Result<Interface> {
        let named = self.with_names(job, worker)?;
        let bytes = worker.product(named.as_deref().unwrap_or(file))?;
        let interface = reflection::interface(&bytes, job.unit)?;
        if ShaderLanguage::of(&job.unit.source) != ShaderLanguage::Hlsl {
            return Ok(interface);
        }
        Hlsl::new(self, job, worker)?.declared_interface(interface)
    }
}

/// Points `failure` at its first error. In HLSL, the fault may well be the compiler's.
fn explain(failure: Error, unit: &Unit, workspace: &Workspace) -> Error {
    let is_hlsl = ShaderLanguage::of(&unit.source) == ShaderLanguage::Hlsl;
    let error = messages::at_first_error(failure, workspace, in_clangs_form);
    if is_hlsl && error.code() == ErrorCode::CompileFailed {
        return error.help(hlsl::OTHER_COMPILERS);
    }
    error
}

/// `unit` without the flags that optimise the module or strip its names.
fn unstripped(unit: &Unit) -> Unit {
    let mut unit = unit.clone();
    unit.options.flags.retain(|flag| !STRIPPERS.contains(&flag.as_str()));
    unit
}

/// A missing HLSL entry point shows only as a warning. So flags that suppress warnings are withheld
/// from the compiler, and its warnings are dropped afterwards.
fn is_silenced_hlsl(job: &Job<'_>) -> bool {
    ShaderLanguage::of(&job.unit.source) == ShaderLanguage::Hlsl
        && job.unit.options.flags.iter().any(|flag| SILENCERS.contains(&flag.as_str()))
}

/// `k.comp:3: error: x` for glslang's `ERROR: k.comp:3: x`. glslc does this itself.
fn in_clangs_form(output: &str) -> String {
    let mut rewritten = String::new();
    for line in output.lines() {
        rewritten.push_str(message_in_clangs_form(line).as_deref().unwrap_or(line));
        rewritten.push('\n');
    }
    rewritten
}

/// `None` if `line` is no message with a place.
fn message_in_clangs_form(line: &str) -> Option<String> {
    let (level, rest) = match line.split_once(": ")? {
        ("ERROR", rest) => ("error", rest),
        ("WARNING", rest) => ("warning", rest),
        _ => return None,
    };
    let (place, message) = rest.split_once(": ")?;
    let (_, line_number) = place.rsplit_once(':')?;
    if line_number.parse::<u32>().is_err() {
        return None;
    }
    Some(format!("{place}: {level}: {}", message.trim_end()))
}
