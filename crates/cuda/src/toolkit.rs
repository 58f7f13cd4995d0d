//! Finds nvcc, and the tools and features of its toolkit.

use std::path::{Path, PathBuf};

use kernelsmith_backend::installation::identity_of;
use kernelsmith_backend::{Installation, Lookup, Probe};
use kernelsmith_context::{Context, Platform, Variable};
use kernelsmith_exec::{Command, Worker};
use kernelsmith_host::{HostDescription, HostFamily, PreprocessedSource, Preprocessor, describe};
use kernelsmith_model::{
    Compression, CudaTarget, Digest, Error, ErrorCode, Result, Target, sorted,
};

use crate::dry_run::DryRun;
use crate::host::{self, Host};
use crate::planned::{PlannedCommand, Tool};
use crate::user_flags::UserFlags;
use crate::{advice, variables};

pub(crate) const LOOKUP: Lookup<'_> = Lookup {
    variable: Some(&variables::NVCC),
    homes: &[variables::CUDA_HOME, variables::CUDA_PATH, variables::CUDA_ROOT],
    names: &["nvcc"],
    usual: &["/usr/local/cuda/bin", "/opt/cuda/bin", "/usr/lib/cuda/bin"],
    install: "install the CUDA toolkit: from developer.nvidia.com/cuda-downloads, or with \
              `conda install -c conda-forge cuda-nvcc`",
};

/// The source of a dry run, which need not exist.
const PROBE: &str = "probe.cu";

pub(crate) struct Toolkit {
    pub installation: Installation,
    nvcc: PathBuf,
    /// Major and minor version.
    pub release: (u32, u32),
    /// The compute capabilities that nvcc can generate machine code for, sorted.
    pub capabilities: Vec<u32>,
    /// The target that nvcc builds for without `-arch`.
    pub default_target: CudaTarget,
    /// Where nvcc looks for its tools.
    pub path: Vec<PathBuf>,
    pub fatbinary: PathBuf,
    /// Whether nvcc has `-frandom-seed`, and ptxas `--split-compile`.
    pub has_seed: bool,
    pub can_split: bool,
    pub host_family: HostFamily,
    host: Host,
    /// The variables that have architectures among their flags, with what nvcc is to see in their place.
    variables: Vec<(Variable, String)>,
}

#[derive(Hash)]
struct NvccKey<'a> {
    banner: &'a str,
    program: Digest,
}

impl Toolkit {
    pub(crate) fn find(probe: &Probe<'_>) -> Result<Self> {
        let nvcc = follow_link(probe.locate(&LOOKUP)?);
        let user_flags = UserFlags::new(&probe.config.options.flags, probe.context);
        user_flags.check()?;
        Self::examine(nvcc, &user_flags, probe).map_err(|error| user_flags.blame_variables(error))
    }

    fn examine(nvcc: PathBuf, user_flags: &UserFlags, probe: &Probe<'_>) -> Result<Self> {
        let banner = probe.ask(&Command::new(&nvcc).arg("--version"))?;
        let Some((version, release)) = version(&banner) else {
            return Err(Probe::unintelligible(&nvcc, "its version", &banner));
        };
        let capabilities = capabilities(&nvcc, &banner, probe)?;
        let host = Host::choose(probe, release, user_flags);
        let run = user_flags
            .dry_run(host.command(&nvcc).args(&host.flags), &["-fatbin", PROBE], probe.worker)
            .map_err(Probe::as_broken)?;
        let default_target = match default_target(&run) {
            Some(target) if !capabilities.is_empty() => target,
            _ => return Err(Probe::unintelligible(&nvcc, "what it builds for", &run.text)),
        };
        let path = run.path();
        let find = |name: &str| probe.program_in(name, &path);
        let Some(fatbinary) = find("fatbinary") else {
            return Err(Probe::unintelligible(&nvcc, "where fatbinary is", &run.text));
        };

        // From 13.0 both options always exist, which saves running `--help`.
        let has_seed = release >= (13, 0) || has_option(&nvcc, "--frandom-seed", probe);
        let can_split = release >= (13, 0)
            || find("ptxas").is_some_and(|ptxas| has_option(&ptxas, "--split-compile", probe));

        let mut programs = vec![nvcc.clone()];
        for name in &["cicc", "cudafe++", "ptxas", "nvdisasm"] {
            if let Some(program) = find(name) {
                programs.push(program);
            }
        }
        programs.push(fatbinary.clone());

        let host_family = host::family(&run, &probe.context.platform);
        let mut description = HostDescription::default();
        if let Some(preprocessor) = run.command(Tool::Preprocessor)
            && let Some(program) = find(&preprocessor.program)
        {
            if host_family != HostFamily::Other {
                let compiler = host.command(&program);
                description = describe(compiler, &preprocessor.arguments, PROBE, probe)?;
            }
            programs.push(program);
        }
        if let Some(program) = description.program {
            programs.push(program);
        }
        if let Some(Ok(compiler)) = &host.cross {
            programs.push(compiler.clone());
        }
        if let Some(folder) = run.variable("NVVMIR_LIBRARY_DIR") {
            programs.push(Path::new(folder).join("libdevice.10.bc"));
        }
        programs.push(nvcc.with_file_name("nvcc.profile"));
        programs.retain(|program| program.exists());

        let installation = Installation {
            name: "nvcc".to_owned(),
            version,
            programs,
            libraries: Vec::new(),
            details: format!("{banner} {host:?} {} {}", device_options(&run), description.details),
            search_path: description.search_path,
            include_dirs: include_dirs(&run),
        };
        Ok(Self {
            installation,
            nvcc,
            release,
            capabilities,
            default_target,
            path,
            fatbinary,
            has_seed,
            can_split,
            host_family,
            host,
            variables: user_flags.without_architectures.clone(),
        })
    }

    /// What the preprocessor makes of `__device__`.
    pub(crate) fn device_attribute(&self, context: &Context) -> &'static str {
        let is_msvc = self.host_family == HostFamily::Other && context.platform.host.is_windows();
        if is_msvc { "__declspec(__device__)" } else { "__attribute__((device))" }
    }

    pub(crate) fn nvcc(&self) -> Command {
        let mut nvcc = self.host.command(&self.nvcc).args(&self.host.flags);
        for (variable, value) in &self.variables {
            nvcc = nvcc.secret_env(&variable.name, value);
        }
        nvcc
    }

    pub(crate) fn preprocess(
        &self,
        preprocessor: &Preprocessor,
        worker: &Worker<'_>,
    ) -> Result<PreprocessedSource> {
        preprocessor
            .run(self.host_family, &self.installation, worker)
            .map_err(|error| advice::add(error, &worker.context().env))
    }

    /// Minimal toolkits have none.
    pub(crate) fn nvdisasm(&self) -> Option<&Path> {
        let is_nvdisasm = |path: &&PathBuf| path.file_stem().is_some_and(|name| name == "nvdisasm");
        self.installation.programs.iter().find(is_nvdisasm).map(PathBuf::as_path)
    }

    /// nvcc, set to make objects for Cargo's `TARGET`.
    pub(crate) fn for_target(&self, platform: &Platform, user_flags: &[String]) -> Result<Command> {
        Ok(self.nvcc().args(self.host.object_flags(platform, user_flags)?))
    }

    /// One of the commands of `run`, as nvcc would start it.
    pub(crate) fn replay(&self, run: &DryRun, planned: &PlannedCommand) -> Command {
        let mut command = self.host.command(&run.program_of(planned)).args(&planned.arguments);
        for &name in &["NVVMIR_LIBRARY_DIR", "LD_LIBRARY_PATH", "PATH"] {
            if let Some(value) = run.variable(name) {
                command = command.env(name, value);
            }
        }
        match &planned.stdout {
            Some(file) => command.stdout_to(file),
            None => command,
        }
    }

    /// nvcc's flags for the setting `compression`.
    pub(crate) fn compression_flags(
        &self,
        compression: Option<Compression>,
    ) -> Result<Vec<String>> {
        let all = "-Xfatbin=-compress-all".to_owned();
        match compression {
            None => Ok(Vec::new()),
            Some(Compression::None) => Ok(vec!["--no-compress".to_owned()]),
            Some(mode) if self.release >= (12, 8) => {
                Ok(vec![all, format!("--compress-mode={mode}")])
            }
            Some(Compression::Speed) => Ok(vec![all]),
            Some(mode) => {
                let version = &self.installation.version;
                let title =
                    format!("`compression = \"{mode}\"` needs nvcc 12.8, and this is {version}");
                Err(Error::new(ErrorCode::InvalidConfig, title).help("every nvcc has `speed`"))
            }
        }
    }

    /// Where the runtime's libraries for Cargo's `TARGET` are.
    pub(crate) fn library_dirs(
        &self,
        host_flags: &[String],
        worker: &Worker<'_>,
    ) -> Result<Vec<PathBuf>> {
        let context = worker.context();
        let nvcc = self.for_target(&context.platform, host_flags)?;
        let run = UserFlags::new(host_flags, context).dry_run(nvcc, &["-c", PROBE], worker)?;
        Ok(run.library_dirs())
    }
}

/// The compute capabilities that nvcc can generate machine code for, sorted.
fn capabilities(nvcc: &Path, banner: &str, probe: &Probe<'_>) -> Result<Vec<u32>> {
    let listing = probe.worker.steps().run_and_keep_if(
        NvccKey { banner, program: identity_of(nvcc) },
        || probe.ask(&Command::new(nvcc).arg("--list-gpu-code")),
        |listing| listing.contains("sm_"),
    )?;
    let mut capabilities = Vec::new();
    for name in listing.split_whitespace() {
        if let Some(number) = name.strip_prefix("sm_")
            && let Ok(capability) = number.parse()
        {
            capabilities.push(capability);
        }
    }
    sorted::sort(&mut capabilities);
    Ok(capabilities)
}

fn has_option(program: &Path, option: &str, probe: &Probe<'_>) -> bool {
    probe.ask(&Command::new(program).arg("--help")).is_ok_and(|help| help.contains(option))
}

/// nvcc looks for its tools beside the path that it was called by, so a symlink to it does not
/// work. A symlink to a program of another name is a wrapper, such as ccache, and is not followed.
fn follow_link(nvcc: PathBuf) -> PathBuf {
    if nvcc.is_symlink()
        && !nvcc.with_file_name("nvcc.profile").exists()
        && let Ok(real) = nvcc.canonicalize()
        && real.file_name() == nvcc.file_name()
    {
        return real;
    }
    nvcc
}

/// The options that nvcc gives its own tools. They show what a wrapper of nvcc adds, and the version of
/// a host compiler that cannot be asked.
fn device_options(run: &DryRun) -> String {
    let mut options = Vec::new();
    for &tool in &[Tool::Cicc, Tool::Ptxas, Tool::Fatbinary] {
        if let Some(command) = run.command(tool) {
            options.extend_from_slice(&command.arguments);
        }
    }
    // Every file is named after the source.
    options.retain(|word| !word.contains(PROBE.trim_end_matches("cu")));
    options.join(" ")
}

fn include_dirs(run: &DryRun) -> Vec<PathBuf> {
    let mut named = run.include_dirs();
    // Debian puts the headers where the host compiler looks anyway.
    let system = Path::new("/usr/include");
    if named.is_empty() && system.join("cuda_runtime.h").exists() {
        return vec![system.to_owned()];
    }
    for folder in &mut named {
        *folder = without_parents(folder);
    }
    named
}

/// `a/c` for `a/b/../c`, which is how nvcc spells all its folders.
fn without_parents(path: &Path) -> PathBuf {
    if cfg!(windows) {
        path.components().collect()
    } else {
        path.canonicalize().unwrap_or_else(|_| path.to_owned())
    }
}

/// `13.0.88` and `(13, 0)` from "Cuda compilation tools, release 13.0, V13.0.88".
fn version(banner: &str) -> Option<(String, (u32, u32))> {
    let version = banner.split_once(", V")?.1.split_whitespace().next()?;
    let mut numbers = version.split('.');
    let major = numbers.next()?.parse().ok()?;
    let minor = numbers.next()?.parse().ok()?;
    Some((version.to_owned(), (major, minor)))
}

fn default_target(run: &DryRun) -> Option<CudaTarget> {
    match run.command(Tool::Cicc)?.value("-arch")?.parse() {
        Ok(Target::Cuda(target)) => Some(target.machine_code()),
        _ => None,
    }
}
