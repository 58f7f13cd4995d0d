//! The modules that a baseline has, and which files they are.
//!
//! A module is named after its path below the folder that build.rs adds. A partial build is given a
//! file, so it works that name out: the file's record and the overrides go by it.

use std::path::Path;

use kernelsmith_context::Context;
use kernelsmith_model::{Backend, SortedSet};

use super::discover::SourceFile;
use super::languages::Languages;
use super::modules::Plan;
use super::treatment::is_source;
use super::walk::Walk;
use crate::config::Config;

pub struct RecordedModule {
    pub backend: Backend,
    pub name: String,
    /// The portable path of the module's file, if it has one and the baseline says which.
    pub source: Option<String>,
}

impl RecordedModule {
    /// The end of `path` that this module would be named after: the module's name, or for a variant
    /// its source's.
    fn name_in(&self, path: &str) -> Option<&str> {
        if folder_of(path, &self.name).is_some() {
            return Some(&self.name);
        }
        let (without_variant, _) = self.name.rsplit_once('/')?;
        folder_of(path, without_variant)?;
        Some(without_variant)
    }

    /// The folder that the module's name is relative to, with its slash.
    fn folder(&self) -> Option<&str> {
        let source = self.source.as_deref()?;
        folder_of(source, self.name_in(source)?)
    }
}

/// What stands before `name` in `path`, if `path` is a file of that name with any extensions.
fn folder_of<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    for (at, _) in path.rmatch_indices(name) {
        let folder = &path[..at];
        let extensions = &path[at + name.len()..];
        let starts_whole = folder.is_empty() || folder.ends_with('/');
        let ends_whole =
            extensions.is_empty() || (extensions.starts_with('.') && !extensions.contains('/'));
        if starts_whole && ends_whole {
            return Some(folder);
        }
    }
    None
}

/// Gives each of `files` the name that the crate's own build would, as far as `recorded` shows it.
pub(super) fn rename(context: &Context, recorded: &[RecordedModule], files: &mut [SourceFile]) {
    let mut folders = SortedSet::new();
    for module in recorded {
        if let Some(folder) = module.folder() {
            folders.insert(folder.to_owned());
        }
    }
    for file in files {
        let path = context.workspace.tidy(file.path.as_str());
        if file.contents.is_none()
            && let Some(name) = name_of(&path, &file.name, recorded, &folders)
        {
            file.name = name;
        }
    }
}

/// `given` is the name that the file has by the build's own arguments, and `folders` are those that
/// the names of `recorded` are relative to.
fn name_of(
    path: &str,
    given: &str,
    recorded: &[RecordedModule],
    folders: &SortedSet<String>,
) -> Option<String> {
    for module in recorded {
        if module.source.as_deref() == Some(path)
            && let Some(name) = module.name_in(path)
        {
            return Some(name.to_owned());
        }
    }
    let without_extension = format!("{}{given}", folder_of(path, given)?);
    let name = match below_deepest(folders, &without_extension) {
        Some(name) => name,
        None => longest_without_source(recorded, path).unwrap_or(given),
    };
    // Another file's record must not be taken for this one's.
    if is_taken(name, path, recorded) {
        return Some(without_extension.trim_start_matches(['.', '/']).to_owned());
    }
    Some(name.to_owned())
}

/// `path` relative to the deepest of `folders` that holds it.
fn below_deepest<'a>(folders: &SortedSet<String>, path: &'a str) -> Option<&'a str> {
    let mut relative = None;
    // A folder comes before those within it.
    for folder in folders {
        if let Some(rest) = path.strip_prefix(folder.as_str()) {
            relative = Some(rest);
        }
    }
    relative
}

/// The longest name that fits `path`, of the records that do not say which file they are.
fn longest_without_source<'a>(recorded: &'a [RecordedModule], path: &str) -> Option<&'a str> {
    let mut longest: Option<&str> = None;
    for module in recorded {
        if module.source.is_none()
            && let Some(name) = module.name_in(path)
            && name.len() >= longest.unwrap_or_default().len()
        {
            longest = Some(name);
        }
    }
    longest
}

/// Whether `name` is recorded for a file with the extension of `path`.
fn is_taken(name: &str, path: &str, recorded: &[RecordedModule]) -> bool {
    for module in recorded {
        if let Some(other) = &module.source
            && Path::new(other).extension() == Path::new(path).extension()
            && module.name_in(other) == Some(name)
        {
            return true;
        }
    }
    false
}

impl Plan {
    /// Those of `recorded` whose source has been deleted.
    pub fn deleted<'r>(
        &self,
        context: &Context,
        config: &Config,
        languages: &Languages,
        recorded: &'r [RecordedModule],
    ) -> Vec<&'r RecordedModule> {
        let mut planned = SortedSet::new();
        for module in &self.modules() {
            planned.insert(module.unit.id());
        }
        // Listing these takes a walk of the whole crate, which is seldom needed.
        let mut other_sources = None;
        let mut deleted = Vec::new();
        for module in recorded {
            if planned.contains(&(module.backend, module.name.clone())) || self.leaves_out(module) {
                continue;
            }
            if self.host_binaries.iter().any(|binary| binary.would_have(&module.name)) {
                continue;
            }
            let is_deleted = match &module.source {
                Some(source) => context.workspace.resolve(source).symlink_metadata().is_err(),
                // It may be a source that only the crate's own build script makes.
                None if config.is_partial => false,
                None => other_sources
                    .get_or_insert_with(|| self.other_sources(context, config, languages))
                    .iter()
                    .all(|path| module.name_in(path).is_none()),
            };
            if is_deleted {
                deleted.push(module);
            }
        }
        deleted
    }

    fn leaves_out(&self, module: &RecordedModule) -> bool {
        self.left_out
            .iter()
            .any(|file| file.backend == module.backend && module.name_in(&file.source).is_some())
    }

    /// The sources of the crate that this build does not have.
    fn other_sources(
        &self,
        context: &Context,
        config: &Config,
        languages: &Languages,
    ) -> Vec<String> {
        let mut own = SortedSet::new();
        for unit in &self.units {
            own.insert(unit.origin.clone());
        }
        let mut others = Vec::new();
        let mut walk = Walk::near(&context.workspace, "*");
        while let Some(path) = walk.next_file(&context.workspace) {
            if is_source(config, languages, &path) && !own.contains(&path) {
                others.push(path);
            }
        }
        others
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_takes_the_name_of_its_record_or_of_its_folder_and_never_that_of_another_file() {
        let record = |(name, source): (&str, Option<&str>)| RecordedModule {
            backend: Backend::Cuda,
            name: name.to_owned(),
            source: source.map(str::to_owned),
        };
        let recorded = [
            ("b", Some("kernels/b.cu")),
            ("blas/gemm/float_16", Some("kernels/blas/gemm.cu")),
            ("blit.vert", Some("kernels/blit.vert")),
            ("old/scan", None),
        ]
        .map(record);
        let folders =
            recorded.iter().filter_map(RecordedModule::folder).map(String::from).collect();
        for (path, given, expected) in [
            ("kernels/b.cu", "b", "b"),
            ("kernels/sub/b.cu", "b", "sub/b"),
            ("kernels/blas/gemm.cu", "gemm", "blas/gemm"),
            ("kernels/blit.vert", "blit", "blit.vert"),
            ("src/old/scan.cu", "scan", "old/scan"),
            ("other/b.cu", "b", "other/b"),
            ("other/c.cu", "c", "c"),
        ] {
            assert_eq!(name_of(path, given, &recorded, &folders).unwrap(), expected, "{path}");
        }
    }
}
