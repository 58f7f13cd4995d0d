//! The checked policy: which setting of a rule applies to which kernel.

use kernelsmith_context::Context;
use kernelsmith_model::{Kernel, Level, Reading, Rule, SortedSet};

use super::override_index::OverrideIndex;
use super::overrides::{CheckedOverride, check_lints};
use crate::mistakes::Mistakes;
use crate::settings::{Lint, Lints, Settings};

#[derive(Debug, Default)]
pub struct Policy {
    pub lints: Lints,
    /// The overrides that apply to this build, in order.
    pub overrides: Vec<CheckedOverride>,
    index: OverrideIndex,
    /// The overrides whose `build` selector names only other builds.
    pub other_overrides: Vec<CheckedOverride>,
    /// The names of the script's builds, this one included. `None` if they are unknown.
    pub builds: Option<SortedSet<String>>,
    /// Why `deny` only warns, if it does.
    pub capped: Option<&'static str>,
    /// `KERNELSMITH_LINTS=deny`: what is not checked fails, and a baseline from another target or
    /// compiler excuses nothing.
    pub is_strict: bool,
    /// The crate is built as a dependency, by someone who cannot fix its overrides.
    pub is_dependency: bool,
}

impl Policy {
    /// The policy of the build that is called `build`. `devices` are those that `measure` lists.
    pub(crate) fn check(
        context: &Context,
        settings: &Settings,
        build: &str,
        devices: &[String],
        mistakes: &mut Mistakes,
    ) -> Self {
        let mut policy = Self {
            lints: settings.general.lints.clone(),
            is_dependency: context.workspace.is_dependency(),
            ..Self::default()
        };
        for entry in &settings.overrides {
            let entry = CheckedOverride::check(entry, context, devices, mistakes);
            if entry.build.is_empty() || entry.build.matches(build) {
                policy.overrides.push(entry);
            } else {
                policy.other_overrides.push(entry);
            }
        }
        policy.index = OverrideIndex::of(&policy.overrides);
        check_lints(&policy.lints, mistakes);
        policy
    }

    /// What `[lints]` and each override of this build say of `rule`.
    pub fn settings_of(&self, rule: Rule) -> impl Iterator<Item = &Lint> {
        let mut settings = Vec::new();
        if let Some(lint) = self.lints.get(&rule) {
            settings.push(&lint.value);
        }
        for entry in &self.overrides {
            if let Some(lint) = entry.lints.get(&rule) {
                settings.push(&lint.value);
            }
        }
        settings.into_iter()
    }

    /// Whether `[lints]` or any override denies `rule`.
    pub fn denies(&self, rule: Rule) -> bool {
        let denies = |lints: &Lints| match lints.get(&rule) {
            Some(lint) => lint.value.level == Some(Level::Deny),
            None => false,
        };
        let any_denies = |entries: &[CheckedOverride]| entries.iter().any(|one| denies(&one.lints));
        denies(&self.lints) || any_denies(&self.overrides) || any_denies(&self.other_overrides)
    }

    /// The places in `overrides` of all those whose `kernel` may name `kernel`, and perhaps of others.
    pub fn may_name(&self, kernel: &Kernel) -> Vec<usize> {
        self.index.candidates(Some(kernel))
    }

    /// The overrides that select a finding about `kernel` in `file`, in order. With no kernel, the
    /// finding is about the whole image. With no file, it lies where the kernel is defined.
    pub fn overrides_for(
        &self,
        reading: Reading<'_>,
        kernel: Option<&Kernel>,
        file: Option<&str>,
    ) -> Vec<&CheckedOverride> {
        let file = file.or_else(|| Some(&kernel?.location.as_ref()?.file));
        let mut selecting = Vec::new();
        for place in self.index.candidates(kernel) {
            let entry = &self.overrides[place];
            if entry.selects(reading, kernel, file) {
                selecting.push(entry);
            }
        }
        selecting
    }
}
