//! The settings of the policy file or the builder, before they are validated.

use std::path::PathBuf;
use std::time::Duration;

use kernelsmith_model::{Backend, SortedMap};

use crate::layer::{Layer, table};
use crate::lints::Lints;
use crate::{Dependency, Options, Override, Source, Table, Written};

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
        families: SortedMap<String, Written<String>>,
        stub: Option<bool>,
        export: Option<PathBuf>,
        cache: Option<bool>,
        cache_dir: Option<PathBuf>,
        jobs: Option<u32>,
        launcher: Option<PathBuf>,
        dependencies: SortedMap<String, Dependency>,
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
    pub fn overlay(&mut self, later: &Self) {
        let mut lints = std::mem::take(&mut self.general.lints);
        for (rule, lint) in &later.general.lints {
            lint.refine(*rule, &mut lints);
        }
        self.general.overlay(&later.general);
        self.general.lints = lints;
        for (backend, options) in &later.backends {
            self.backends.entry(*backend).or_default().overlay(options);
        }
        self.sources.overlay(&later.sources);
        self.overrides.overlay(&later.overrides);
        self.is_partial |= later.is_partial;
    }
}
