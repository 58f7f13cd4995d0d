//! The device side of SYCL, to SPIR-V, through Intel's icpx.

mod header;

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::shared::clang::{self, Clang, Invocation, Made, stages};
use super::shared::spirv_tools::SpirvTools;
use super::{Artifact, Compiled, Driver, Installation, Job, Lookup, Probe, Toolchain};
use crate::config::{TargetChoice, TargetList};
use crate::error::{Error, Result};
use crate::exec::{Command, Digest, Stage, Worker};
use crate::files;
use crate::inspect::{Malformed, spirv};
use crate::model::{ErrorCode, Image, Kernel, Target};

pub(super) static DRIVER: Driver = Driver {
    variables: variables::VARIABLES,
    links: false,
    accepts: |target| *target == Target::Spirv64,
    find: |probe| Ok(Box::new(Sycl::find(probe)?)),
    import: |format, _| Err(Malformed(format!("SYCL takes no ready-made {format}"))),
};

mod variables {
    crate::backend::shared::clang::declare_variables! {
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

const DEVICE: [&str; 3] = ["-fsycl", "-fsycl-device-only", "-O2"];
const AS_SPIRV: &str = "-fsycl-device-obj=spirv";

struct Sycl {
    clang: Clang,
    tools: SpirvTools,
    /// icpx writes LLVM's IR as bitcode only, and this makes text of it.
    llvm_dis: Option<PathBuf>,
}

impl Sycl {
    fn find(probe: &Probe<'_>) -> Result<Self> {
        let program = probe.locate(&LOOKUP)?;
        clang::check_flags(&probe.config.options.flags)?;
        let mut clang = Clang::identify(probe, &program, Command::new(&program), &["--version"])?;
        let flags: Vec<_> = DEVICE.into_iter().chain([AS_SPIRV]).map(String::from).collect();
        clang.rehearse(probe, &flags, "probe.cpp")?;
        let tools = SpirvTools::find(probe, clang.folders())?;
        clang.depend_on(&tools.validator);
        Ok(Self { llvm_dis: clang.tool(probe, "llvm-dis"), clang, tools })
    }

    /// Takes lines and the names of arguments from a second module, with debug information. That
    /// one cannot ship: it is far larger, and spirv-val refuses it.
    fn add_lines(image: &mut Image, invocation: &Invocation<'_>) -> Result<()> {
        let bytes = invocation.also(
            &[AS_SPIRV, "-g", "-fno-discard-value-names", "-fdebug-compilation-dir=."],
            "lines.spv",
        )?;
        let twin = spirv::read(&bytes, Target::Spirv64)
            .map_err(|why| invocation.worker.bad_output(why))?;
        let mut twins: BTreeMap<_, _> =
            twin.kernels.into_iter().map(|it| (it.symbol.clone(), it)).collect();
        for kernel in &mut image.kernels {
            let figures = |it: &Kernel| {
                (
                    it.generic_accesses,
                    it.unexcused_sites().map(|site| site.count).sum::<u32>(),
                    it.double_operations,
                )
            };
            if let Some(twin) =
                twins.remove(&kernel.symbol).filter(|twin| figures(twin) == figures(kernel))
            {
                (kernel.generic_sites, kernel.double_sites) =
                    (twin.generic_sites, twin.double_sites);
                kernel.parameters = twin.parameters;
            }
        }
        Ok(())
    }

    /// A line inside SYCL's own headers is of no use to the author, who is shown the kernel instead.
    fn drop_library_lines(&self, kernel: &mut Kernel) {
        for site in &mut kernel.generic_sites {
            site.location.take_if(|at| self.clang.owns(&at.file));
        }
        kernel.double_sites.retain(|at| !self.clang.owns(&at.file));
    }

    fn dump_llvm_ir(&self, invocation: &Invocation<'_>) -> Result<()> {
        let worker = invocation.worker;
        worker.dump(|| {
            let bitcode = invocation.also(&[], "module.bc")?;
            let (file, text) =
                (worker.scratch()?.join("module.bc"), worker.scratch()?.join("module.ll"));
            let commands = self
                .llvm_dis
                .iter()
                .map(|program| Command::new(program).arg(&file).arg("-o").arg(&text));
            match commands.map(|command| worker.try_run(&command)).next().transpose()? {
                Some(output) if output.succeeded() => {
                    Ok(stages::of_llvm_ir(files::text(worker.product(&text)?)))
                }
                _ => Ok(Stage::whole("bc", bitcode)),
            }
        })
    }
}

impl Toolchain for Sycl {
    fn installation(&self) -> &Installation {
        &self.clang.installation
    }

    fn targets(&self, wanted: Option<&TargetList>, _: &Probe<'_>) -> Result<Vec<Target>> {
        let native = wanted
            .into_iter()
            .flat_map(|list| &list.0)
            .filter(|it| it.value == TargetChoice::Native);
        Error::all(native.map(|choice| {
            choice
                .origin
                .error(ErrorCode::BadTarget, "SYCL has no `native` target")
                .help("`spirv64` suits every device")
        }))?;
        Ok(vec![Target::Spirv64])
    }

    fn compile(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        // Names with internal linkage would get a prefix that differs on every run.
        let prefix =
            format!("-fsycl-unique-prefix=uid{}", &Digest::of(&job.unit.name).to_string()[..16]);
        let command = self.clang.command().args(DEVICE).args(["-Xclang", &prefix]);
        let invocation = Invocation::new(command, "c++", job.unit, worker)?;
        stages::preprocessed(&invocation)?;
        let header = worker.scratch()?.join("integration.h");
        let flags = [AS_SPIRV, "-Xclang", &format!("-fsycl-int-header={}", header.display())];
        let Made { bytes, warnings, read, .. } = invocation.make(flags, "module.spv")?;
        self.dump_llvm_ir(&invocation)?;
        let mut image = self
            .tools
            .examine(&worker.scratch()?.join("module.spv"), &bytes, job.target(), worker)
            .map_err(|error| {
                if invocation.keeps_lines {
                    error.help("icpx's debug information does not pass spirv-val: leave `-g` out")
                } else {
                    error
                }
            })?;

        let has_finding =
            |it: &Kernel| it.unexcused_sites().next().is_some() || it.double_operations > Some(0);
        if image.kernels.iter().any(has_finding) {
            Self::add_lines(&mut image, &invocation)?;
        }
        let header = files::text(worker.product(&header)?);
        let mut places = header::kernel_locations(&header, &read);
        for kernel in &mut image.kernels {
            kernel.location =
                places.remove(&*kernel.symbol).filter(|at| !self.clang.owns(&at.file));
            self.drop_library_lines(kernel);
        }
        let artifacts = vec![Artifact { image, bytes: bytes.into() }];
        Ok(Compiled { artifacts, warnings, read, names_checkout: invocation.keeps_lines })
    }
}
