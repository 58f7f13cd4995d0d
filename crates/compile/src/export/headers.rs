//! Whether a compiler would read the same files now as it did for an exported module.

use std::path::Path;

use kernelsmith_backend::Backends;
use kernelsmith_config::Config;
use kernelsmith_context::{Context, Role, files};
use kernelsmith_exec::cache::{Inputs, Listings, Lookups, Watcher};
use kernelsmith_inspect::lookups::Probes;
use kernelsmith_model::{SortedSet, limits, text};

use super::manifest::{self, ExportedModule};
use super::variables;

pub(super) struct Headers<'a> {
    backends: Backends,
    context: &'a Context,
    config: &'a Config,
    /// The toolchains' headers that the export's modules read.
    system: &'a SortedSet<String>,
    listings: Listings<'a>,
    watcher: Watcher<'a>,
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
        Self { backends, context, config, system, listings, watcher }
    }

    /// Says what has changed, and has Cargo watch for more.
    pub(super) fn differences(&self, entry: &ExportedModule) -> Vec<String> {
        let mut reasons = Vec::new();
        let texts = self.read_files(entry, &mut reasons);
        // The first release recorded only the names that `__has_include` had as literals.
        let mut probed = Probes::of(texts.iter().map(String::as_str), &Probes::default()).names;
        probed.extend(entry.probed.iter().cloned());

        let namesakes = self.namesakes(entry, &probed);
        let new = namesakes.difference(&entry.passed_over);
        reasons.extend(new.map(|file| format!("{file} is new, and may be included")));
        let was_probed = |file: &&String| {
            probed.iter().any(|name| file.ends_with(name.trim_start_matches(['.', '/'])))
        };
        let gone = entry.passed_over.difference(&namesakes).filter(was_probed);
        reasons
            .extend(gone.filter(|file| !self.may_lack(file)).map(|file| format!("{file} is gone")));
        reasons.extend(self.changed_listings(entry));
        reasons.extend(self.new_include_paths(entry, &probed));
        self.watch(entry, probed);
        reasons
    }

    /// The other files that could be included in place of those that were.
    pub(super) fn namesakes(
        &self,
        entry: &ExportedModule,
        probed: &SortedSet<String>,
    ) -> SortedSet<String> {
        let names = entry.headers().chain(probed).chain(self.system).map(String::as_str);
        let found = self.listings.namesakes(names, entry.folders.iter().map(String::as_str));
        let found = found.into_iter().map(|file| self.context.workspace.portable(file));
        found.filter(|file| !entry.files.contains_key(file)).collect()
    }

    /// Every file below `folder` that could be a header.
    pub(super) fn listing(&self, folder: &str) -> SortedSet<String> {
        let workspace = &self.context.workspace;
        let is_wanted = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let path = entry.path();
            let is_ours =
                ["Cargo.", "kernelsmith", "."].iter().any(|start| name.starts_with(start));
            let is_output = path == self.config.export.folder || path.join("CACHEDIR.TAG").exists();
            entry.depth() == 0 || !is_ours && !is_output && !name.ends_with(".rs")
        };
        let walk = walkdir::WalkDir::new(workspace.resolve(folder)).follow_links(true);
        let files = walk
            .into_iter()
            .filter_entry(is_wanted)
            .flatten()
            .filter(|it| it.file_type().is_file());
        files.map(|file| workspace.portable(file.path())).collect()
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
            || workspace.tidy(file).starts_with("..") && workspace.is_packaged()
    }

    fn changed_listings(&self, entry: &ExportedModule) -> Vec<String> {
        let mut reasons = Vec::new();
        for (folder, then) in &entry.listings {
            let now = self.listing(folder);
            // Publishing may leave files out, and the author's build is still the one to ship.
            let is_excused =
                |file: &&String| self.context.workspace.is_packaged() || self.may_lack(file);
            let gone = then.difference(&now).filter(|file| !is_excused(file));
            reasons.extend(gone.map(|file| format!("{file} is gone")));
            reasons.extend(
                now.difference(then).map(|file| format!("{file} is new, and may be included")),
            );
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
            for folder in folders.iter().map(|folder| workspace.resolve(folder)) {
                if workspace.is_watchable(&folder) {
                    self.context.watch(folder);
                }
            }
            if entry.variables.contains_key(&*variable.name) {
                continue;
            }
            let names = entry.headers().chain(probed).map(String::as_str);
            let found = self.listings.namesakes(names, folders.iter().map(String::as_str));
            let is_in_folders =
                |file: &&String| folders.iter().any(|it| Path::new(file).starts_with(it));
            if let Some(name) =
                found.iter().find(is_in_folders).and_then(|it| it.rsplit('/').next())
            {
                reasons.push(format!("a folder of {variable} has a {name}, which may be included"));
            }
        }
        reasons
    }

    fn watch(&self, entry: &ExportedModule, probed: SortedSet<String>) {
        let folders =
            entry.folders.iter().filter(|it| *it != "." || entry.listings.contains_key(*it));
        self.watcher.watch(&Inputs {
            own: Lookups {
                read: entry.files.keys().cloned().collect(),
                probed: probed.into_iter().collect(),
                folders: folders.cloned().collect(),
            },
            system: Lookups { probed: self.system.iter().cloned().collect(), ..Lookups::default() },
            has_unknown_lookups: !entry.listings.is_empty(),
            ..Inputs::default()
        });
    }
}

impl ExportedModule {
    /// The files that were read, without the sources themselves.
    pub(super) fn headers(&self) -> impl Iterator<Item = &String> {
        self.files.keys().filter(|file| !self.settings.contains_key(*file))
    }
}
