//! The setting of one rule for one kernel: its default, then `[lints]`, then the last override.

use std::fmt;

use super::rules;
use crate::config::{Exception, Lint, Origin, Policy, Table};
use crate::model::{Level, Rule};

pub(super) struct Setting<'a> {
    pub(super) level: Level,
    pub(super) limit: u32,
    pub(super) lint: Lint,
    pub(super) set_by: SetBy<'a>,
    /// That of the override, if one has a say.
    pub(super) reason: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub(super) struct SetBy<'a>(Option<&'a Origin>);

impl<'a> Setting<'a> {
    /// `exceptions` are the overrides that select the kernel, in order.
    pub(super) fn of(rule: Rule, policy: &'a Policy, exceptions: &[&'a Exception]) -> Self {
        let definition = rules::definition(rule);
        let exception =
            exceptions.iter().rev().find(|exception| exception.lints.contains_key(&rule));
        let layers =
            [policy.lints.get(&rule), exception.and_then(|exception| exception.lints.get(&rule))];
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
            reason: exception.map(|exception| &*exception.reason),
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
