//! clang, and the compilers that are clang underneath: hipcc, amdclang++ and icpx.

mod arguments;
mod declarations;
mod dry_run;
mod early_stop;
pub mod flatten;
mod reuse;
pub mod stages;

use std::path::{Path, PathBuf};

pub use self::arguments::{CompilerOutput, Dialect, Invocation, asks_for_lines};
pub use self::dry_run::DryRun;
use kernelsmith_backend::c::{compiler_proper, flags};
use kernelsmith_backend::{Installation, Probe};
use kernelsmith_context::variables;
use kernelsmith_exec::Command;
use kernelsmith_model::Result;

/// Declares a backend's variables, together with those that every clang reads.
#[macro_export]
macro_rules! declare_variables {
    ($($own:tt)*) => {
        kernelsmith_context::declare_variables! {
            $($own)*
            CPATH: IncludePath = "CPATH",
            C_INCLUDE_PATH: IncludePath = "C_INCLUDE_PATH",
            CPLUS_INCLUDE_PATH: IncludePath = "CPLUS_INCLUDE_PATH",
            OVERRIDE_OPTIONS: Tuning = "CCC_OVERRIDE_OPTIONS",
            NO_DEFAULT_CONFIG: Compiler = "CLANG_NO_DEFAULT_CONFIG",
            COMPILER_PATH: Compiler = "COMPILER_PATH",
            SOURCE_DATE_EPOCH: Compiler = "SOURCE_DATE_EPOCH",
        }
    };
}

/// An installed clang-based compiler.
pub struct Clang {
    pub installation: Installation,
    /// What `--version` printed.
    pub banner: String,
    /// The program with the variables that it needs, and no arguments.
    command: Command,
    /// The folders of the compiler's own tools, and then `PATH`.
    folders: Vec<PathBuf>,
}

impl Clang {
    /// Identifies `program` by running `command` with `version_flags`.
    pub fn identify(
        probe: &Probe<'_>,
        program: &Path,
        command: Command,
        version_flags: &[&str],
    ) -> Result<Self> {
        let banner = probe.ask(&command.clone().args(version_flags))?;
        let version = version(&banner)
            .ok_or_else(|| Probe::unintelligible(program, "its version", &banner))?;
        let home = banner.lines().find_map(|line| line.strip_prefix("InstalledDir: "));
        let folders =
            home.map(PathBuf::from).into_iter().chain(probe.context.env.paths(&variables::PATH));
        let installation = Installation {
            name: program.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            version: version.to_owned(),
            programs: vec![program.to_owned()],
            details: without_places(&banner),
            ..Installation::default()
        };
        Ok(Self { installation, banner, command, folders: folders.collect() })
    }

    pub fn command(&self) -> Command {
        self.command.clone()
    }

    /// Runs `-###` to record the programs, libraries and headers that a compile with `own_flags` would
    /// use. The output may hold errors, which the caller must check.
    pub fn dry_run(
        &mut self,
        probe: &Probe<'_>,
        own_flags: &[String],
        file: &str,
    ) -> Result<DryRun> {
        let user_flags = &probe.config.options.flags;
        let question = self
            .command()
            .args(own_flags)
            .args(user_flags)
            .arg("-###")
            .arg(probe.worker.scratch.write(file, b"")?);
        let run = DryRun::read(probe.worker.try_run(&question)?.text);
        for part in run.parts().filter(|part| part.is_absolute() && part.is_file()) {
            self.depend_on(part);
        }
        for command in run.compiles() {
            let options = compiler_proper::options(command, probe.worker.scratch.folder()?);
            self.installation.details.push_str(&options);
            let folders = flags::values(command, compiler_proper::HEADER_FOLDERS);
            self.installation.search_path.extend(folders.into_iter().map(PathBuf::from));
        }
        // Search the real clang's folder before the folder of a symlink or wrapper script.
        self.folders.splice(..0, run.compiler().and_then(|it| Some(it.parent()?.to_owned())));
        let named_by_user = flags::include_dirs(user_flags);
        let own = run.include_dirs().filter(|folder| !named_by_user.contains(folder));
        self.installation
            .include_dirs
            .extend(own.filter_map(|folder| Path::new(folder).canonicalize().ok()));
        Ok(run)
    }

    /// Finds a tool that belongs with this compiler, and adds it to the compiler's identity.
    pub fn tool(&mut self, probe: &Probe<'_>, name: &str) -> Option<PathBuf> {
        let found = probe.program_in(name, &self.folders)?;
        self.depend_on(&found);
        Some(found)
    }

    /// The compiler's include folder that has `header`.
    pub fn folder_with(&self, header: &str) -> Option<&Path> {
        let mut folders = self.installation.include_dirs.iter();
        folders.find(|folder| folder.join(header).is_file()).map(PathBuf::as_path)
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    pub fn depend_on(&mut self, file: &Path) {
        if !self.installation.programs.iter().any(|known| known == file) {
            self.installation.programs.push(file.to_owned());
        }
    }
}

/// The banner names the compiler's folder and its configuration files, which count by their contents.
fn without_places(banner: &str) -> String {
    let is_place =
        |line: &str| line.starts_with("InstalledDir: ") || line.starts_with("Configuration file: ");
    banner.split_inclusive('\n').filter(|line| !is_place(line)).collect()
}

/// The first dotted number: in `HIP version: 6.2.41133-dd7f9`, `Debian clang version 15.0.6` and
/// `Intel(R) oneAPI DPC++/C++ Compiler 2025.3.2 (…)`.
fn version(banner: &str) -> Option<&str> {
    let mut lines =
        banner.lines().filter(|line| line.contains("version") || line.contains("Compiler"));
    lines.find_map(kernelsmith_backend::messages::version)
}
