//! Code that another build ships. It is measured and linted, and neither embedded nor linked.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use kernelsmith_context::Context;
use kernelsmith_model::{Backend, Error, ErrorCode, Format, Result, Scrutiny};

use super::discover::Selection;
use super::host_code::HostCode;
use super::languages::Languages;
use super::names::find_ambiguous;
use super::treatment::is_source;
use super::unit::{Kind, Unit};
use crate::config::Config;
use crate::targets::TargetList;
use crate::written::{Origin, texts};

const LIBRARIES: &[&str] = &["a", "so", "lib", "dll", "rlib"];
const OTHERS: &[&str] = &["o", "obj", "exe"];

/// An object, an archive, a shared library or a program.
#[derive(Clone, Debug)]
pub struct HostBinary {
    /// Its portable path.
    pub path: String,
    /// The name of its module, and the start of the names of its sources' modules.
    pub name: String,
    pub scrutiny: Scrutiny,
}

impl HostBinary {
    /// The unit for the device code that was compiled from `source`, if the binary says from which.
    pub fn unit(&self, backend: Backend, format: Format, source: Option<&str>) -> Unit {
        let name = match source {
            Some(source) => format!("{}/{source}", self.name),
            None => self.name.clone(),
        };
        let unit = Unit::new(name, backend, &self.path, Kind::Prebuilt(format));
        Unit { is_foreign: true, scrutiny: self.scrutiny.clone(), ..unit }
    }

    /// Whether a module of this name would be one of the binary's.
    pub fn would_have(&self, module: &str) -> bool {
        module.strip_prefix(&self.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

/// Whether a file that no backend takes is meant to be a [`HostBinary`]. A program has no extension.
pub(super) fn is_host_binary(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if split_extension(&name).is_some() {
        return true;
    }
    let mut head = Vec::new();
    // Opening a pipe would block.
    path.is_file()
        && File::open(path).and_then(|file| file.take(64).read_to_end(&mut head)).is_ok()
        && (head.contains(&0) || head.starts_with(b"!<"))
}

/// The host binaries that `selections` name, each once. One whose name is taken, by another of them or
/// by one of `units`, goes by its path.
pub(super) fn host_binaries(
    context: &Context,
    config: &Config,
    languages: &Languages,
    selections: &[Selection],
    units: &[Unit],
) -> Result<Vec<HostBinary>> {
    let workspace = &context.workspace;
    let mut paths = Vec::new();
    let mut names = Vec::new();
    for selection in selections {
        let Selection::File(file) = selection else { continue };
        let file = workspace.root.join(file);
        let path = workspace.portable(&file);
        if is_source(config, languages, &path)
            || config.exclude.covers_or_names(&path)
            || paths.contains(&path)
        {
            continue;
        }
        if file.to_str().is_none() || path.contains(char::is_control) {
            let title = format!("the name of \"{}\" is not printable UTF-8", path.escape_debug());
            return Err(Error::new(ErrorCode::BadSource, title).help("rename it"));
        }
        names.push(module_name(path.rsplit('/').next().unwrap_or_default()).to_owned());
        paths.push(path);
    }

    let is_ambiguous = find_ambiguous(&names, &|a, b| a != b);
    let mut binaries = Vec::new();
    for (at, path) in paths.into_iter().enumerate() {
        let mut binary =
            HostBinary { name: names[at].clone(), path, scrutiny: Scrutiny::default() };
        if is_ambiguous[at] || units.iter().any(|unit| binary.would_have(&unit.name)) {
            binary.path.trim_start_matches(['.', '/']).clone_into(&mut binary.name);
        }
        binaries.push(binary);
    }
    Ok(binaries)
}

/// `gemm` for `libgemm.so.1.2`, `gemm.dll` and `gemm.cu.o`, so that a module has one name on every system.
fn module_name(file: &str) -> &str {
    let Some((stem, extension)) = split_extension(file) else { return file };
    let name = if LIBRARIES.contains(&extension) {
        stem.strip_prefix("lib")
    } else {
        stem.strip_suffix(".cu").or_else(|| stem.strip_suffix(".hip"))
    };
    name.filter(|name| !name.is_empty()).unwrap_or(stem)
}

/// The stem and the extension, if that is one of a host binary. A version may follow it.
fn split_extension(file: &str) -> Option<(&str, &'static str)> {
    let unversioned = file.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
    let (stem, extension) = unversioned.rsplit_once('.')?;
    let known =
        LIBRARIES.iter().chain(OTHERS).find(|known| known.eq_ignore_ascii_case(extension))?;
    (unversioned == file || *known == "so").then_some((stem, known))
}

/// How another build compiles one source: an entry of its `compile_commands.json`.
#[derive(Clone, Debug)]
pub struct CompileCommand {
    pub file: PathBuf,
    /// The name of its module.
    pub name: String,
    pub backend: Backend,
    /// Without those that choose targets, phases and outputs. Their paths are absolute.
    pub flags: Vec<String>,
    /// The names of its targets, or why it cannot be compiled here as it is there.
    pub targets: Result<Vec<String>, String>,
}

impl CompileCommand {
    /// `unit`, which has the settings for the command's file, as the command compiles it.
    pub(super) fn apply_to(&self, mut unit: Unit) -> Result<Unit> {
        let targets = self.targets.as_ref().map_err(|why| {
            Error::new(ErrorCode::BadSource, format!("{} cannot be checked: {why}", unit.origin))
                .help("check the object or the library that the build makes of it, or `exclude` it")
        })?;
        if !targets.is_empty() {
            unit.targets = Some(TargetList::parse(&texts(targets), &Origin::Builder)?);
        }
        let mut flags = self.flags.clone();
        flags.append(&mut unit.options.flags);
        unit.options.flags = flags;
        unit.options.bindings = None;
        // Host code decides which instances of a template there are.
        Ok(Unit { kind: Kind::Linked, host: HostCode::default(), is_foreign: true, ..unit })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_has_one_name_on_every_system_and_in_every_version() {
        for file in ["libgemm.a", "libgemm.so.1.20", "gemm.LIB", "gemm.dll", "gemm.cu.o", "gemm"] {
            assert_eq!(module_name(file), "gemm");
        }
        assert_eq!(["liberty.o", "lib.a", "a.o2"].map(module_name), ["liberty", "lib", "a.o2"]);
    }
}
