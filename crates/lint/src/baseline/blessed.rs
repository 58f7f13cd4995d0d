//! The settings whose findings were blessed.
//!
//! A baseline records every figure, so it also covers the findings of a rule that is set or tightened
//! later. Nobody has seen those, and this is how a build can tell.

use std::fmt;

use kernelsmith_config::file::Node;
use kernelsmith_model::{Finding, Level, Rule};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BlessedSetting {
    pub rule: Rule,
    pub level: Level,
    pub limit: Option<u32>,
}

impl BlessedSetting {
    /// Whether this setting would have given `finding` too, at its level or a higher one.
    pub(crate) fn gives(self, finding: &Finding) -> bool {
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
        let (Some(rule), Some(level)) = (rule, level) else {
            return node.mistake("a blessed setting needs `rule` and `level`", None);
        };
        Some(Self { rule, level, limit })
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
