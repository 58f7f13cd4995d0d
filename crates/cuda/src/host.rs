//! Tells nvcc about the host compiler. nvcc finds `gcc` on `PATH` by itself, and needs help only
//! with MSVC and with cross-compiling.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kernelsmith_backend::Probe;
use kernelsmith_backend::c::flags;
use kernelsmith_context::variables::TARGET_FEATURES;
use kernelsmith_context::{Context, Platform, Triple, Variable};
use kernelsmith_exec::Command;
use kernelsmith_host::HostFamily;
use kernelsmith_model::{Error, ErrorCode, Result};

use crate::dry_run::DryRun;
use crate::planned::Tool;
use crate::user_flags::{CCBIN, TARGET_FOLDER, UserFlags};
use crate::variables;

/// nvcc tells its front end which compiler to imitate. Most claim a GCC version too.
pub(crate) fn family(run: &DryRun, platform: &Platform) -> HostFamily {
    let Some(cicc) = run.command(Tool::Cicc) else { return HostFamily::Other };
    let has = |option: &str| cicc.arguments.iter().any(|word| word.starts_with(option));
    if platform.host.is_msvc() || has("--pgc") || has("--pgi") || has("--icc") {
        HostFamily::Other
    } else if has("--clang_version=") {
        HostFamily::Clang
    } else if has("--gnu_version=") {
        HostFamily::Gcc
    } else {
        HostFamily::Other
    }
}

#[derive(Debug, Default)]
pub(crate) struct Host {
    /// Flags for every run of nvcc.
    pub flags: Vec<OsString>,
    env: Vec<(String, OsString)>,
    /// The C++ compiler for Cargo's `TARGET`, or the name that was searched in vain. `None` if this
    /// is not a cross build, or the user has chosen the host compiler.
    pub cross: Option<Result<PathBuf, PathBuf>>,
    has_static_crt: bool,
}

impl Host {
    pub(crate) fn choose(probe: &Probe<'_>, release: (u32, u32), user_flags: &UserFlags) -> Self {
        let Context { env, platform, .. } = probe.context;
        let features = env.text(&TARGET_FEATURES).unwrap_or_default();
        let mut host = Self {
            has_static_crt: features.split(',').any(|feature| feature == "crt-static"),
            ..Self::default()
        };
        if platform.host.is_msvc() && release >= (13, 0) {
            // The toolkit's C++ library refuses MSVC's traditional preprocessor.
            push_option(&mut host.flags, "-Xcompiler", "/Zc:preprocessor".into());
        }
        if flags::find(&user_flags.all, CCBIN).is_some() {
            return host;
        }
        if let Some(chosen) = env.get(&variables::CCBIN) {
            // nvcc 12.4 does not read the variable by itself.
            if release < (13, 0) {
                push_option(&mut host.flags, "-ccbin", chosen);
            }
            return host;
        }
        if platform.host.is_msvc() {
            // Outside a developer prompt, cl.exe is not on `PATH`, and does not know its headers.
            if probe.program("cl").is_none()
                && let Some(cl) = cc::windows_registry::find_tool(&platform.target.0, "cl.exe")
            {
                push_option(&mut host.flags, "-ccbin", cl.path().into());
                for (name, value) in cl.get_envs() {
                    host.env.push((name.to_string_lossy().into_owned(), value.to_owned()));
                }
            }
        } else if platform.target.arch() != platform.host.arch() {
            let name = cross_compiler(probe);
            host.cross = Some(probe.program(&name).ok_or(name));
        }
        host
    }

    pub(crate) fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        for (name, value) in &self.env {
            command = command.env(name, value);
        }
        command
    }

    /// The flags that make objects linkable into any kind of crate for `TARGET`, except where
    /// `user_flags` already decide.
    pub(crate) fn object_flags(
        &self,
        platform: &Platform,
        user_flags: &[String],
    ) -> Result<Vec<OsString>> {
        let for_compiler = match (platform.target.is_msvc(), self.has_static_crt) {
            (false, _) => "-fPIC",
            (true, false) => "/MD",
            (true, true) => "/MT",
        };
        let mut flags = vec!["-Xcompiler".into(), for_compiler.into()];
        let is_given = |spellings| flags::find(user_flags, spellings).is_some();
        if let Some(cross) = &self.cross
            && !is_given(CCBIN)
        {
            let compiler =
                cross.as_ref().map_err(|name| no_cross_compiler(name, &platform.target))?;
            push_option(&mut flags, "-ccbin", compiler.into());
        }
        if platform.target.arch() != platform.host.arch()
            && !is_given(TARGET_FOLDER)
            && let Some(folder) = target_folder(&platform.target)
        {
            flags.push(format!("--target-directory={folder}").into());
        }
        Ok(flags)
    }
}

fn push_option(flags: &mut Vec<OsString>, option: &str, value: OsString) {
    flags.push(option.into());
    flags.push(value);
}

fn no_cross_compiler(name: &Path, target: &Triple) -> Error {
    let title = format!("cannot find {}, to compile host code for {target}", name.display());
    let help =
        format!("install it, or name another in {} or NVCC_CCBIN", Variable::cxx_for(target));
    Error::new(ErrorCode::CompilerNotFound, title).help(help)
}

/// The cross compiler that the `cc` crate's variables name, or else GCC's name for the target.
fn cross_compiler(probe: &Probe<'_>) -> PathBuf {
    let env = &probe.context.env;
    let target = &probe.context.platform.target;
    let chosen = env.path(&Variable::cxx_for(target)).or_else(|| env.path(&variables::TARGET_CXX));
    chosen.unwrap_or_else(|| format!("{}-g++", target.0.replace("-unknown", "")).into())
}

/// The toolkit's folder of headers and libraries for another machine, below `targets`.
pub(crate) fn target_folder(target: &Triple) -> Option<&'static str> {
    match (target.os(), target.arch()) {
        ("linux", "aarch64") => Some("sbsa-linux"),
        ("linux", "x86_64") => Some("x86_64-linux"),
        _ => None,
    }
}
