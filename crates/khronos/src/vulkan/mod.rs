//! GLSL and HLSL through glslc or glslang, and SPIR-V assembly through spirv-as.

mod assembly;
mod compiler;
pub mod entry_lines;
mod hlsl;
mod import;
mod language;
mod reflection;
pub mod spaced_depfile;

use std::path::{Path, PathBuf};

use kernelsmith_backend::{
    Artifact, Compiled, Driver, Installation, Job, Prediction, Probe, Reads, Toolchain, messages,
    one_each, targets,
};
use kernelsmith_config::TargetList;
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
    import: |_, bytes| import::import(bytes),
    find_runtime: None,
    is_built_in: false,
    prediction: Prediction {
        from_variables: |_| None,
        default_targets: |_| vec![Target::Vulkan(1)],
        images: |_, targets| one_each(targets, |_| Format::Spirv),
    },
};

mod variables {
    kernelsmith_context::declare_variables! {
        VULKAN_SDK: Setting = "VULKAN_SDK",
    }
}

struct Vulkan {
    installation: Installation,
    /// SPIR-V assembly needs no compiler, so a missing one is an error only for GLSL and HLSL.
    compiler: Result<Compiler>,
    tools: SpirvTools,
}

impl Vulkan {
    fn find(probe: &Probe<'_>) -> Result<Self> {
        let compiler = Compiler::find(probe);
        let beside = compiler.as_ref().ok().and_then(|it| it.program.parent()).map(PathBuf::from);
        let env = &probe.context.env;
        let sdk = env.path(&variables::VULKAN_SDK).map(|sdk| sdk.join("bin"));
        let folders =
            beside.into_iter().chain(sdk).chain(env.paths(&kernelsmith_context::variables::PATH));
        let tools = SpirvTools::find(probe, &folders.collect::<Vec<_>>());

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
        let programs = ["spirv-val", "spirv-opt", "spirv-as", "spirv-dis"].map(|it| tools.path(it));
        installation.programs.extend(programs.into_iter().filter(|program| program.exists()));
        Ok(Self { installation, compiler, tools })
    }

    fn compiler(&self) -> Result<&Compiler> {
        self.compiler.as_ref().map_err(Error::clone)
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

    /// The shipped module has no line information, so double-precision operations are located in a
    /// second compile that has it.
    fn locate_doubles(&self, image: &mut Image, job: &Job<'_>, worker: &Worker<'_>) -> Result<()> {
        if image.kernels.iter().all(|kernel| kernel.double_operations == Some(0)) {
            return Ok(());
        }
        let file = self.compiler()?.with_lines(job, worker)?;
        let file = self.optimize(&file, job, worker)?.unwrap_or(file);
        let (with_lines, _) = read(&file, job, worker)?;
        for (kernel, located) in image.kernels.iter_mut().zip(with_lines.kernels) {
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

fn read(file: &Path, job: &Job<'_>, worker: &Worker<'_>) -> Result<(Image, Vec<u8>)> {
    let bytes = worker.product(file)?;
    let image = kernelsmith_spirv::read(&bytes, job.target().clone())
        .map_err(|why| worker.bad_output(why))?;
    Ok((image, bytes))
}

impl Toolchain for Vulkan {
    fn installation(&self) -> &Installation {
        &self.installation
    }

    fn targets(&self, wanted: Option<&TargetList>, _: &Probe<'_>) -> Result<Vec<Target>> {
        targets::portable(Backend::Vulkan, wanted, Target::Vulkan(1))
    }

    fn compile(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        let workspace = &worker.context().workspace;
        let mut file = worker.scratch.path("module.spv")?;
        let is_assembly = ShaderLanguage::of(&job.unit.source) == ShaderLanguage::Assembly;
        let mut compiled = if is_assembly {
            assembly::assemble(&self.tools, &file, job, worker)?;
            let warnings = self
                .check(&file, "spv", job, worker)
                .map_err(|error| assembly::locate_refusal(error, job.unit, workspace))?;
            Compiled { warnings, reads: Reads::of_files(Vec::new()), ..Compiled::default() }
        } else {
            let mut compiled = self.compiler()?.compile(&file, job, worker)?;
            file = with_workgroup_defaults(file, worker)?;
            compiled.warnings.extend(self.check(&file, "spv", job, worker)?);
            compiled
        };
        let is_hlsl = ShaderLanguage::of(&job.unit.source) == ShaderLanguage::Hlsl;
        let hlsl = if is_hlsl { Some(Hlsl::new(self.compiler()?, job, worker)?) } else { None };
        if let Some(hlsl) = &hlsl {
            hlsl.check_attributes(&file)?;
        }
        if job.unit.options.has_bindings() {
            // Optimisation removes names and unused bindings, and the host's code must not follow it.
            let named =
                if is_assembly { None } else { self.compiler()?.with_names(job, worker)? };
            let named = named.unwrap_or_else(|| file.clone());
            let mut interface = reflection::interface(&worker.product(&named)?, job.unit)?;
            if let Some(hlsl) = &hlsl {
                interface = hlsl.declared_interface(interface)?;
            }
            compiled.interface = Some(interface);
        }
        let (optimized, record) = worker.log.capture(|| self.optimize(&file, job, worker));
        compiled.warnings.extend(messages::warnings(&record.printed()));
        worker.log.append(record);
        if let Some(optimized) = optimized? {
            compiled.warnings.extend(self.check(&optimized, "opt.spv", job, worker)?);
            file = optimized;
        }

        let (mut image, bytes) = read(&file, job, worker)?;
        reflection::assume_values(&mut image, &bytes, job.unit)?;
        if !is_assembly {
            entry_lines::add(&mut image.kernels, compiled.reads.files.iter(), workspace)?;
            self.locate_doubles(&mut image, job, worker)?;
        }
        compiled.warnings.extend(reflection::collisions(&image, is_hlsl));
        compiled.artifacts.push(Artifact { image, bytes: bytes.into() });
        Ok(compiled)
    }
}
