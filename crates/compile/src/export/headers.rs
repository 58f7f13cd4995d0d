//! Whether a compiler would read the same files now as it did for an exported module.

use std::cell::OnceCell;
use std::path::Path;

use kernelsmith_backend::Backends;
use kernelsmith_config::{Config, LinkedCrate};
use kernelsmith_context::{Context, Role, files};
use kernelsmith_exec::cache::{Inputs, Listings, Watcher};
use kernelsmith_inspect::lookups::Probes;
use kernelsmith_model::{Backend, Digest, SortedMap, SortedSet, limits, text};
use walkdir::{DirEntry, WalkDir};

use super::manifest::{self, ExportedModule};
use super::variables;
use crate::inputs;

pub(super) struct Headers<'a> {
    backends: Backends,
    context: &'a Context,
    config: &'a Config,
    /// The toolchains' headers that the export's modules read.
    system: &'a SortedSet<String>,
    listings: Listings<'a>,
    watcher: Watcher<'a>,
    /// For each of the linked crates.
    crate_digests: Vec<OnceCell<Digest>>,
}

impl<'a> Headers<'a> {
    pub(super) fn new(
        backends: Backends,
        context: &'a Context,
        config: &'a Config,
        system: &'a SortedSet<String>,
    ) -> Self {
        let listings = Listings::new(&context.workspace);
        let watcher = Watcher::new(context);
        let crate_digests = vec![OnceCell::new(); config.linked_crates.len()];
        Self { backends, context, config, system, listings, watcher, crate_digests }
    }

    /// Says what has changed, and has Cargo watch for more.
    pub(super) fn differences(&self, entry: &ExportedModule) -> Vec<String> {
        let mut reasons = Vec::new();
        let texts = self.read_files(entry, &mut reasons);
        // The first release recorded only the names that `__has_include` had as literals.
        let mut probed = inputs::probes_in(&texts, &Probes::default()).names;
        probed.extend(entry.probed.clone().into_vec());

        let namesakes = self.namesakes(entry, &probed);
        for file in namesakes.difference(&entry.passed_over) {
            reasons.push(format!("{file} is new, and may be included"));
        }
        for file in entry.passed_over.difference(&namesakes) {
            let was_probed =
                probed.iter().any(|name| file.ends_with(name.trim_start_matches(['.', '/'])));
            if was_probed && !self.may_lack(file) {
                reasons.push(format!("{file} is gone"));
            }
        }
        reasons.append(&mut self.changed_listings(entry));
        reasons.append(&mut self.new_include_paths(entry, &probed));
        self.watch(entry, probed);
        reasons
    }

    /// What stands for the headers of each dependency of `backend`. For a repository that is its
    /// commit, so that an export is checked without fetching it.
    pub(super) fn dependencies_of(&self, backend: Backend) -> SortedMap<String, String> {
        let mut dependencies = SortedMap::new();
        for commit in &self.config.dependencies {
            if commit.is_for(backend) {
                let folders = commit.include.join(", ");
                dependencies.insert(commit.name.clone(), format!("{folders} of {}", commit.rev));
            }
        }
        for (other, digest) in self.config.linked_crates.iter().zip(&self.crate_digests) {
            if other.is_for(backend) {
                let digest = digest.get_or_init(|| self.digest_of_crate(other));
                dependencies.insert(other.name.clone(), format!("headers {digest:.16}"));
            }
        }
        dependencies
    }

    /// Covers the names and the texts of a crate's headers, wherever the crate is.
    fn digest_of_crate(&self, other: &LinkedCrate) -> Digest {
        let workspace = &self.context.workspace;
        let mut summary = String::new();
        for folder in other.folders(self.context).unwrap_or_default() {
            let folder = workspace.portable(&folder);
            for file in &self.listing(&folder) {
                let path = workspace.resolve(file);
                let bytes = files::read(&path, limits::SOURCE_BYTES).unwrap_or_default();
                summary.push_str(file.strip_prefix(folder.as_str()).unwrap_or(file));
                summary.push_str(&manifest::digest_of_text(&bytes));
                self.context.watch(path);
            }
        }
        Digest::of_bytes(summary.as_bytes())
    }

    /// The other files that could be included in place of those that were.
    pub(super) fn namesakes(
        &self,
        entry: &ExportedModule,
        probed: &SortedSet<String>,
    ) -> SortedSet<String> {
        let mut names = entry.headers_and(probed);
        for name in self.system {
            names.push(name);
        }
        let mut others = Vec::new();
        for file in &self.find(names, entry.folders.as_slice()) {
            let file = self.context.workspace.portable(file);
            if !entry.files.contains_key(&file) {
                others.push(file);
            }
        }
        SortedSet::from_iter(others)
    }

    /// The files in `folders` that an `#include` of one of `names` could find.
    fn find(&self, names: Vec<&str>, folders: &[String]) -> SortedSet<String> {
        self.listings.namesakes(names.into_iter(), folders.iter().map(String::as_str))
    }

    /// Every file below `folder` that could be a header.
    pub(super) fn listing(&self, folder: &str) -> SortedSet<String> {
        let workspace = &self.context.workspace;
        let walk = WalkDir::new(workspace.resolve(folder)).follow_links(true).into_iter();
        let mut files = Vec::new();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || self.may_hold_headers(entry)) {
            if let Ok(entry) = entry
                && entry.file_type().is_file()
            {
                files.push(workspace.portable(entry.path()));
            }
        }
        SortedSet::from_iter(files)
    }

    fn may_hold_headers(&self, entry: &DirEntry) -> bool {
        let name = entry.file_name().to_string_lossy();
        let path = entry.path();
        let is_ours = ["Cargo.", "kernelsmith", "."].iter().any(|start| name.starts_with(start));
        let is_output = path == self.config.export.folder || path.join("CACHEDIR.TAG").exists();
        !is_ours && !is_output && !name.ends_with(".rs")
    }

    /// The text of each file that is unchanged.
    fn read_files(&self, entry: &ExportedModule, reasons: &mut Vec<String>) -> Vec<String> {
        let mut texts = Vec::new();
        for (file, digest) in &entry.files {
            match files::read(&self.context.workspace.resolve(file), limits::SOURCE_BYTES) {
                Ok(bytes) if manifest::digest_of_text(&bytes) == *digest => {
                    texts.push(text::lossy(bytes));
                }
                Ok(_) => reasons.push(format!("{file} has changed")),
                Err(_) if self.may_lack(file) => {}
                Err(_) => reasons.push(format!("{file} is gone")),
            }
        }
        texts
    }

    /// A toolchain's header need not be on this machine, nor a workspace's once the crate is published.
    fn may_lack(&self, file: &str) -> bool {
        let workspace = &self.context.workspace;
        Path::new(file).is_absolute()
            || (workspace.tidy(file).starts_with("..") && workspace.is_packaged())
    }

    fn changed_listings(&self, entry: &ExportedModule) -> Vec<String> {
        let mut reasons = Vec::new();
        for (folder, then) in &entry.listings {
            let now = self.listing(folder);
            for file in then.difference(&now) {
                // Publishing may leave files out, and the author's build is still the one to ship.
                if !self.context.workspace.is_packaged() && !self.may_lack(file) {
                    reasons.push(format!("{file} is gone"));
                }
            }
            for file in now.difference(then) {
                reasons.push(format!("{file} is new, and may be included"));
            }
        }
        reasons
    }

    /// A variable such as `CPATH` that had no effect on the export has one if its folders have a
    /// namesake of one of the user's headers.
    fn new_include_paths(&self, entry: &ExportedModule, probed: &SortedSet<String>) -> Vec<String> {
        let Context { env, workspace, .. } = self.context;
        let Ok(driver) = self.backends.driver(entry.module.backend) else { return Vec::new() };
        let mut reasons = Vec::new();
        for variable in driver.variables_with(Role::IncludePath) {
            let Some(list) = env.text(variable) else { continue };
            let folders = variables::folders_in(&list, workspace);
            for folder in &folders {
                let folder = workspace.resolve(folder);
                if workspace.is_watchable(&folder) {
                    self.context.watch(folder);
                }
            }
            if entry.variables.contains_key(&*variable.name) {
                continue;
            }
            for file in &self.find(entry.headers_and(probed), &folders) {
                if folders.iter().any(|folder| Path::new(file).starts_with(folder)) {
                    let name = file.rsplit('/').next().unwrap_or(file);
                    reasons.push(format!(
                        "a folder of {variable} has a {name}, which may be included"
                    ));
                    break;
                }
            }
        }
        reasons
    }

    fn watch(&self, entry: &ExportedModule, probed: SortedSet<String>) {
        let mut read = SortedSet::new();
        for file in entry.files.keys() {
            read.insert(file.clone());
        }
        let mut folders = entry.folders.clone();
        if !entry.listings.contains_key(".") {
            folders.remove(".");
        }
        self.watcher.watch(&Inputs {
            own: inputs::lookups_of(read, probed, folders),
            system: inputs::lookups_of(SortedSet::new(), self.system.clone(), SortedSet::new()),
            has_unknown_lookups: !entry.listings.is_empty(),
            ..Inputs::default()
        });
    }
}
