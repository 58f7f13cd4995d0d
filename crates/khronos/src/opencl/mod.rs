//! OpenCL C, through clang: to SPIR-V, to code objects for AMD GPUs, or left as source.

use kernelsmith_amd::amdgpu::{self, ANY_GPU, AmdTools};
use kernelsmith_amd::{Language, llvm};
use kernelsmith_backend::import::Import;
use kernelsmith_backend::{
    Artifact, Compiled, Driver, Installation, Job, Lookup, Prediction, Probe, Toolchain, one_each,
};
use kernelsmith_clang::{Clang, CompilerOutput, Dialect, Invocation, flatten, stages};
use kernelsmith_config::plan::Unit;
use kernelsmith_config::{TargetChoice, TargetList};
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{
    Backend, Error, ErrorCode, Format, Image, Kernel, OpenClVersion, Result, Target,
};

use crate::spirv_tools::SpirvTools;

pub static DRIVER: Driver = Driver {
    variables: variables::VARIABLES,
    backend: Backend::OpenCl,
    review_import: None,
    meter: None,
    find: |probe| Ok(Box::new(OpenCl::find(probe)?)),
    import: Import::Nothing,
    find_runtime: None,
    is_built_in: false,
    prediction: Prediction {
        from_variables: |_| None,
        default_targets: |_| vec![Target::Spirv64],
        images: |_, targets| {
            one_each(targets, |target| match target {
                Target::Amd(_) => Format::Hsaco,
                Target::Source => Format::OpenCl,
                _ => Format::Spirv,
            })
        },
    },
};

mod variables {
    kernelsmith_clang::declare_variables! {
        ROCM_PATH: Compiler = "ROCM_PATH",
        HIP_DEVICE_LIB_PATH: Compiler = "HIP_DEVICE_LIB_PATH",
    }
}

const LOOKUP: Lookup<'_> = Lookup {
    variable: None,
    homes: &[],
    names: &["clang"],
    usual: &["/opt/rocm/llvm/bin", "/opt/homebrew/opt/llvm/bin"],
    install: "install clang 20 or later: from llvm.org, or with `conda install -c conda-forge clang spirv-tools`",
};

const SPIRV: &str = "--target=spirv64";
const AMD: &str = "--target=amdgcn-amd-amdhsa";

/// A missing tool is an error only when a target that needs it is built.
struct OpenCl {
    /// May be an error, because embedding the source needs no compiler.
    compilers: Result<Compilers>,
    built_in: Installation,
}

struct Compilers {
    clang: Clang,
    spirv: Result<SpirvTools>,
    amd: AmdTools,
}

impl OpenCl {
    fn find(probe: &Probe<'_>) -> Result<Self> {
        let mut needs_clang = true;
        let mut needs_spirv = true;
        if let Some(wanted) = &probe.config.targets {
            let choices = &wanted.0;
            needs_clang =
                choices.iter().any(|choice| choice.value != TargetChoice::Exactly(Target::Source));
            needs_spirv =
                choices.iter().any(|choice| choice.value == TargetChoice::Exactly(Target::Spirv64));
        }
        let compilers = Compilers::find(probe);
        match &compilers {
            Err(error) if needs_clang => Err(error.clone()),
            Ok(Compilers { spirv: Err(error), .. }) if needs_spirv => Err(error.clone()),
            _ => Ok(Self { compilers, built_in: Installation::of_kernelsmith() }),
        }
    }

    fn compilers(&self) -> Result<&Compilers> {
        self.compilers.as_ref().map_err(Error::clone)
    }
}

impl Compilers {
    fn find(probe: &Probe<'_>) -> Result<Self> {
        let program = probe.locate(&LOOKUP)?;
        Dialect::of("cl").check_flags(&probe.config.options.flags)?;
        let mut clang = Clang::identify(probe, &program, Command::new(&program), &["--version"])?;
        let run = clang.dry_run(probe, &[SPIRV.to_owned(), "-c".to_owned()], "probe.cl")?;
        // Before LLVM had a SPIR-V backend, clang ran llvm-spirv, which it does not ship with.
        let spirv = if run.lacks_a_program() {
            let title = format!("{} cannot write SPIR-V", program.display());
            let help = "or install the llvm-spirv of its version, or name another clang as \
                        `compiler` under [opencl]";
            Err(Error::new(ErrorCode::CompilerNotFound, title).help(LOOKUP.install).help(help))
        } else {
            SpirvTools::find(probe, clang.folders())
        };
        if let Ok(tools) = &spirv {
            clang.depend_on(&tools.validator);
        }
        let flags = [AMD, &format!("-mcpu={ANY_GPU}")];
        let (amd, _) = AmdTools::find(&mut clang, probe, Language::OpenCl, &flags, "probe.cl")?;
        Ok(Self { clang, spirv, amd })
    }

    fn invocation<'a>(
        &self,
        flags: &[&str],
        unit: &'a Unit,
        worker: &'a Worker<'a>,
    ) -> Result<Invocation<'a>> {
        invocation(self.clang.command().args(flags), unit, worker)
    }

    fn to_spirv(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        let tools = self.spirv.as_ref().map_err(Error::clone)?;
        let invocation = self.invocation(&[SPIRV, "-O2"], job.unit, worker)?;
        stages::preprocessed(&invocation)?;
        let CompilerOutput { bytes, mut warnings, reads, .. } =
            invocation.reusing(&self.clang, job.unit, || invocation.make(&["-c"], "module.spv"))?;
        stages::llvm_ir(&invocation)?;
        let file = worker.scratch.path("module.spv")?;
        let help = "clang took the source, so this is a fault in its SPIR-V backend; another \
                    version of it, or the `source` target, may do";
        let (mut artifact, mut of_validator) =
            tools.examine(&file, bytes, job, worker).map_err(|error| error.help(help))?;
        warnings.append(&mut of_validator);
        self.locate_barriers(&mut artifact.image.kernels, &invocation)?;
        let interface = invocation.describe(&self.clang, &mut artifact)?;
        let artifacts = vec![artifact];
        Ok(Compiled { artifacts, warnings, interface, reads, ..Compiled::default() })
    }

    /// clang writes no lines into SPIR-V, so those of divergent barriers come from its IR.
    fn locate_barriers(&self, kernels: &mut [Kernel], invocation: &Invocation<'_>) -> Result<()> {
        if kernels.iter().all(|kernel| kernel.barrier_sites.is_empty()) {
            return Ok(());
        }
        let mut with_lines = kernels.to_vec();
        llvm::compile_and_read(&mut with_lines, &self.clang, invocation, Language::OpenCl)?;
        for (kernel, located) in kernels.iter_mut().zip(&with_lines) {
            kernel.locate_barriers(located);
        }
        Ok(())
    }

    fn to_code_object(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        let processor = format!("-mcpu={}", job.target());
        let mut flags = vec![AMD, &processor, "-O3"];
        if let Some(flag) = &self.amd.library_flag {
            flags.push(flag);
        }
        let invocation = self.invocation(&flags, job.unit, worker)?;
        let compile = || self.amd.compile(&self.clang, &invocation, job.target());
        invocation.reusing(&self.clang, job.unit, compile)
    }
}

fn invocation<'a>(
    clang: Command,
    unit: &'a Unit,
    worker: &'a Worker<'a>,
) -> Result<Invocation<'a>> {
    let version = unit.options.version.unwrap_or(OpenClVersion::V2_0);
    let language = if version.as_str().starts_with("c++") { "clcpp" } else { "cl" };
    let command = clang.arg(format!("-cl-std=CL{}", version.as_str().to_uppercase()));
    Invocation::new(command, Dialect::of(language), unit, worker)
}

impl Toolchain for OpenCl {
    fn installation(&self) -> &Installation {
        match &self.compilers {
            Ok(compilers) => &compilers.clang.installation,
            Err(_) => &self.built_in,
        }
    }

    fn targets(&self, wanted: Option<&TargetList>, probe: &Probe<'_>) -> Result<Vec<Target>> {
        let Some(wanted) = wanted else { return Ok(vec![Target::Spirv64]) };
        let folders = match &self.compilers {
            Ok(compilers) => compilers.clang.folders(),
            Err(_) => &[],
        };
        amdgpu::resolve(wanted, probe, folders)
    }

    fn compile(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        match job.target() {
            Target::Source => flatten::compile(job.unit, Format::OpenCl, worker),
            Target::Spirv64 => self.compilers()?.to_spirv(job, worker),
            _ => self.compilers()?.to_code_object(job, worker),
        }
    }

    fn for_clangd(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Option<Command>> {
        let clang = match job.target() {
            Target::Amd(_) => {
                Command::new("clang").args([AMD, "-nogpulib", &format!("-mcpu={}", job.target())])
            }
            _ => Command::new("clang").arg(SPIRV),
        };
        Ok(Some(invocation(clang, job.unit, worker)?.into_command()))
    }

    /// If there is a compiled image too, the source image lists that image's kernels, without
    /// figures.
    fn package(
        &self,
        _: &Unit,
        _: &[Target],
        mut parts: Vec<Artifact>,
        _: &Worker<'_>,
    ) -> Result<Vec<Artifact>> {
        if parts.len() > 1
            && let Some(at) = parts.iter().position(|part| part.image.target == Target::Source)
        {
            let images = parts.iter().map(|part| &part.image);
            parts[at].image = Image::repackaging(Target::Source, Format::OpenCl, images);
        }
        Ok(parts)
    }
}
