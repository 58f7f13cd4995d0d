//! Finds nvcc, and the tools and features of its toolkit.

use std::path::{Path, PathBuf};

use super::dry_run::DryRun;
use super::host::{Host, HostFamily};
use super::host_probe::{self, HostDescription};
use super::user_flags::UserFlags;
use super::variables;
use crate::backend::installation::identity_of;
use crate::backend::shared::flags;
use crate::backend::{Installation, Lookup, Probe};
use crate::config::{Context, Platform};
use crate::error::Result;
use crate::exec::{Command, Digest, Worker};
use crate::model::{CudaTarget, Target};

const LOOKUP: Lookup<'_> = Lookup {
    variable: Some(&variables::NVCC),
    homes: &[variables::CUDA_HOME, variables::CUDA_PATH, variables::CUDA_ROOT],
    names: &["nvcc"],
    usual: &["/usr/local/cuda/bin", "/opt/cuda/bin", "/usr/lib/cuda/bin"],
    install: "install the CUDA toolkit: from developer.nvidia.com/cuda-downloads, or with \
              `conda install -c conda-forge cuda-nvcc`",
};

/// The source of a dry run, which need not exist.
const PROBE: &str = "probe.cu";

pub(super) struct Toolkit {
    pub(super) installation: Installation,
    nvcc: PathBuf,
    /// Major and minor version.
    pub(super) release: (u32, u32),
    /// The compute capabilities that nvcc can generate machine code for, sorted.
    pub(super) capabilities: Vec<u32>,
    /// The target that nvcc builds for without `-arch`.
    pub(super) default_target: CudaTarget,
    /// Where nvcc looks for its tools.
    pub(super) path: Vec<PathBuf>,
    pub(super) fatbinary: PathBuf,
    /// Whether nvcc has `-frandom-seed`, and ptxas `--split-compile`.
    pub(super) has_seed: bool,
    pub(super) can_split: bool,
    pub(super) host_family: HostFamily,
    host: Host,
}

#[derive(Hash)]
struct NvccKey<'a> {
    banner: &'a str,
    program: Digest,
}

impl Toolkit {
    pub(super) fn find(probe: &Probe<'_>) -> Result<Self> {
        let nvcc = follow_link(probe.locate(&LOOKUP)?);
        let user_flags = UserFlags::new(&probe.config.options.flags, probe.context);
        user_flags.check()?;
        Self::examine(nvcc, &user_flags, probe).map_err(|error| user_flags.blame_variables(error))
    }

    fn examine(nvcc: PathBuf, user_flags: &UserFlags, probe: &Probe<'_>) -> Result<Self> {
        let banner = probe.ask(&Command::new(&nvcc).arg("--version"))?;
        let (version, release) =
            version(&banner).ok_or_else(|| Probe::unintelligible(&nvcc, "its version", &banner))?;
        let listing = probe.worker.steps().run_and_keep_if(
            NvccKey { banner: &banner, program: identity_of(&nvcc) },
            || probe.ask(&Command::new(&nvcc).arg("--list-gpu-code")),
            |listing| listing.contains("sm_"),
        )?;
        let mut capabilities: Vec<_> = listing
            .split_whitespace()
            .filter_map(|name| name.strip_prefix("sm_")?.parse().ok())
            .collect();
        capabilities.sort_unstable();

        let host = Host::choose(probe, release, user_flags);
        let run = user_flags
            .dry_run(host.command(&nvcc).args(&host.flags), &["-fatbin", PROBE], probe.worker)
            .map_err(Probe::as_broken)?;
        let path = run.path();
        let unclear = |what| Probe::unintelligible(&nvcc, what, &run.text);
        let default_target = default_target(&run)
            .filter(|_| !capabilities.is_empty())
            .ok_or_else(|| unclear("what it builds for"))?;
        let tool = |name: &str| probe.program_in(name, &path);
        let fatbinary = tool("fatbinary").ok_or_else(|| unclear("where fatbinary is"))?;

        // From 13.0 both options always exist, which saves running `--help`.
        let has = |program: Option<PathBuf>, option| {
            let help = || probe.ask(&Command::new(program?).arg("--help")).ok();
            release >= (13, 0) || help().is_some_and(|help| help.contains(option))
        };
        let (has_seed, can_split) =
            (has(Some(nvcc.clone()), "--frandom-seed"), has(tool("ptxas"), "--split-compile"));

        let host_family = HostFamily::of(&run, &probe.context.platform);
        let host_compiler = run.preprocessor().and_then(|command| tool(command.first()?));
        let mut description = HostDescription::default();
        if host_family != HostFamily::Other
            && let (Some(program), Some([_, arguments @ ..])) = (&host_compiler, run.preprocessor())
        {
            let compiler = host.command(program);
            description = host_probe::describe(compiler, arguments, PROBE, probe)?;
        }
        let libdevice = run
            .variable("NVVMIR_LIBRARY_DIR")
            .map(|folder| Path::new(folder).join("libdevice.10.bc"));
        let profile = Some(nvcc.with_file_name("nvcc.profile"));
        let parts = [
            tool("cicc"),
            tool("cudafe++"),
            tool("ptxas"),
            tool("nvdisasm"),
            Some(fatbinary.clone()),
            host_compiler,
            description.program,
            host.cross.clone().and_then(Result::ok),
            libdevice,
            profile,
        ];
        let programs = [nvcc.clone()]
            .into_iter()
            .chain(parts.into_iter().flatten().filter(|part| part.exists()));
        let installation = Installation {
            name: "nvcc".to_owned(),
            version,
            programs: programs.collect(),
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
        })
    }

    pub(super) fn has_msvc(&self, context: &Context) -> bool {
        self.host_family == HostFamily::Other && context.platform.host.is_windows()
    }

    /// What the preprocessor makes of `__device__`.
    pub(super) fn device_attribute(&self, context: &Context) -> &'static str {
        if self.has_msvc(context) { "__declspec(__device__)" } else { "__attribute__((device))" }
    }

    pub(super) fn nvcc(&self) -> Command {
        self.host.command(&self.nvcc).args(&self.host.flags)
    }

    /// Minimal toolkits have none.
    pub(super) fn nvdisasm(&self) -> Option<&Path> {
        let mut programs = self.installation.programs.iter().map(PathBuf::as_path);
        programs.find(|path| path.file_stem().is_some_and(|name| name == "nvdisasm"))
    }

    /// nvcc, set to make objects for Cargo's `TARGET`.
    pub(super) fn for_target(&self, platform: &Platform, user_flags: &[String]) -> Result<Command> {
        Ok(self.nvcc().args(self.host.object_flags(platform, user_flags)?))
    }

    /// One of nvcc's tools, as nvcc would start it.
    pub(super) fn tool(&self, run: &DryRun, program: &str) -> Command {
        let names = [program.to_owned(), format!("{program}{}", std::env::consts::EXE_SUFFIX)];
        let candidates =
            run.path().into_iter().flat_map(|folder| names.clone().map(|name| folder.join(name)));
        let found = candidates.into_iter().find(|file| file.is_file());
        let command = self.host.command(found.unwrap_or_else(|| program.into()));
        let needed = ["NVVMIR_LIBRARY_DIR", "LD_LIBRARY_PATH", "PATH"].into_iter();
        let needed = needed.filter_map(|name| Some((name, run.variable(name)?)));
        needed.fold(command, |command, (name, value)| command.env(name, value))
    }

    /// Where the runtime's libraries for Cargo's `TARGET` are.
    pub(super) fn library_dirs(
        &self,
        host_flags: &[String],
        worker: &Worker<'_>,
    ) -> Result<Vec<PathBuf>> {
        let context @ Context { platform, .. } = worker.context();
        let nvcc = self.for_target(platform, host_flags)?;
        Ok(UserFlags::new(host_flags, context)
            .dry_run(nvcc, &["-c", PROBE], worker)?
            .library_dirs())
    }
}

/// nvcc looks for its tools beside the path that it was called by, so a symlink to it does not
/// work. A symlink to a program of another name is a wrapper, such as ccache, and is not followed.
fn follow_link(nvcc: PathBuf) -> PathBuf {
    let real = nvcc.canonicalize().ok().filter(|real| real.file_name() == nvcc.file_name());
    let is_at_home = nvcc.with_file_name("nvcc.profile").exists();
    real.filter(|_| nvcc.is_symlink() && !is_at_home).unwrap_or(nvcc)
}

/// The options that nvcc gives its own tools. They show what a wrapper of nvcc adds, and the version of
/// a host compiler that cannot be asked.
fn device_options(run: &DryRun) -> String {
    let commands = ["cicc", "ptxas", "fatbinary"].into_iter().filter_map(|tool| run.command(tool));
    let mut options: Vec<&str> = commands.flat_map(|words| &words[1..]).map(|it| &**it).collect();
    // Every file is named after the source.
    options.retain(|word| !word.contains(PROBE.trim_end_matches("cu")));
    options.join(" ")
}

fn include_dirs(run: &DryRun) -> Vec<PathBuf> {
    let named = run.include_dirs();
    // Debian puts the headers where the host compiler looks anyway.
    let system = Path::new("/usr/include");
    if named.is_empty() && system.join("cuda_runtime.h").exists() {
        return vec![system.to_owned()];
    }
    named.iter().map(|folder| without_parents(folder)).collect()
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
    let mut numbers = version.split('.').map(str::parse);
    Some((version.to_owned(), (numbers.next()?.ok()?, numbers.next()?.ok()?)))
}

fn default_target(run: &DryRun) -> Option<CudaTarget> {
    match flags::values(run.command("cicc")?, &["-arch"]).first()?.parse() {
        Ok(Target::Cuda(target)) => Some(target.machine_code()),
        _ => None,
    }
}
