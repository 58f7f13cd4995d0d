//! The image or kernel that a check looks at, together with its settings and its baseline records.

use std::rc::Rc;

use kernelsmith_config::{CheckedOverride, Policy};
use kernelsmith_model::sets::Layouts;
use kernelsmith_model::{Finding, Kernel, Location, Reading, Rule, shorten_names_in};

use crate::baseline::{Record, RecordedKernel, Records};
use crate::breach::Breach;
use crate::input::LintInput;
use crate::ledger::Disposition;
use crate::other_ptx;
use crate::setting::Setting;

/// One set of figures for an image, or one kernel in it.
#[derive(Clone)]
pub(crate) struct Subject<'a> {
    pub reading: Reading<'a>,
    pub records: &'a Records<'a>,
    pub policy: &'a Policy,
    pub layouts: &'a Layouts,
    kernel: Option<&'a Kernel>,
    overrides: Vec<&'a CheckedOverride>,
    /// Each rule's setting without overrides, in the order of [`Rule::ALL`]. Most kernels have these.
    general: Rc<Vec<Setting<'a>>>,
}

impl<'a> Subject<'a> {
    pub(crate) fn image(
        LintInput { policy, layouts, .. }: LintInput<'a>,
        reading: Reading<'a>,
        records: &'a Records<'a>,
    ) -> Self {
        let overrides = policy.overrides_for(reading, None, None);
        let mut general = Vec::new();
        for &rule in Rule::ALL {
            general.push(Setting::of(rule, policy, &[]));
        }
        Self {
            reading,
            records,
            policy,
            layouts,
            kernel: None,
            overrides,
            general: Rc::new(general),
        }
    }

    pub(crate) fn kernel(&self, kernel: &'a Kernel) -> Self {
        let overrides = self.policy.overrides_for(self.reading, Some(kernel), None);
        Self { kernel: Some(kernel), overrides, general: Rc::clone(&self.general), ..*self }
    }

    pub(crate) fn setting(&self, rule: Rule) -> Setting<'a> {
        if self.overrides.is_empty() {
            self.general_setting(rule)
        } else {
            Setting::of(rule, self.policy, &self.overrides)
        }
    }

    /// The setting for a finding at `location`, which may be in a header that an override selects.
    pub(crate) fn setting_at(&self, rule: Rule, location: Option<&Location>) -> Setting<'a> {
        let file = location.map(|location| &*location.file);
        Setting::of(rule, self.policy, &self.policy.overrides_for(self.reading, self.kernel, file))
    }

    /// The setting that would apply with no overrides. A breach of only this one is listed as waived.
    pub(crate) fn general_setting(&self, rule: Rule) -> Setting<'a> {
        self.general[rule as usize].clone()
    }

    /// The kernel as the baseline has it for this target.
    pub(crate) fn recorded(&self) -> Option<RecordedKernel<'a>> {
        self.records.own.as_ref()?.kernel(self.kernel?)
    }

    /// Whether the baseline is from another version of the tool, which may explain a difference.
    pub(crate) fn has_other_tool(&self) -> bool {
        self.records.own.as_ref().is_some_and(|record| record.tool_now.is_some())
    }

    /// For a finding that the baseline accepts, and that has grown since.
    pub(crate) fn as_grown(&self) -> Disposition {
        if self.has_other_tool() {
            Disposition::Excusable("the baseline is from another compiler".to_owned())
        } else {
            Disposition::Counts
        }
    }

    /// For a finding on a target with no record, which `accepting` has for another target.
    pub(crate) fn as_unrecorded(&self, accepting: Option<&Record<'_>>) -> Disposition {
        let Some(record) = accepting else { return Disposition::Counts };
        let here = self.reading;
        let there = record.place();
        Disposition::Excusable(format!(
            "the baseline has no record for {here}, and accepts this finding on {there}"
        ))
    }

    pub(crate) fn finding(&self, rule: Rule, setting: &Setting<'_>, mut breach: Breach) -> Finding {
        // The kernel's name may have parts that cannot be told from the text around it.
        if let Some(kernel) = self.kernel {
            breach.message =
                breach.message.replacen(kernel.short_name(), &kernel.display_name(), 1);
        }
        if let Some(target) = other_ptx::read_by(rule, self.reading) {
            breach.message = format!("{} (from the PTX for {target})", breach.message);
        }
        let module = self.reading.module;
        let mut finding = finding(rule, setting, breach);
        finding.kernel = self.kernel.map(|kernel| kernel.name.clone());
        finding.target = Some(self.reading.image.target.clone());
        finding.device = self.reading.device().map(str::to_owned);
        finding.module = Some(module.name.clone());
        finding.backend = Some(module.backend);
        if finding.file.is_none() {
            finding.file = Some(module.source.clone());
        }
        finding
    }
}

/// A finding that is about no module.
pub(crate) fn finding(
    rule: Rule,
    setting: &Setting<'_>,
    Breach { message, help, location }: Breach,
) -> Finding {
    Finding {
        rule,
        level: setting.level,
        kernel: None,
        target: None,
        device: None,
        module: None,
        backend: None,
        line: location.as_ref().map(|location| location.line),
        file: location.map(|location| location.file),
        related: None,
        message: shorten_names_in(&message),
        help: help.as_deref().map(shorten_names_in),
        value: None,
        limit: None,
        before: None,
        loop_depth: None,
        reason: setting.reason.map(str::to_owned),
        set_by: setting.set_by.to_string(),
        capped: None,
    }
}
