//! An installed clang: its version, and the programs and headers that it uses.

use std::path::{Path, PathBuf};

use kernelsmith_backend::c::{compiler_proper, flags};
use kernelsmith_backend::{Installation, Probe, messages};
use kernelsmith_context::variables;
use kernelsmith_exec::Command;
use kernelsmith_model::Result;

use crate::dry_run::DryRun;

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
        let mut folders = probe.context.env.paths(&variables::PATH);
        if let Some(home) = home {
            folders.insert(0, PathBuf::from(home));
        }
        let installation = Installation {
            name: program.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            version: version.to_owned(),
            programs: vec![program.to_owned()],
            details: without_places(&banner),
            ..Installation::default()
        };
        Ok(Self { installation, banner, command, folders })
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
        for part in run.parts() {
            let part = Path::new(part);
            if part.is_absolute() && part.is_file() {
                self.depend_on(part);
            }
        }
        for &command in &run.compiles() {
            let options = compiler_proper::options(command, probe.worker.scratch.folder()?);
            self.installation.details.push_str(&options);
            for folder in flags::values(command, compiler_proper::HEADER_FOLDERS) {
                self.installation.search_path.push(PathBuf::from(folder));
            }
        }
        // Search the real clang's folder before the folder of a symlink or wrapper script.
        if let Some(folder) = run.compiler().and_then(Path::parent) {
            self.folders.insert(0, folder.to_owned());
        }
        let named_by_user = flags::include_dirs(user_flags);
        for folder in run.include_dirs() {
            if !named_by_user.contains(&folder)
                && let Ok(real) = Path::new(folder).canonicalize()
            {
                self.installation.include_dirs.push(real);
            }
        }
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
    let mut kept = String::new();
    for line in banner.split_inclusive('\n') {
        if !line.starts_with("InstalledDir: ") && !line.starts_with("Configuration file: ") {
            kept.push_str(line);
        }
    }
    kept
}

/// The first dotted number: in `HIP version: 6.2.41133-dd7f9`, `Debian clang version 15.0.6` and
/// `Intel(R) oneAPI DPC++/C++ Compiler 2025.3.2 (…)`.
fn version(banner: &str) -> Option<&str> {
    for line in banner.lines() {
        if (line.contains("version") || line.contains("Compiler"))
            && let Some(version) = messages::version(line)
        {
            return Some(version);
        }
    }
    None
}
