//! The linter's warnings that are not findings. Each is given once.

use std::collections::{BTreeMap, BTreeSet};

use super::LintInput;
use super::baseline::Recorded;
use super::rules::regression::Change;
use super::setting::Setting;
use crate::config::Table;
use crate::model::{Kernel, Level, Reading, Rule};

#[derive(Default)]
pub(super) struct Notices {
    of_compilers: BTreeSet<String>,
    /// For each denied rule, the backends and targets that lack the figure that the rule needs.
    unchecked: BTreeMap<Rule, BTreeSet<String>>,
    /// Kernels that are better than their baseline, each with a figure that improved.
    improved: Vec<String>,
}

impl Notices {
    pub(super) fn compare_tools(&mut self, recorded: &Recorded<'_>) {
        let Recorded { tool: then, tool_now: Some(now), .. } = recorded else { return };
        self.of_compilers.insert(format!(
            "the baseline was made with {then} and this is {now}, so what differs from it only warns; \
             to record this compiler too, build with KERNELSMITH_BLESS=1"
        ));
    }

    pub(super) fn cannot_check(&mut self, rule: Rule, reading: Reading<'_>, setting: &Setting<'_>) {
        if setting.level == Level::Deny {
            let what = format!("{} ({reading})", reading.module.backend);
            self.unchecked.entry(rule).or_default().insert(what);
        }
    }

    pub(super) fn improved(&mut self, kernel: &Kernel, reading: Reading<'_>, change: &Change) {
        self.improved.push(format!("`{}` on {reading}: {change}", kernel.short_name()));
    }

    pub(super) fn finish(self, input: LintInput<'_>) -> Vec<String> {
        let unchecked = self.unchecked.into_iter().map(|(rule, places)| {
            let places = Vec::from_iter(places).join(", ");
            let why = match rule {
                Rule::Regression => {
                    "a module has no baseline there; build with KERNELSMITH_BLESS=1"
                }
                _ => "nothing there gives the figure",
            };
            format!("`{rule}` is denied, but cannot be checked for {places}: {why}")
        });
        let improved = self.improved.split_first().map(|(example, others)| {
            let others = match others.len() {
                0 => String::new(),
                count => format!(", and {count} more"),
            };
            format!(
                "better than the baseline: {example}{others}; tighten it with KERNELSMITH_BLESS=1"
            )
        });
        self.of_compilers
            .into_iter()
            .chain(unchecked)
            .chain(idle_requirements(input))
            .chain(improved)
            .collect()
    }
}

fn idle_requirements(input: LintInput<'_>) -> Option<String> {
    let setting = Setting::of(Rule::SpirvRequirements, input.policy, &[]);
    let has_spirv = input.modules.iter().flat_map(|it| &it.images).any(|it| it.spirv.is_some());
    let lists = "a `version`, `capabilities` or `extensions`";
    (setting.level == Level::Deny && has_spirv && setting.lint.keys_set() == ["level"])
        .then(|| format!("`spirv-requirements` is denied, but checks nothing until it has {lists}"))
}
