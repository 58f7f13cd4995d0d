//! The image or kernel that a check looks at, together with the settings and the baseline entry that apply to it.

use super::LintInput;
use super::baseline::{Figures, Recorded};
use super::rules::Breach;
use super::setting::Setting;
use crate::config::{CheckedOverride, Policy};
use crate::model::{Finding, Kernel, Location, Reading, Rule};

/// One set of figures for an image, or one kernel in it.
pub(super) struct Subject<'a> {
    pub(super) reading: Reading<'a>,
    pub(super) recorded: Option<Recorded<'a>>,
    kernel: Option<&'a Kernel>,
    policy: &'a Policy,
    overrides: Vec<&'a CheckedOverride>,
}

impl<'a> Subject<'a> {
    pub(super) fn image(input: LintInput<'a>, reading: Reading<'a>) -> Self {
        let recorded = input.baseline.and_then(|baseline| baseline.find(reading, input.compilers));
        let overrides = input.policy.overrides_for(reading, None);
        Self { reading, recorded, kernel: None, policy: input.policy, overrides }
    }

    pub(super) fn kernel(&self, kernel: &'a Kernel) -> Self {
        let overrides = self.policy.overrides_for(self.reading, Some(kernel));
        Self { kernel: Some(kernel), overrides, recorded: self.recorded.clone(), ..*self }
    }

    pub(super) fn setting(&self, rule: Rule) -> Setting<'a> {
        Setting::of(rule, self.policy, &self.overrides)
    }

    /// The setting that would apply with no overrides. A breach of only this one is listed as waived.
    pub(super) fn general_setting(&self, rule: Rule) -> Setting<'a> {
        Setting::of(rule, self.policy, &[])
    }

    /// The kernel's figures in the baseline.
    pub(super) fn figures_before(&self) -> Option<&'a Figures> {
        self.recorded.as_ref()?.accepted.kernels.get(&self.kernel?.name)
    }

    /// Whether the baseline is from another version of the tool, which may explain a difference.
    pub(super) fn has_other_tool(&self) -> bool {
        self.recorded.as_ref().is_some_and(|recorded| recorded.tool_now.is_some())
    }

    pub(super) fn finding(&self, rule: Rule, setting: &Setting<'_>, breach: Breach) -> Finding {
        let (finding, module) = (finding(rule, setting, breach), self.reading.module);
        Finding {
            kernel: self.kernel.map(|kernel| kernel.name.clone()),
            target: Some(self.reading.image.target.clone()),
            device: self.reading.device().map(str::to_owned),
            module: Some(module.name.clone()),
            backend: Some(module.backend),
            file: finding.file.clone().or_else(|| Some(module.source.clone())),
            ..finding
        }
    }
}

/// A finding that is about no module.
pub(super) fn finding(
    rule: Rule,
    setting: &Setting<'_>,
    Breach { message, help, location }: Breach,
) -> Finding {
    let (file, line) = location.map(|Location { file, line }| (file, line)).unzip();
    Finding {
        rule,
        level: setting.level,
        kernel: None,
        target: None,
        device: None,
        module: None,
        backend: None,
        file,
        line,
        message,
        help,
        value: None,
        limit: None,
        before: None,
        reason: setting.reason.map(str::to_owned),
        set_by: setting.set_by.to_string(),
        capped: None,
    }
}
