//! The settings of the policy file or the builder, before they are validated.

mod binding;
mod dependency;
mod lints;
mod options;
mod source;
mod table;

use std::mem;
use std::path::PathBuf;
use std::time::Duration;

use kernelsmith_model::{Backend, SortedMap};

pub use binding::BindingLayout;
pub use dependency::Dependency;
pub(crate) use lints::Lints;
pub use lints::{Lint, Override};
pub(crate) use options::BackendKeys;
pub use options::{CompileOptions, Options};
pub use source::Source;
pub(crate) use source::Variants;
pub use table::Table;
pub(crate) use table::keys_without;

use self::table::{Setting, table};
use crate::written::Written;

table! {
    /// The keys at the top of the file.
    pub struct TopLevelKeys for () {
        verbose: Option<bool>,
        dump_dir: Option<PathBuf>,
        bindings: Option<bool>,
        cudarc: Option<bool>,
        wgpu: Option<bool>,
        bytemuck: Option<bool>,
        types: SortedMap<String, Written<String>>,
        derives: SortedMap<String, Vec<Written<String>>>,
        binding: Vec<BindingLayout>,
        families: SortedMap<String, Written<String>>,
        stub: Option<bool>,
        export: Option<PathBuf>,
        cache: Option<bool>,
        cache_dir: Option<PathBuf>,
        jobs: Option<u32>,
        launcher: Option<PathBuf>,
        dependencies: SortedMap<String, Dependency>,
        public_include: Vec<Written<PathBuf>>,
        time_limit: Option<Duration>,
        baseline: Option<Written<PathBuf>>,
        exclude: Vec<Written<String>>,
        builds: Vec<Written<String>>,
        lints: Lints,
    }
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub general: TopLevelKeys,
    pub backends: SortedMap<Backend, Options>,
    pub sources: Vec<Source>,
    pub overrides: Vec<Override>,
    /// Only the builder can set this.
    pub is_partial: bool,
}

impl Settings {
    pub(crate) fn overlay(&mut self, later: &Self) {
        // A rule's settings merge key by key, where the table would replace them.
        let mut lints = mem::take(&mut self.general.lints);
        for (rule, lint) in later.general.lints.as_slice() {
            lint.refine(*rule, &mut lints);
        }
        self.general.overlay(&later.general);
        self.general.lints = lints;
        for (backend, options) in later.backends.as_slice() {
            self.backends.entry(*backend).or_default().overlay(options);
        }
        self.sources.overlay(&later.sources);
        self.overrides.overlay(&later.overrides);
        self.is_partial |= later.is_partial;
    }
}
