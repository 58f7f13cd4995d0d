//! The settings of the policy file or the builder, before they are validated.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::layer::{Layer, table};
use super::lints::Lints;
use super::{Dependency, Options, Override, Source, Table, Written};
use crate::model::Backend;

table! {
    /// The keys at the top of the file.
    pub(crate) struct TopLevelKeys for () {
        verbose: Option<bool>,
        dump_dir: Option<PathBuf>,
        bindings: Option<bool>,
        cudarc: Option<bool>,
        wgpu: Option<bool>,
        bytemuck: Option<bool>,
        types: BTreeMap<String, Written<String>>,
        families: BTreeMap<String, Written<String>>,
        stub: Option<bool>,
        export: Option<PathBuf>,
        cache: Option<bool>,
        cache_dir: Option<PathBuf>,
        jobs: Option<u32>,
        launcher: Option<PathBuf>,
        dependencies: BTreeMap<String, Dependency>,
        time_limit: Option<Duration>,
        baseline: Option<Written<PathBuf>>,
        exclude: Vec<Written<String>>,
        builds: Vec<Written<String>>,
        lints: Lints,
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) general: TopLevelKeys,
    pub(crate) backends: BTreeMap<Backend, Options>,
    pub(crate) sources: Vec<Source>,
    pub(crate) overrides: Vec<Override>,
    /// Only the builder can set this.
    pub(crate) is_partial: bool,
}

impl Settings {
    pub(crate) fn overlay(&mut self, later: &Self) {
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
