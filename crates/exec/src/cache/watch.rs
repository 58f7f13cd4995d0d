//! Tells Cargo about the [`Inputs`] of a job, and about the places where a new file would matter.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Mutex;

use kernelsmith_context::sync::lock;
use kernelsmith_context::{CAN_WATCH_LISTINGS, Context};
use kernelsmith_model::{Digest, SortedMap};

use super::inputs::Inputs;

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
        // Any tail of a file's path may be how it was included.
        let mut names = Vec::new();
        for file in inputs.own.names() {
            add_tails(file, &mut names, |_| true);
        }
        let system_key = inputs.system_key();
        if lock(&self.declared).insert(system_key) {
            for file in inputs.system.read.iter() {
                context.watch(file);
            }
            for folder in inputs.system.folders.iter() {
                context.watch_listing(folder);
            }
            // No header is included by the `bin/../include` in a toolchain's own paths.
            for file in inputs.system.names() {
                add_tails(file, &mut names, |tail| {
                    !tail.starts_with('/') && !tail.starts_with('.')
                });
            }
        }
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
    fn watch_folder(&self, folder: &Path, names: &[&str]) {
        let is_watched_whole = self.context.workspace.is_watchable(folder);
        if is_watched_whole {
            self.context.watch(folder);
        } else {
            self.context.watch_listing(folder);
        }
        let mut is_subfolder = SortedMap::new();
        for name in names {
            let needs_own_watch = match name.split_once('/') {
                // These lead out of the folder.
                Some(("" | "..", _)) => true,
                _ if is_watched_whole => false,
                // The listing shows a new subfolder, but not a new file in an old one.
                Some((head, _)) => {
                    *is_subfolder.entry(head).or_insert_with(|| folder.join(head).is_dir())
                }
                None => !CAN_WATCH_LISTINGS,
            };
            if needs_own_watch {
                self.context.watch(folder.join(*name));
            }
        }
    }
}

/// Adds those of `a/b/c.h`, `b/c.h` and `c.h` that are `wanted`.
fn add_tails<'a>(mut file: &'a str, tails: &mut Vec<&'a str>, wanted: fn(&str) -> bool) {
    loop {
        if wanted(file) {
            tails.push(file);
        }
        let Some((_, tail)) = file.split_once('/') else { return };
        file = tail;
    }
}
