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
        if let Some(variable) = lookup.variable
            && let Some(value) = self.context.env.path(variable)
        {
            let origin = Origin::Variable(variable.clone());
            return self.locate_chosen(&Written { value, origin }, lookup);
        }
        match &self.config.compiler {
            Some(chosen) => self.locate_chosen(chosen, lookup),
            None => self.search(lookup),
        }
    }

    /// The compiler that the user has named.
    fn locate_chosen(&self, chosen: &Written<PathBuf>, lookup: &Lookup<'_>) -> Result<PathBuf> {
        let Some(found) = self.program_or_await(&chosen.value) else {
            let title = format!("there is no program {}", chosen.value.display());
            return Err(chosen
                .origin
                .error(ErrorCode::CompilerNotFound, title)
                .help(lookup.install));
        };
        self.context.watch(&found);
        Ok(found)
    }

    fn search(&self, lookup: &Lookup<'_>) -> Result<PathBuf> {
        let mut in_homes = Vec::new();
        for home in lookup.homes {
            if let Some(folder) = self.context.env.path(home) {
                in_homes.push(folder.join("bin"));
            }
        }
        let mut usual = Vec::new();
        for &folder in lookup.usual {
            usual.push(PathBuf::from(folder));
        }
        let mut candidates = Vec::new();
        for folders in &[in_homes, self.search_path(), usual] {
            for name in lookup.names {
                candidates.append(&mut self.candidates(name, folders));
            }
        }
        let Some(found) = first_program(&candidates) else {
            self.await_installation(candidates);
            return Err(self.not_found(lookup));
        };
        // The compiler may go by its real path from here on, but a link to it can be repointed.
        self.context.watch(&found);
        self.mention_unused_homes(lookup, &found);
        Ok(found)
    }

    fn mention_unused_homes(&self, lookup: &Lookup<'_>, found: &Path) {
        let real = |path: &Path| path.canonicalize().ok();
        for home in lookup.homes {
            let Some(folder) = self.context.env.path(home) else { continue };
            let bin = folder.join("bin");
            if real(&bin) != found.parent().and_then(real) {
                let folder = bin.parent().unwrap_or(&bin).display();
                self.context
                    .notice(format!("using {}, though {home} is {folder}", found.display()));
            }
        }
    }

    fn search_path(&self) -> Vec<PathBuf> {
        self.context.env.paths(&variables::PATH)
    }

    /// A program by its path, or by its name on `PATH`.
    pub fn program(&self, name: impl AsRef<Path>) -> Option<PathBuf> {
        self.program_in(name.as_ref(), &self.search_path())
    }

    /// As [`program`](Self::program), but the build script runs again once a missing one appears.
    pub fn program_or_await(&self, name: &Path) -> Option<PathBuf> {
        let places = self.places(name, &self.search_path());
        let found = first_program(&places);
        if found.is_none() {
            self.await_installation(places);
        }
        found
    }

    /// A shared library of a Linux host, by its file name.
    pub fn library(&self, name: &str) -> Option<PathBuf> {
        let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        let mut missing = Vec::new();
        for folder in
            &["/usr/local/lib", &debian, "/usr/lib64", "/usr/lib", "/run/opengl-driver/lib"]
        {
            let place = Path::new(folder).join(name);
            if place.is_file() {
                return Some(place);
            }
            missing.push(place);
        }
        for place in &missing {
            self.context.watch(place);
        }
        None
    }

    /// A program by its path, or by its name in one of `folders`.
    pub fn program_in(&self, name: impl AsRef<Path>, folders: &[PathBuf]) -> Option<PathBuf> {
        first_program(&self.places(name.as_ref(), folders))
    }

    /// Where the program `name` may be. A relative path starts at the crate's root.
    fn places(&self, name: &Path, folders: &[PathBuf]) -> Vec<PathBuf> {
        let is_path = name.components().nth(1).is_some();
        let folders =
            if is_path { std::slice::from_ref(&self.context.workspace.root) } else { folders };
        self.candidates(&name.to_string_lossy(), folders)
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
        let mut candidates = Vec::new();
        for folder in folders {
            let folder = self.context.workspace.root.join(folder);
            for suffix in suffixes {
                candidates.push(folder.join(format!("{name}{suffix}")));
            }
        }
        candidates
    }

    /// Reruns the build script when a compiler appears in `places`. `PATH` differs between an
    /// editor and a shell, so it is only watched while a compiler is missing.
    pub fn await_installation(&self, places: impl IntoIterator<Item = PathBuf>) {
        self.context.env.watch(&variables::PATH);
        for place in places {
            self.context.watch(place);
        }
    }

    fn not_found(&self, lookup: &Lookup<'_>) -> Error {
        let mut places = Vec::new();
        for home in lookup.homes {
            places.push(match self.context.env.path(home) {
                Some(folder) => format!("{home} ({})", folder.display()),
                None => format!("{home} (not set)"),
            });
        }
        let mut on_path = Vec::new();
        for folder in &self.search_path() {
            on_path.push(folder.display().to_string());
        }
        places.push(format!("PATH ({})", on_path.join(", ")));
        for &folder in lookup.usual {
            places.push(folder.to_owned());
        }
        let variable = match lookup.variable {
            Some(variable) => format!("{variable}, or "),
            None => String::new(),
        };
        let title = format!("cannot find {}", lookup.names.join(" or "));
        Error::new(ErrorCode::CompilerNotFound, title)
            .help(lookup.install)
            .help(format!("if it is elsewhere, set {variable}`compiler` under [{}]", self.backend))
            .note(format!("searched {}", places.join(", ")))
    }
}

fn first_program(places: &[PathBuf]) -> Option<PathBuf> {
    places.iter().find(|place| is_program(place)).cloned()
}

fn is_program(path: &Path) -> bool {
    #[cfg(unix)]
    let may_run =
        |metadata: &std::fs::Metadata| std::os::unix::fs::MetadataExt::mode(metadata) & 0o111 != 0;
    #[cfg(not(unix))]
    let may_run = |_: &std::fs::Metadata| true;
    path.metadata().is_ok_and(|metadata| metadata.is_file() && may_run(&metadata))
}
