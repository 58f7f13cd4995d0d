//! Finding a compiler, and asking it about itself.

use std::path::{Path, PathBuf};
use std::time::Duration;

use kernelsmith_config::{BackendConfig, Origin, Written};
use kernelsmith_context::{Context, Variable, variables};
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{Backend, Error, ErrorCode, Result};

/// What a backend needs to find and query its compiler, before any job runs.
pub struct Probe<'a> {
    pub backend: Backend,
    pub context: &'a Context,
    pub config: &'a BackendConfig,
    pub worker: &'a Worker<'a>,
}

/// Where a compiler may be. The places are tried in the order of the fields.
pub struct Lookup<'a> {
    /// The variable that names the program itself. It overrides the `compiler` setting.
    pub variable: Option<&'a Variable>,
    /// Variables that name a toolkit with the program in its `bin`.
    pub homes: &'a [Variable],
    /// The program's names, best first. They are looked for in the homes, then on `PATH`.
    pub names: &'a [&'a str],
    /// The usual installation folders.
    pub usual: &'a [&'a str],
    /// How to install the compiler, as a clause: "install the CUDA toolkit".
    pub install: &'a str,
}

impl Probe<'_> {
    pub fn locate(&self, lookup: &Lookup<'_>) -> Result<PathBuf> {
        let env = &self.context.env;
        let from_variable = lookup.variable.and_then(|variable| {
            Some(Written { value: env.path(variable)?, origin: Origin::Variable(variable.clone()) })
        });
        if let Some(chosen) = from_variable.as_ref().or(self.config.compiler.as_ref()) {
            let found = self.program(&chosen.value).inspect(|found| self.context.watch(found));
            return found.ok_or_else(|| {
                let title = format!("there is no program {}", chosen.value.display());
                self.await_installation(self.places(&chosen.value, &env.paths(&variables::PATH)));
                chosen.origin.error(ErrorCode::CompilerNotFound, title).help(lookup.install)
            });
        }

        let homes: Vec<_> = lookup
            .homes
            .iter()
            .filter_map(|home| Some((home, env.path(home)?.join("bin"))))
            .collect();
        let tiers = [
            homes.iter().map(|(_, bin)| bin.clone()).collect(),
            env.paths(&variables::PATH),
            lookup.usual.iter().map(PathBuf::from).collect(),
        ];
        let candidates = || {
            let in_tier =
                |tier| lookup.names.iter().flat_map(move |name| self.candidates(name, tier));
            tiers.iter().map(Vec::as_slice).flat_map(in_tier)
        };
        let Some(found) = candidates().find(|path| is_program(path)) else {
            self.await_installation(candidates());
            return Err(self.not_found(lookup, &tiers));
        };
        // The compiler may go by its real path from here on, but a link to it can be repointed.
        self.context.watch(&found);
        let real = |path: &Path| path.canonicalize().ok();
        for (home, bin) in
            homes.iter().filter(|(_, bin)| real(bin) != found.parent().and_then(real))
        {
            let home_folder = bin.parent().unwrap_or(bin).display();
            self.context
                .notice(format!("using {}, though {home} is {home_folder}", found.display()));
        }
        Ok(found)
    }

    /// A program by its path, or by its name on `PATH`.
    pub fn program(&self, name: impl AsRef<Path>) -> Option<PathBuf> {
        self.program_in(name, &self.context.env.paths(&variables::PATH))
    }

    /// As [`program`](Self::program), but the build script runs again once a missing one appears.
    pub fn program_or_await(&self, name: &Path) -> Option<PathBuf> {
        self.program(name).or_else(|| {
            self.await_installation(self.places(name, &self.context.env.paths(&variables::PATH)));
            None
        })
    }

    /// A shared library of a Linux host, by its file name.
    pub fn library(&self, name: &str) -> Option<PathBuf> {
        let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        let usual = ["/usr/local/lib", &debian, "/usr/lib64", "/usr/lib", "/run/opengl-driver/lib"];
        let places = usual.map(|folder| Path::new(folder).join(name));
        places.iter().find(|place| place.is_file()).cloned().or_else(|| {
            for place in &places {
                self.context.watch(place);
            }
            None
        })
    }

    /// A program by its path, or by its name in one of `folders`.
    pub fn program_in(&self, name: impl AsRef<Path>, folders: &[PathBuf]) -> Option<PathBuf> {
        self.places(name.as_ref(), folders).into_iter().find(|path| is_program(path))
    }

    fn places(&self, name: &Path, folders: &[PathBuf]) -> Vec<PathBuf> {
        let root = std::slice::from_ref(&self.context.workspace.root);
        self.candidates(
            &name.to_string_lossy(),
            if name.components().count() > 1 { root } else { folders },
        )
    }

    /// What `command` prints. If it fails, the tool is broken.
    pub fn ask(&self, command: &Command) -> Result<String> {
        self.worker.run(command).map(|output| output.text).map_err(Self::as_broken)
    }

    /// A tool that fails with no source to compile is broken.
    pub fn as_broken(error: Error) -> Error {
        match error.code() {
            ErrorCode::CompileFailed => error.recoded(ErrorCode::BrokenCompiler),
            _ => error,
        }
    }

    /// The output of a program that lists GPUs. `None` if it fails, or hangs as it does on a wedged
    /// driver.
    pub fn ask_for_gpus(&self, command: Command) -> Option<String> {
        let output = self.worker.try_run(&command.within(Duration::from_secs(30))).ok()?;
        output.succeeded().then_some(output.text)
    }

    /// The error for an `answer` of `program` that does not say `what` it should.
    pub fn unintelligible(program: &Path, what: &str, answer: &str) -> Error {
        let title = format!("{} does not say {what}", program.display());
        Error::new(ErrorCode::BrokenCompiler, title).output(answer)
    }

    fn candidates(&self, name: &str, folders: &[PathBuf]) -> Vec<PathBuf> {
        let suffixes: &[&str] =
            if self.context.platform.host.is_windows() { &[".exe", ".bat", ""] } else { &[""] };
        let folders = folders.iter().map(|folder| self.context.workspace.root.join(folder));
        folders
            .flat_map(|folder| {
                suffixes.iter().map(move |suffix| folder.join(format!("{name}{suffix}")))
            })
            .collect()
    }

    /// Reruns the build script when a compiler appears in `places`. `PATH` differs between an
    /// editor and a shell, so it is only watched while a compiler is missing.
    pub fn await_installation(&self, places: impl IntoIterator<Item = PathBuf>) {
        self.context.env.watch(&variables::PATH);
        for place in places {
            self.context.watch(place);
        }
    }

    fn not_found(&self, lookup: &Lookup<'_>, [_, path, usual]: &[Vec<PathBuf>; 3]) -> Error {
        let list = |folders: &[PathBuf]| {
            folders.iter().map(|folder| folder.display().to_string()).collect::<Vec<_>>()
        };
        let homes = lookup.homes.iter().map(|home| match self.context.env.path(home) {
            Some(folder) => format!("{home} ({})", folder.display()),
            None => format!("{home} (not set)"),
        });
        let places: Vec<_> =
            homes.chain([format!("PATH ({})", list(path).join(", "))]).chain(list(usual)).collect();
        let variable =
            lookup.variable.map(|variable| format!("{variable}, or ")).unwrap_or_default();
        Error::new(
            ErrorCode::CompilerNotFound,
            format!("cannot find {}", lookup.names.join(" or ")),
        )
        .help(lookup.install)
        .help(format!("if it is elsewhere, set {variable}`compiler` under [{}]", self.backend))
        .note(format!("searched {}", places.join(", ")))
    }
}

fn is_program(path: &Path) -> bool {
    #[cfg(unix)]
    let may_run =
        |metadata: &std::fs::Metadata| std::os::unix::fs::MetadataExt::mode(metadata) & 0o111 != 0;
    #[cfg(not(unix))]
    let may_run = |_: &std::fs::Metadata| true;
    path.metadata().is_ok_and(|metadata| metadata.is_file() && may_run(&metadata))
}
