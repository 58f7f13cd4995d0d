//! What a shader compiler does, and which one gets each language.

use std::path::{Path, PathBuf};

use kernelsmith_backend::{Compiled, Installation, Job, Lookup, Probe, messages};
use kernelsmith_config::plan::Unit;
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{ErrorCode, Interface, Result};

use super::dxc::Dxc;
use super::glslang::Glslang;
use super::language::ShaderLanguage;
use super::slangc::Slangc;

pub(super) trait Compiler: Sync {
    fn installation(&self) -> &Installation;

    /// Makes `file`. The result has no artifact yet.
    fn compile(&self, file: &Path, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled>;

    /// Compiles again, with line information.
    fn with_lines(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<PathBuf>;

    /// Refuses a source of which the compiler has ignored a part in making `file`.
    fn check_source(&self, _file: &Path, _job: &Job<'_>, _worker: &Worker<'_>) -> Result<()> {
        Ok(())
    }

    /// All that the source of `file` declares. Optimisation removes names and unused bindings, and
    /// the host's code must not follow it.
    fn interface(&self, file: &Path, job: &Job<'_>, worker: &Worker<'_>) -> Result<Interface>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Glslang,
    Slangc,
    Dxc,
}

impl Family {
    /// That of the `compiler` setting. The three have no flag in common to ask them with.
    fn chosen(probe: &Probe<'_>) -> Self {
        let program = probe.config.compiler.as_ref().and_then(|chosen| chosen.value.file_name());
        let name = program.unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        if name.starts_with("slangc") {
            Self::Slangc
        } else if name.starts_with("dxc") {
            Self::Dxc
        } else {
            Self::Glslang
        }
    }

    fn for_language(language: ShaderLanguage, chosen: Self) -> Option<Self> {
        match language {
            ShaderLanguage::Glsl => Some(Self::Glslang),
            ShaderLanguage::Slang => Some(Self::Slangc),
            ShaderLanguage::Hlsl => Some(chosen),
            ShaderLanguage::Assembly => None,
        }
    }

    /// The `compiler` setting counts only for the family that it names.
    fn find(self, probe: &Probe<'_>) -> Result<Box<dyn Compiler>> {
        let mut config = probe.config.clone();
        if self != Self::chosen(probe) {
            config.compiler = None;
        }
        let probe = &Probe { config: &config, ..*probe };
        Ok(match self {
            Self::Glslang => Box::new(Glslang::find(probe)?),
            Self::Slangc => Box::new(Slangc::find(probe)?),
            Self::Dxc => Box::new(Dxc::find(probe)?),
        })
    }
}

/// The compilers that a build's sources need, and no others.
pub(super) struct Compilers {
    chosen: Family,
    found: Vec<(Family, Box<dyn Compiler>)>,
}

impl Compilers {
    pub(super) fn find(probe: &Probe<'_>) -> Result<Self> {
        let chosen = Family::chosen(probe);
        let sources = &probe.config.sources;
        let mut found = Vec::new();
        for family in [Family::Glslang, Family::Dxc, Family::Slangc] {
            let compiles = |source: &String| {
                Family::for_language(ShaderLanguage::of(source), chosen) == Some(family)
            };
            if sources.iter().any(compiles) {
                found.push((family, family.find(probe)?));
            }
        }
        // With no sources to go by, the usual compiler is missed only if there is no Slang either.
        // Assembly needs none, but the tools may be beside one that is named.
        if sources.is_empty() || (found.is_empty() && probe.config.compiler.is_some()) {
            found.push(match chosen.find(probe) {
                Err(missing)
                    if missing.code() == ErrorCode::CompilerNotFound
                        && probe.config.compiler.is_none() =>
                {
                    (Family::Slangc, Family::Slangc.find(probe).map_err(|_| missing)?)
                }
                compiler => (chosen, compiler?),
            });
        }
        Ok(Self { chosen, found })
    }

    /// `None` for assembly.
    pub(super) fn for_unit(&self, unit: &Unit) -> Option<&dyn Compiler> {
        let family = Family::for_language(ShaderLanguage::of(&unit.source), self.chosen)?;
        let (_, compiler) = self.found.iter().find(|(found, _)| *found == family)?;
        Some(compiler.as_ref())
    }

    /// That of the first compiler, with the programs of the others.
    pub(super) fn installation(&self) -> Option<Installation> {
        let ((_, first), others) = self.found.split_first()?;
        let mut all = first.installation().clone();
        for (_, other) in others {
            all.programs.extend_from_slice(&other.installation().programs);
            all.details.push_str(&other.installation().details);
        }
        Some(all)
    }
}

/// Finds the compiler `name`, which prints its version for `flag`.
pub(super) fn locate(
    name: &str,
    lookup: &Lookup<'_>,
    flag: &str,
    probe: &Probe<'_>,
) -> Result<Installation> {
    let program = probe.locate(lookup)?;
    let banner = probe.ask(&Command::new(&program).arg(flag))?;
    let version = messages::version(banner.lines().next().unwrap_or_default())
        .ok_or_else(|| Probe::unintelligible(&program, "its version", &banner))?;
    Ok(Installation {
        name: name.to_owned(),
        version: version.to_owned(),
        programs: vec![program],
        details: banner.clone(),
        ..Installation::default()
    })
}

/// Adds the unit's include folders and defines, which all the compilers spell alike.
pub(super) fn with_preprocessor_options(mut command: Command, unit: &Unit) -> Command {
    for folder in &unit.options.include {
        command = command.arg(format!("-I{}", folder.display()));
    }
    for (name, value) in &unit.options.defines {
        command = command.arg(format!("-D{name}={value}"));
    }
    command
}

pub(super) fn entry_point<'a>(job: &Job<'a>) -> &'a str {
    job.unit.options.entry_point.as_deref().unwrap_or("main")
}
