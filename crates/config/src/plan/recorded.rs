//! The modules that a baseline has, and which files they are.
//!
//! A module is named after its path below the folder that build.rs adds. A partial build is given a
//! file, so it works that name out: the file's record and the overrides go by it.

use std::path::Path;

use kernelsmith_context::Context;
use kernelsmith_model::{Backend, SortedSet};

use super::discover::{self, SourceFile};
use super::{Languages, Plan};
use crate::Config;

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
        let of_variant = self.name.rsplit_once('/').map(|(source, _)| source);
        [Some(&*self.name), of_variant]
            .into_iter()
            .flatten()
            .find(|it| folder_of(path, it).is_some())
    }

    /// The folder that the module's name is relative to, with its slash.
    fn folder(&self) -> Option<&str> {
        let source = self.source.as_deref()?;
        folder_of(source, self.name_in(source)?)
    }
}

/// What stands before `name` in `path`, if `path` is a file of that name with any extensions.
fn folder_of<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    path.rmatch_indices(name).find_map(|(at, _)| {
        let folder = &path[..at];
        let extensions = &path[at + name.len()..];
        let is_whole = (folder.is_empty() || folder.ends_with('/'))
            && (extensions.is_empty() || extensions.starts_with('.') && !extensions.contains('/'));
        is_whole.then_some(folder)
    })
}

/// Gives each of `files` the name that the crate's own build would, as far as `recorded` shows it.
pub(super) fn rename(context: &Context, recorded: &[RecordedModule], files: &mut [SourceFile]) {
    let folders = recorded.iter().filter_map(RecordedModule::folder).map(str::to_owned).collect();
    for file in files.iter_mut().filter(|file| file.contents.is_none()) {
        let path = context.workspace.tidy(&file.path);
        if let Some(name) = name_of(&path, &file.name, recorded, &folders) {
            file.name = name;
        }
    }
}

/// `given` is the name that the file has by the build's own arguments.
fn name_of(
    path: &str,
    given: &str,
    recorded: &[RecordedModule],
    folders: &SortedSet<String>,
) -> Option<String> {
    let mut own = recorded.iter().filter(|module| module.source.as_deref() == Some(path));
    if let Some(name) = own.find_map(|module| module.name_in(path)) {
        return Some(name.to_owned());
    }
    let without_extension = format!("{}{given}", folder_of(path, given)?);
    let below_folders = folders.iter().filter_map(|it| without_extension.strip_prefix(it.as_str()));
    let without_source = recorded.iter().filter(|module| module.source.is_none());
    let name = below_folders
        .min_by_key(|name| name.len())
        .or_else(|| without_source.filter_map(|it| it.name_in(path)).max_by_key(|name| name.len()))
        .unwrap_or(given);

    // Another file's record must not be taken for this one's.
    let is_taken = recorded.iter().any(|module| {
        module.source.as_deref().is_some_and(|other| {
            let is_same_kind = Path::new(other).extension() == Path::new(path).extension();
            is_same_kind && module.name_in(other) == Some(name)
        })
    });
    Some(if is_taken { without_extension.trim_start_matches(['.', '/']) } else { name }.to_owned())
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
        let workspace = &context.workspace;
        let planned: SortedSet<_> = self.modules().iter().map(|module| module.unit.id()).collect();
        // The sources of the crate that this build does not have. They are only listed if needed.
        let other_sources = std::cell::LazyCell::new(|| {
            let own: SortedSet<_> = self.units.iter().map(|unit| &unit.origin).collect();
            let all = discover::files_near(workspace, "*");
            let sources = all.filter(|path| discover::is_source(config, languages, path));
            sources.filter(|path| !own.contains(path)).collect::<Vec<_>>()
        });
        let is_deleted = |module: &&RecordedModule| {
            let is_left_out = self.left_out.iter().any(|source| {
                source.backend == module.backend && module.name_in(&source.source).is_some()
            });
            if is_left_out || planned.contains(&(module.backend, module.name.clone())) {
                return false;
            }
            match &module.source {
                Some(source) => workspace.resolve(source).symlink_metadata().is_err(),
                // It may be a source that only the crate's own build script makes.
                None if config.is_partial => false,
                None => other_sources.iter().all(|path| module.name_in(path).is_none()),
            }
        };
        recorded.iter().filter(is_deleted).collect()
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
