//! GLSL and HLSL through glslc or glslang, and SPIR-V assembly through spirv-as.

mod assembly;
mod compiler;
pub mod entry_lines;
mod hlsl;
mod import;
mod language;
mod reflection;
pub mod spaced_depfile;
mod variables;

use std::path::{Path, PathBuf};

use kernelsmith_backend::import::Import;
use kernelsmith_backend::{
    Artifact, Compiled, Driver, Installation, Job, Prediction, Probe, Reads, Toolchain, messages,
    one_each, targets,
};
use kernelsmith_config::TargetList;
use kernelsmith_context::variables::PATH;
use kernelsmith_exec::Worker;
use kernelsmith_model::{
    Backend, CompilerWarning, Error, ErrorCode, Format, Image, Result, Target,
};

use self::compiler::Compiler;
use self::hlsl::Hlsl;
use self::language::ShaderLanguage;
use crate::spirv_tools::SpirvTools;

pub static DRIVER: Driver = Driver {
    variables: variables::VARIABLES,
    backend: Backend::Vulkan,
    review_import: Some(import::review),
    meter: None,
    find: |probe| Ok(Box::new(Vulkan::find(probe)?)),
    import: Import::Plain(import::import),
    find_runtime: None,
    is_built_in: false,
    prediction: Prediction {
        from_variables: |_| None,
        default_targets: |_| vec![Target::Vulkan(1)],
        images: |_, targets| one_each(targets, |_| Format::Spirv),
    },
};

struct Vulkan {
    installation: Installation,
    /// SPIR-V assembly needs no compiler, so a missing one is an error only for GLSL and HLSL.
    compiler: Result<Compiler>,
    tools: SpirvTools,
}

/// A valid module that has yet to be optimised and read.
struct Draft {
    file: PathBuf,
    /// It has no artifact yet.
    compiled: Compiled,
}

impl Vulkan {
    fn find(probe: &Probe<'_>) -> Result<Self> {
        let compiler = Compiler::find(probe);
        let mut folders = Vec::new();
        if let Ok(compiler) = &compiler
            && let Some(beside) = compiler.program.parent()
        {
            folders.push(beside.to_owned());
        }
        if let Some(sdk) = variables::sdk_programs(probe) {
            folders.push(sdk);
        }
        folders.append(&mut probe.context.env.paths(&PATH));
        let tools = SpirvTools::find(probe, &folders);

        let may_do_without = |error: &Error| {
            error.code() == ErrorCode::CompilerNotFound
                && !probe.config.optional
                && probe.config.compiler.is_none()
        };
        let tools = match (&compiler, tools) {
            (Ok(_), tools) => tools?,
            (Err(error), Ok(tools)) if may_do_without(error) => tools,
            (Err(error), _) => return Err(error.clone()),
        };
        let mut installation = match &compiler {
            Ok(compiler) => compiler.installation.clone(),
            Err(_) => assembly::installation(&tools, probe)?,
        };
        for name in ["spirv-val", "spirv-opt", "spirv-as", "spirv-dis"] {
            let program = tools.path(name);
            if program.exists() {
                installation.programs.push(program);
            }
        }
        Ok(Self { installation, compiler, tools })
    }

    fn compiler(&self) -> Result<&Compiler> {
        self.compiler.as_ref().map_err(Error::clone)
    }

    fn assemble(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Draft> {
        let file = worker.scratch.path("module.spv")?;
        assembly::assemble(&self.tools, &file, job, worker)?;
        let workspace = &worker.context().workspace;
        let warnings = self
            .check(&file, "spv", job, worker)
            .map_err(|error| assembly::locate_refusal(error, job.unit, workspace))?;
        let reads = Reads::of_files(Vec::new());
        let mut compiled = Compiled { warnings, reads, ..Compiled::default() };
        if job.unit.options.has_bindings() {
            compiled.interface = Some(reflection::interface(&worker.product(&file)?, job.unit)?);
        }
        Ok(Draft { file, compiled })
    }

    /// Compiles GLSL or HLSL.
    fn translate(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Draft> {
        let file = worker.scratch.path("module.spv")?;
        let mut compiled = self.compiler()?.compile(&file, job, worker)?;
        let file = with_workgroup_defaults(file, worker)?;
        compiled.warnings.append(&mut self.check(&file, "spv", job, worker)?);
        let mut hlsl = None;
        if ShaderLanguage::of(&job.unit.source) == ShaderLanguage::Hlsl {
            let source = Hlsl::new(self.compiler()?, job, worker)?;
            source.check_attributes(&file)?;
            hlsl = Some(source);
        }
        if job.unit.options.has_bindings() {
            // Optimisation removes names and unused bindings, and the host's code must not follow it.
            let named = self.compiler()?.with_names(job, worker)?;
            let bytes = worker.product(named.as_deref().unwrap_or(&file))?;
            let mut interface = reflection::interface(&bytes, job.unit)?;
            if let Some(hlsl) = &hlsl {
                interface = hlsl.declared_interface(interface)?;
            }
            compiled.interface = Some(interface);
        }
        Ok(Draft { file, compiled })
    }

    /// Dumps `file` and then validates it, so that an invalid module can be inspected.
    fn check(
        &self,
        file: &Path,
        stage: &str,
        job: &Job<'_>,
        worker: &Worker<'_>,
    ) -> Result<Vec<CompilerWarning>> {
        self.tools.dump(file, stage, worker)?;
        self.tools.validate(file, job, worker)
    }

    /// The optimised form of `file`, if that is asked for.
    fn optimize(&self, file: &Path, job: &Job<'_>, worker: &Worker<'_>) -> Result<Option<PathBuf>> {
        if job.unit.options.optimize != Some(true) {
            return Ok(None);
        }
        let optimized = file.with_extension("opt.spv");
        let command = self.tools.command("spirv-opt").arg(format!("--target-env={}", job.target()));
        // The host's layouts must not depend on what is optimised away. We validate separately,
        // with the user's flags.
        let flags = ["-O", "--preserve-bindings", "--preserve-spec-constants", "--skip-validation"];
        worker.run(&command.args(flags).arg(file).arg("-o").arg(&optimized))?;
        Ok(Some(optimized))
    }

    /// The shipped module has no line information, so double-precision operations and divergent
    /// barriers are located in a second compile that has it.
    fn locate_findings(&self, image: &mut Image, job: &Job<'_>, worker: &Worker<'_>) -> Result<()> {
        if image
            .kernels
            .iter()
            .all(|kernel| kernel.double_operations == Some(0) && kernel.barrier_sites.is_empty())
        {
            return Ok(());
        }
        let file = self.compiler()?.with_lines(job, worker)?;
        let file = self.optimize(&file, job, worker)?.unwrap_or(file);
        let with_lines = read(&file, job, worker)?.image;
        for (kernel, located) in image.kernels.iter_mut().zip(with_lines.kernels) {
            kernel.locate_barriers(&located);
            kernel.double_sites = located.double_sites;
        }
        Ok(())
    }
}

/// `file`, or a copy of it in which a workgroup's size has the default that the source declares.
fn with_workgroup_defaults(file: PathBuf, worker: &Worker<'_>) -> Result<PathBuf> {
    let mended = kernelsmith_spirv::with_workgroup_defaults(&worker.product(&file)?);
    let Some(bytes) = mended.map_err(|why| worker.bad_output(why))? else { return Ok(file) };
    worker.log.remark("gave the workgroup size the default of its specialisation constant");
    worker.scratch.write("mended.spv", &bytes)
}

fn read(file: &Path, job: &Job<'_>, worker: &Worker<'_>) -> Result<Artifact> {
    let bytes = worker.product(file)?;
    let image = kernelsmith_spirv::read(&bytes, job.target().clone())
        .map_err(|why| worker.bad_output(why))?;
    Ok(Artifact { image, bytes: bytes.into() })
}

impl Toolchain for Vulkan {
    fn installation(&self) -> &Installation {
        &self.installation
    }

    fn targets(&self, wanted: Option<&TargetList>, _: &Probe<'_>) -> Result<Vec<Target>> {
        targets::portable(Backend::Vulkan, wanted, Target::Vulkan(1))
    }

    fn compile(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        let language = ShaderLanguage::of(&job.unit.source);
        let Draft { mut file, mut compiled } = match language {
            ShaderLanguage::Assembly => self.assemble(job, worker)?,
            ShaderLanguage::Glsl | ShaderLanguage::Hlsl => self.translate(job, worker)?,
        };
        let (optimized, record) = worker.log.capture(|| self.optimize(&file, job, worker));
        compiled.warnings.append(&mut messages::warnings(&record.printed()));
        worker.log.append(record);
        if let Some(optimized) = optimized? {
            compiled.warnings.append(&mut self.check(&optimized, "opt.spv", job, worker)?);
            file = optimized;
        }

        let Artifact { mut image, bytes } = read(&file, job, worker)?;
        reflection::assume_values(&mut image, &bytes, job.unit)?;
        if language != ShaderLanguage::Assembly {
            let workspace = &worker.context().workspace;
            entry_lines::add(&mut image.kernels, &compiled.reads.files, workspace)?;
            self.locate_findings(&mut image, job, worker)?;
        }
        compiled
            .warnings
            .append(&mut reflection::collisions(&image, language == ShaderLanguage::Hlsl));
        compiled.artifacts.push(Artifact { image, bytes });
        Ok(compiled)
    }
}
