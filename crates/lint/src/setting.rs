//! The setting of one rule for one kernel: its default, then `[lints]`, then each override.

use std::fmt;

use kernelsmith_config::{CheckedOverride, Lint, Origin, Policy};
use kernelsmith_model::{Level, Rule};

use crate::rules;

#[derive(Clone)]
pub(crate) struct Setting<'a> {
    pub level: Level,
    pub limit: u32,
    pub lint: Lint,
    pub set_by: SetBy<'a>,
    /// The reason of the last override that sets the rule, if one does.
    pub reason: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub(crate) struct SetBy<'a>(Option<&'a Origin>);

impl<'a> Setting<'a> {
    /// `overrides` are the overrides that select the kernel, in order.
    pub(crate) fn of(rule: Rule, policy: &'a Policy, overrides: &[&'a CheckedOverride]) -> Self {
        let definition = rules::definition(rule);
        let mut layers = Vec::new();
        let mut origin = None;
        let mut reason = None;
        if let Some(layer) = policy.lints.get(&rule) {
            layers.push(&layer.value);
            origin = Some(&layer.origin);
        }
        for entry in overrides {
            if let Some(layer) = entry.lints.get(&rule) {
                layers.push(&layer.value);
                origin = Some(&layer.origin);
                reason = Some(&*entry.reason);
            }
        }
        let lint = Lint::merged(layers);
        let default_level = if lint.sets_a_bound() { Level::Warn } else { definition.level };
        Self {
            level: lint.level.unwrap_or(default_level),
            limit: lint.limit.unwrap_or(definition.limit),
            lint,
            set_by: SetBy(origin),
            reason,
        }
    }

    /// The setting of `[lints]`, or of the override that gives `rule` the highest level.
    pub(crate) fn strictest(rule: Rule, policy: &'a Policy) -> Self {
        let mut strictest = Self::of(rule, policy, &[]);
        for entry in &policy.overrides {
            let setting = Self::of(rule, policy, &[entry]);
            if setting.level > strictest.level {
                strictest = setting;
            }
        }
        strictest
    }

    /// Whether `[lints]` or any override turns `rule` on.
    pub(crate) fn is_on_anywhere(rule: Rule, policy: &Policy) -> bool {
        Setting::strictest(rule, policy).level > Level::Allow
    }

    /// Whether the policy says nothing of the rule.
    pub(crate) const fn is_default(&self) -> bool {
        self.set_by.0.is_none()
    }

    /// Whether both settings would give the same finding.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.level == other.level && self.limit == other.limit && self.reason == other.reason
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
