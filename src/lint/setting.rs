//! The setting of one rule for one kernel: its default, then `[lints]`, then the last override.

use std::fmt;

use super::rules;
use crate::config::{CheckedOverride, Lint, Origin, Policy, Table};
use crate::model::{Level, Rule};

pub(super) struct Setting<'a> {
    pub(super) level: Level,
    pub(super) limit: u32,
    pub(super) lint: Lint,
    pub(super) set_by: SetBy<'a>,
    /// The reason of the override that sets the rule, if one does.
    pub(super) reason: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub(super) struct SetBy<'a>(Option<&'a Origin>);

impl<'a> Setting<'a> {
    /// `overrides` are the overrides that select the kernel, in order.
    pub(super) fn of(rule: Rule, policy: &'a Policy, overrides: &[&'a CheckedOverride]) -> Self {
        let definition = rules::definition(rule);
        let entry = overrides.iter().rev().find(|entry| entry.lints.contains_key(&rule));
        let layers = [policy.lints.get(&rule), entry.and_then(|entry| entry.lints.get(&rule))];
        let (mut lint, mut set_by) = (Lint::default(), SetBy(None));
        for layer in layers.into_iter().flatten() {
            lint.overlay(&layer.value);
            set_by = SetBy(Some(&layer.origin));
        }
        // Nobody writes a limit for a rule that they mean to leave off.
        let unsaid = if lint.limit.is_some() { Level::Warn } else { definition.level };
        Self {
            level: lint.level.unwrap_or(unsaid),
            limit: lint.limit.unwrap_or(definition.limit),
            lint,
            set_by,
            reason: entry.map(|entry| &*entry.reason),
        }
    }
}

impl fmt::Display for SetBy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(origin) => origin.fmt(f),
            None => f.write_str("default"),
        }
    }
}
