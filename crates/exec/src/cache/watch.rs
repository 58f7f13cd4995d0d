//! Tells Cargo about the [`Inputs`] of a job, and about the places where a new file would matter.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Mutex;

use kernelsmith_context::sync::lock;
use kernelsmith_context::{CAN_WATCH_LISTINGS, Context};
use kernelsmith_model::Digest;

use super::Inputs;
use super::shadows::tails;

pub struct Watcher<'a> {
    context: &'a Context,
    /// The lists of the toolchain's headers that have been declared.
    declared: Mutex<HashSet<Digest>>,
}

impl<'a> Watcher<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, declared: Mutex::default() }
    }

    pub fn watch(&self, inputs: &Inputs) {
        let context = self.context;
        let workspace = &self.context.workspace;
        for file in inputs.own.read.iter() {
            context.watch(workspace.resolve(file));
        }
        let is_new =
            lock(&self.declared).insert(Digest::of(&(&inputs.system, &inputs.own.folders)));
        if is_new {
            inputs.system.read.iter().for_each(|file| context.watch(file));
            inputs.system.folders.iter().for_each(|folder| context.watch_listing(folder));
        }
        // No header is included by the `bin/../include` in a toolchain's own paths.
        let system = inputs.system.names().filter(|_| is_new).flat_map(tails);
        let system = system.filter(|name| !name.starts_with(['/', '.']));
        let names: Vec<_> = inputs.own.names().flat_map(tails).chain(system).collect();
        for folder in inputs.user_folders() {
            self.watch_folder(&workspace.resolve(folder), &names);
        }
        // A folder that holds the crate cannot be watched for names that nobody knows. No file
        // appears in a dependency.
        let is_watchable = |folder| workspace.is_watchable(&workspace.resolve(folder));
        let misses_lookups = inputs.has_unknown_lookups
            && !inputs.own.folders.iter().all(is_watchable)
            && !workspace.is_dependency();
        if misses_lookups || inputs.has_unknown_reads {
            context.run_again_next_time();
        }
    }

    /// Watches for a file to appear in `folder` by one of `names`.
    fn watch_folder<'n>(&self, folder: &Path, names: &[&'n str]) {
        let is_whole = self.context.workspace.is_watchable(folder);
        if is_whole {
            self.context.watch(folder);
        } else {
            self.context.watch_listing(folder);
        }
        let mut is_folder = HashMap::new();
        let mut is_covered = |name: &'n str| match name.split_once('/') {
            // These lead out of the folder.
            Some(("" | "..", _)) => false,
            _ if is_whole => true,
            Some((head, _)) => {
                !*is_folder.entry(head).or_insert_with(|| folder.join(head).is_dir())
            }
            None => CAN_WATCH_LISTINGS,
        };
        for name in names.iter().filter(|name| !is_covered(name)) {
            self.context.watch(folder.join(name));
        }
    }
}
