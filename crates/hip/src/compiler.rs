//! Finds the compiler, and makes its commands.

use std::path::{Path, PathBuf};

use kernelsmith_amd::Language;
use kernelsmith_amd::amdgpu::{ANY_GPU, AmdTools};
use kernelsmith_backend::c::flags;
use kernelsmith_backend::{Lookup, Probe};
use kernelsmith_clang::{Clang, Dialect, Invocation};
use kernelsmith_config::Origin;
use kernelsmith_config::plan::Unit;
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{Digest, Error, ErrorCode, Result, Target};

use crate::relocatable::rdc_flag;
use crate::variables;

const LOOKUP: Lookup<'_> = Lookup {
    variable: Some(&variables::HIPCC),
    homes: &[variables::ROCM_PATH, variables::HIP_PATH],
    names: &["hipcc", "amdclang++", "clang++"],
    usual: &["/opt/rocm/bin", "/opt/rocm/llvm/bin"],
    install: "install ROCm: from rocm.docs.amd.com, or with `apt install hipcc libamdhip64-dev rocm-device-libs`",
};

pub(crate) const RUNTIME_HEADER: &str = "hip/hip_runtime.h";

pub(crate) const DIALECT: Dialect =
    Dialect { runtime_header: Some(RUNTIME_HEADER), can_be_launched: true, ..Dialect::of("hip") };

pub(crate) struct Hip {
    pub clang: Clang,
    pub tools: AmdTools,
    /// The flag that compiles only the device side. With any flag but `--genco`, hipcc would also
    /// link.
    device_only: &'static str,
    /// From clang 23 on, an object holds no code until the final link, unless this flag is given.
    old_driver: Option<&'static str>,
}

impl Hip {
    pub(crate) fn find(probe: &Probe<'_>) -> Result<Self> {
        let program = prefer_rocm(probe.locate(&LOOKUP)?, probe);
        DIALECT.check_flags(&probe.config.options.flags)?;
        if let Err(error) =
            DIALECT.check_flags(&flags::split(&variables::appended_flags(probe.context)))
        {
            return Err(
                error.note(format!("set by {}", Origin::Variable(variables::COMPILE_FLAGS)))
            );
        }
        // hipcc would delegate to nvcc if it found one, and query the GPUs if it had no target.
        let command = Command::new(&program).env("HIP_PLATFORM", "amd");
        let any_gpu = format!("--offload-arch={ANY_GPU}");
        let mut clang = Clang::identify(probe, &program, command, &[&any_gpu, "--version"])?;
        let is_hipcc = clang.banner.contains("HIP version");
        if is_hipcc {
            check_output_folder(&probe.context.workspace.out_dir)?;
        }
        let device_only = if is_hipcc { "--genco" } else { "--cuda-device-only" };
        let (tools, run) = AmdTools::find(
            &mut clang,
            probe,
            Language::Hip,
            &[device_only, &any_gpu],
            "probe.hip",
        )?;
        if let Some(complaint) = run.error("cannot find") {
            let title = format!("{} cannot compile HIP", program.display());
            let error = Error::new(ErrorCode::CompilerNotFound, title).output(complaint);
            let mut places = Vec::new();
            for folder in LOOKUP.usual {
                places.push(Path::new(folder).join("hipcc"));
            }
            probe.await_installation(places);
            return Err(error
                .help(LOOKUP.install)
                .help("if it is elsewhere, set ROCM_PATH or HIPCC"));
        }
        let old_driver =
            run.text.contains("--offload-new-driver").then_some("--no-offload-new-driver");
        Ok(Self { clang, tools, device_only, old_driver })
    }

    /// The compiler, for `targets`.
    fn command(&self, targets: &[Target]) -> Command {
        let mut command = self.clang.command();
        for target in targets {
            command = command.arg(format!("--offload-arch={target}"));
        }
        command.args(self.old_driver).args(&self.tools.library_flag).arg("-O3")
    }

    /// The compiler, for `targets` and for the host that Cargo builds for.
    pub(crate) fn with_host(&self, targets: &[Target], worker: &Worker<'_>) -> Command {
        let platform = &worker.context().platform;
        let mut command = self.command(targets);
        if platform.is_cross() {
            command = command.arg(format!("--target={}", platform.target));
        }
        if !platform.target.is_windows() {
            command = command.arg("-fPIC");
        }
        command
    }

    /// The device side of `unit`, for one target.
    pub(crate) fn device<'a>(
        &self,
        unit: &'a Unit,
        target: &Target,
        id: &str,
        worker: &'a Worker<'a>,
    ) -> Result<Invocation<'a>> {
        let command = self.command(std::slice::from_ref(target));
        let command = command.arg(self.device_only).arg("--no-gpu-bundle-output").arg(id);
        Invocation::new(command.args(rdc_flag(unit)), DIALECT, unit, worker)
    }
}

/// hipcc passes its output path to a shell, which would interpret `$`, `"` and backticks.
fn check_output_folder(folder: &Path) -> Result<()> {
    if !folder.to_string_lossy().contains(['$', '`', '"']) {
        return Ok(());
    }
    let title = format!("hipcc cannot write to {}", folder.display());
    let help = "build in a folder without `$`, `\"` and backticks, or set HIPCC to ROCm's clang++";
    Err(Error::new(ErrorCode::BadSource, title).help(help))
}

/// A plain clang++ on `PATH` is seldom meant for HIP when ROCm is in its usual folder.
fn prefer_rocm(found: PathBuf, probe: &Probe<'_>) -> PathBuf {
    let env = &probe.context.env;
    let is_chosen = probe.config.compiler.is_some()
        || env.get(&variables::HIPCC).is_some()
        || LOOKUP.homes.iter().any(|home| env.get(home).is_some());
    let is_plain = found.file_stem().is_some_and(|name| name == "clang++");
    match probe.program(Path::new(LOOKUP.usual[0]).join("hipcc")) {
        Some(of_rocm) if is_plain && !is_chosen => of_rocm,
        _ => found,
    }
}

/// clang names some symbols after a hash of the file's full path, unless it is given `-cuid`.
pub(crate) fn id_flag(identity: &str) -> String {
    format!("-cuid={:.16}", Digest::of_bytes(identity.as_bytes()))
}
