//! The settings whose findings were blessed.
//!
//! A baseline records every figure, so it also covers the findings of a rule that is set or tightened
//! later. Nobody has seen those, and this is how a build can tell.

use std::fmt;

use kernelsmith_config::file::Node;
use kernelsmith_model::{Finding, Level, Rule, SortedMap, Waived, Waiver};

use super::Baseline;
use crate::rules;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BlessedSetting {
    rule: Rule,
    level: Level,
    limit: Option<u32>,
}

impl BlessedSetting {
    /// What a baseline that lists no settings is taken to have: each rule that is on by default,
    /// denied at its default limit.
    pub(super) fn assumed() -> impl Iterator<Item = Self> {
        Rule::ALL.iter().filter_map(|&rule| {
            let definition = rules::definition(rule);
            let setting = Self { rule, level: Level::Deny, limit: Some(definition.limit) };
            (definition.level > Level::Allow).then_some(setting)
        })
    }

    /// Whether this setting would have given `finding` too, at its level or a higher one.
    fn gives(self, finding: &Finding) -> bool {
        let is_beyond = match (finding.value, finding.limit, self.limit) {
            // Which side of a limit is bad depends on the figure.
            (Some(value), Some(now), Some(then)) => {
                now == then || value.cmp(&then) == value.cmp(&now)
            }
            _ => true,
        };
        self.rule == finding.rule && self.level >= finding.level && is_beyond
    }

    pub(super) fn read(node: Node<'_>) -> Option<Self> {
        let mut rule = None;
        let mut level = None;
        let mut limit = None;
        node.fields("key", &["rule", "level", "limit"], |key, value| match key {
            "rule" => rule = value.read(),
            "level" => level = value.read(),
            _ => limit = value.read(),
        })?;
        match rule.zip(level) {
            Some((rule, level)) => Some(Self { rule, level, limit }),
            None => node.mistake("a blessed setting needs `rule` and `level`", None),
        }
    }
}

impl fmt::Display for BlessedSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{ rule = \"{}\", level = \"{}\"", self.rule, self.level)?;
        if let Some(limit) = self.limit {
            write!(f, ", limit = {limit}")?;
        }
        f.write_str(" }")
    }
}

impl Baseline {
    /// Notes that the findings which the baseline waives have been seen.
    pub(super) fn bless_settings(&mut self, waived: &[Waived]) {
        let blessed = self.blessed.get_or_insert_default();
        for &Finding { rule, level, limit, .. } in by_baseline(waived) {
            blessed.insert(BlessedSetting { rule, level, limit });
        }
    }

    /// A warning for each setting whose findings the baseline waives, and was not blessed with.
    pub(crate) fn covered_by_chance(&self, waived: &[Waived]) -> Vec<String> {
        let blessed: Vec<_> = match &self.blessed {
            Some(blessed) => blessed.iter().copied().collect(),
            None => BlessedSetting::assumed().collect(),
        };
        let mut counts = SortedMap::<_, usize>::new();
        for finding in by_baseline(waived) {
            if !blessed.iter().any(|setting| setting.gives(finding)) {
                *counts.entry((finding.rule, &finding.set_by)).or_default() += 1;
            }
        }
        let warning = |((rule, set_by), count)| {
            let noun = if count == 1 { "finding" } else { "findings" };
            format!(
                "the baseline waives {count} {noun} of `{rule}` ({set_by}), and was not blessed with that \
                 setting; list them with `cargo kernelsmith report --waived`, or accept them with KERNELSMITH_BLESS=1"
            )
        };
        counts.into_iter().map(warning).collect()
    }
}

fn by_baseline(waived: &[Waived]) -> impl Iterator<Item = &Finding> {
    waived.iter().filter(|it| it.by == Waiver::Baseline).map(|it| &it.finding)
}
