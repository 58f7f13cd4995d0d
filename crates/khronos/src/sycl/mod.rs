//! The device side of SYCL, to SPIR-V, through Intel's icpx.

mod lines;

use std::path::{Path, PathBuf};

use kernelsmith_backend::import::Import;
use kernelsmith_backend::{
    Compiled, Driver, Installation, Job, Lookup, Prediction, Probe, Toolchain, one_each, targets,
};
use kernelsmith_clang::{Clang, CompilerOutput, Dialect, Invocation, stages};
use kernelsmith_config::TargetList;
use kernelsmith_exec::{Command, Stage, Worker};
use kernelsmith_model::{Backend, Digest, Format, Result, Target, text};

use self::lines::AS_SPIRV;
use crate::spirv_tools::SpirvTools;

pub static DRIVER: Driver = Driver {
    variables: variables::VARIABLES,
    backend: Backend::Sycl,
    review_import: None,
    meter: None,
    find: |probe| Ok(Box::new(Sycl::find(probe)?)),
    import: Import::Nothing,
    find_runtime: None,
    is_built_in: false,
    prediction: Prediction {
        from_variables: |_| None,
        default_targets: |_| vec![Target::Spirv64],
        images: |_, targets| one_each(targets, |_| Format::Spirv),
    },
};

mod variables {
    kernelsmith_clang::declare_variables! {
        CMPLR_ROOT: Setting = "CMPLR_ROOT",
        ICPXCFG: Compiler = "ICPXCFG",
    }
}

const LOOKUP: Lookup<'_> = Lookup {
    variable: None,
    homes: &[variables::CMPLR_ROOT],
    names: &["icpx"],
    usual: &["/opt/intel/oneapi/compiler/latest/bin"],
    install: "install Intel's oneAPI DPC++ compiler: from intel.com/oneapi, or with \
              `conda install -c conda-forge dpcpp_linux-64`",
};

const RUNTIME_HEADER: &str = "sycl/sycl.hpp";
const DIALECT: Dialect = Dialect {
    can_be_launched: false,
    language: "c++",
    runtime_header: Some(RUNTIME_HEADER),
    target_flags: &["-fsycl-targets"],
};
/// icpx would remove the arguments that a kernel does not use, and tell only its own runtime which.
const DEVICE: [&str; 4] =
    ["-fsycl", "-fsycl-device-only", "-O2", "-fno-sycl-dead-args-optimization"];

struct Sycl {
    clang: Clang,
    tools: SpirvTools,
    /// icpx writes LLVM's IR as bitcode only, and this makes text of it.
    llvm_dis: Option<PathBuf>,
}

impl Sycl {
    fn find(probe: &Probe<'_>) -> Result<Self> {
        let program = probe.locate(&LOOKUP)?;
        DIALECT.check_flags(&probe.config.options.flags)?;
        let mut clang = Clang::identify(probe, &program, Command::new(&program), &["--version"])?;
        let mut flags = Vec::new();
        for &flag in &DEVICE {
            flags.push(flag.to_owned());
        }
        flags.push(AS_SPIRV.to_owned());
        clang.dry_run(probe, &flags, "probe.cpp")?;
        let tools = SpirvTools::find(probe, clang.folders())?;
        clang.depend_on(&tools.validator);
        Ok(Self { llvm_dis: clang.tool(probe, "llvm-dis"), clang, tools })
    }

    /// `header` is where the compiler is to write its integration header.
    fn to_spirv(
        &self,
        invocation: &Invocation<'_>,
        header: &Path,
        job: &Job<'_>,
    ) -> Result<Compiled> {
        let worker = invocation.worker;
        let flags = [AS_SPIRV, "-Xclang", &format!("-fsycl-int-header={}", header.display())];
        let CompilerOutput { bytes, mut warnings, reads, .. } =
            invocation.make(&flags, "module.spv")?;
        worker.log.dump(|| self.llvm_ir(invocation))?;
        let file = worker.scratch.path("module.spv")?;
        let (mut artifact, mut of_validator) = match self.tools.examine(&file, bytes, job, worker) {
            Err(error) if invocation.keeps_lines => {
                let help = "icpx's debug information does not pass spirv-val: leave `-g` out";
                return Err(error.help(help));
            }
            examined => examined?,
        };
        warnings.append(&mut of_validator);

        let kernels = &mut artifact.image.kernels;
        lines::of_findings(kernels, invocation)?;
        lines::of_kernels(kernels, &worker.text_product(header)?, &reads.files);
        lines::keep_outside(kernels, &self.clang);
        let artifacts = vec![artifact];
        Ok(Compiled { artifacts, warnings, reads, ..Compiled::default() })
    }

    fn llvm_ir(&self, invocation: &Invocation<'_>) -> Result<Stage> {
        let worker = invocation.worker;
        let bitcode = invocation.also(&[], "module.bc")?;
        if let Some(llvm_dis) = &self.llvm_dis {
            let file = worker.scratch.path("module.bc")?;
            if worker.try_run(&Command::new(llvm_dis).arg(&file))?.succeeded() {
                let text = worker.product(&file.with_extension("ll"))?;
                return Ok(stages::of_llvm_ir(text::lossy(text)));
            }
        }
        Ok(Stage::whole("bc", bitcode))
    }
}

impl Toolchain for Sycl {
    fn installation(&self) -> &Installation {
        &self.clang.installation
    }

    fn targets(&self, wanted: Option<&TargetList>, _: &Probe<'_>) -> Result<Vec<Target>> {
        targets::portable(Backend::Sycl, wanted, Target::Spirv64)
    }

    fn compile(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        // Names with internal linkage would get a prefix that differs on every run.
        let prefix =
            format!("-fsycl-unique-prefix=uid{:.16}", Digest::of_bytes(job.unit.name.as_bytes()));
        let command = self.clang.command().args(DEVICE).args(["-Xclang", &prefix]);
        let mut invocation = Invocation::new(command, DIALECT, job.unit, worker)?;
        stages::preprocessed(&invocation)?;
        let header = worker.scratch.path("integration.h")?;
        invocation.byproducts.push(header.clone());
        invocation.reusing(&self.clang, job.unit, || self.to_spirv(&invocation, &header, job))
    }

    /// The runtime's headers also parse as plain C++, which every clangd knows.
    fn for_clangd(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Option<Command>> {
        let mut clang = Command::new("clang++").arg("-std=c++17");
        if let Some(headers) = self.clang.folder_with(RUNTIME_HEADER) {
            clang = clang.arg(format!("-isystem{}", headers.display()));
        }
        Ok(Some(Invocation::new(clang, DIALECT, job.unit, worker)?.into_command()))
    }
}
