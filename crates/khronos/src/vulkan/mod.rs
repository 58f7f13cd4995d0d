//! GLSL through glslc or glslang, Slang through slangc, HLSL through any of those or dxc, and SPIR-V
//! assembly through spirv-as.

mod assembly;
mod compiler;
mod dxc;
pub mod entry_lines;
mod glslang;
mod hlsl;
mod import;
mod language;
mod reflection;
mod slangc;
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
use kernelsmith_model::{Backend, CompilerWarning, Format, Image, Result, Target};

use self::compiler::{Compiler, Compilers};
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

const SCALAR_LAYOUT: &str = "--scalar-block-layout";

struct Vulkan {
    installation: Installation,
    compilers: Compilers,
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
        let compilers = Compilers::find(probe)?;
        let installation = compilers.installation();
        let mut folders = Vec::new();
        if let Some(installation) = &installation
            && let Some(beside) = installation.programs[0].parent()
        {
            folders.push(beside.to_owned());
        }
        if let Some(sdk) = variables::sdk_programs(probe) {
            folders.push(sdk);
        }
        folders.append(&mut probe.context.env.paths(&PATH));
        let tools = SpirvTools::find(probe, &folders)?;

        let mut installation = match installation {
            Some(installation) => installation,
            None => assembly::installation(&tools, probe)?,
        };
        for name in ["spirv-val", "spirv-opt", "spirv-as", "spirv-dis"] {
            let program = tools.path(name);
            if program.exists() {
                installation.programs.push(program);
            }
        }
        Ok(Self { installation, compilers, tools })
    }

    fn assemble(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Draft> {
        let file = worker.scratch.path("module.spv")?;
        assembly::assemble(&self.tools, &file, job, worker)?;
        let workspace = &worker.context().workspace;
        let mut compiled = Compiled { reads: Reads::of_files(Vec::new()), ..Compiled::default() };
        self.check(&file, "spv", &mut compiled, job, worker)
            .map_err(|error| assembly::locate_refusal(error, job.unit, workspace))?;
        if job.unit.options.has_bindings() {
            compiled.interface = Some(reflection::interface(&worker.product(&file)?, job.unit)?);
        }
        Ok(Draft { file, compiled })
    }

    fn translate(
        &self,
        compiler: &dyn Compiler,
        job: &Job<'_>,
        worker: &Worker<'_>,
    ) -> Result<Draft> {
        let file = worker.scratch.path("module.spv")?;
        let mut made = compiler.compile(&file, job, worker)?;
        let file = with_workgroup_defaults(file, worker)?;
        self.check(&file, "spv", &mut made, job, worker)?;
        compiler.check_source(&file, job, worker)?;
        if job.unit.options.has_bindings() {
            made.interface = Some(compiler.interface(&file, job, worker)?);
        }
        Ok(Draft { file, compiled: made })
    }

    /// Dumps `file` and then validates it, so that an invalid module can be inspected. What the user
    /// is to be told goes to `compiled`.
    fn check(
        &self,
        file: &Path,
        stage: &str,
        compiled: &mut Compiled,
        job: &Job<'_>,
        worker: &Worker<'_>,
    ) -> Result<()> {
        self.tools.dump(file, stage, worker)?;
        let mut warnings = match self.tools.validate(file, job, worker) {
            Ok(warnings) => warnings,
            Err(refusal) => {
                let warnings = self.validate_as_packed(file, job, worker).ok_or(refusal)?;
                let notice = format!(
                    "{} packs a buffer as Direct3D does, so a device needs `scalarBlockLayout`; \
                     if yours enable it, add \"{SCALAR_LAYOUT}\" to `validator_flags`",
                    job.unit.origin
                );
                if !compiled.notices.contains(&notice) {
                    compiled.notices.push(notice);
                }
                warnings
            }
        };
        compiled.warnings.append(&mut warnings);
        Ok(())
    }

    /// The validator's warnings, if `file` is from HLSL and valid in scalar layout. A GLSL shader asks
    /// for that layout, but HLSL's own rules put a member into the padding of an array.
    fn validate_as_packed(
        &self,
        file: &Path,
        job: &Job<'_>,
        worker: &Worker<'_>,
    ) -> Option<Vec<CompilerWarning>> {
        if ShaderLanguage::of(&job.unit.source) != ShaderLanguage::Hlsl {
            return None;
        }
        let mut unit = job.unit.clone();
        unit.options.validator_flags.push(SCALAR_LAYOUT.to_owned());
        self.tools.validate(file, &Job { unit: &unit, targets: job.targets.clone() }, worker).ok()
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
    fn locate_findings(
        &self,
        compiler: &dyn Compiler,
        image: &mut Image,
        job: &Job<'_>,
        worker: &Worker<'_>,
    ) -> Result<()> {
        if image
            .kernels
            .iter()
            .all(|kernel| kernel.double_operations == Some(0) && kernel.barrier_sites.is_empty())
        {
            return Ok(());
        }
        let file = compiler.with_lines(job, worker)?;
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
        let compiler = self.compilers.for_unit(job.unit);
        let Draft { mut file, mut compiled } = match compiler {
            Some(compiler) => self.translate(compiler, job, worker)?,
            None => self.assemble(job, worker)?,
        };
        let (optimized, record) = worker.log.capture(|| self.optimize(&file, job, worker));
        compiled.warnings.append(&mut messages::warnings(&record.printed()));
        worker.log.append(record);
        if let Some(optimized) = optimized? {
            self.check(&optimized, "opt.spv", &mut compiled, job, worker)?;
            file = optimized;
        }

        let Artifact { mut image, bytes } = read(&file, job, worker)?;
        reflection::assume_values(&mut image, &bytes, job.unit)?;
        reflection::find_naga_obstacle(&mut image, &bytes, job.unit)?;
        if let Some(compiler) = compiler {
            let workspace = &worker.context().workspace;
            entry_lines::add(&mut image.kernels, &compiled.reads.files, workspace)?;
            self.locate_findings(compiler, &mut image, job, worker)?;
        }
        compiled
            .warnings
            .append(&mut reflection::collisions(&image, language == ShaderLanguage::Hlsl));
        compiled.artifacts.push(Artifact { image, bytes });
        Ok(compiled)
    }
}
