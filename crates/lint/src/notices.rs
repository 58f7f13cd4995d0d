//! The linter's warnings that are not findings. Each is given once.

use kernelsmith_backend::Product;
use kernelsmith_config::plan::Kind;
use kernelsmith_model::{
    Backend, Finding, Image, Kernel, Level, Module, Reading, Rule, SortedMap, SortedSet, Target,
    Waived, Waiver, short_name, shorten,
};

use crate::baseline::{Baseline, BlessedSetting, Record};
use crate::input::LintInput;
use crate::rules;
use crate::rules::regression::Change;

#[derive(Default)]
pub(crate) struct Notices {
    /// The baseline's tool and the current one, where they differ.
    tools: SortedSet<(String, String)>,
    /// The targets and devices that lack a record of a module which is recorded for others.
    unrecorded: SortedSet<String>,
    /// For each denied rule that cannot be checked, and the reason, the backends and targets.
    unchecked: SortedMap<(Rule, &'static str), SortedSet<String>>,
    /// For each denied rule, the targets that it is checked for with another target's PTX.
    other_ptx: SortedMap<Rule, SortedSet<String>>,
    /// About the rules that are on, and have nothing to check against.
    pub idle: Vec<String>,
    /// Kernels that are better than their baseline, each with a figure that improved.
    improved: Vec<String>,
    /// The names of the recorded kernels that no longer exist, once for each record.
    gone: Vec<String>,
    /// The names of the kernels that their module's record lacks, with the level of `regression`.
    new: Vec<(String, Level)>,
}

impl Notices {
    pub(crate) fn compare_with(&mut self, record: &Record<'_>, reading: Reading<'_>) {
        if let Some(now) = &record.tool_now {
            self.tools.insert((record.tool.to_owned(), now.clone()));
        }
        if !reading.image.kernels_unknown {
            for kernel in &record.gone {
                self.gone.push(shorten(short_name(kernel.name)).into());
            }
        }
    }

    pub(crate) fn unrecorded(&mut self, reading: Reading<'_>) {
        self.unrecorded.insert(reading.to_string());
    }

    pub(crate) fn new_kernel(&mut self, kernel: &Kernel, level: Level) {
        self.new.push((kernel.display_name().into(), level));
    }

    pub(crate) fn cannot_check(&mut self, rule: Rule, why: &'static str, reading: Reading<'_>) {
        let place = format!("{} ({reading})", reading.module.backend);
        self.unchecked.entry((rule, why)).or_default().insert(place);
    }

    pub(crate) fn reads_other_ptx(&mut self, rule: Rule, reading: Reading<'_>, ptx: &Target) {
        self.other_ptx.entry(rule).or_default().insert(format!("{reading} with that for {ptx}"));
    }

    pub(crate) fn improved(&mut self, kernel: &Kernel, reading: Reading<'_>, change: &Change) {
        self.improved.push(format!("`{}` on {reading}: {change}", kernel.display_name()));
    }

    pub(crate) fn finish(mut self, input: LintInput<'_>, findings: &[Finding]) -> Vec<String> {
        let mut notices = Vec::new();
        for ((rule, why), places) in &self.unchecked {
            let places = places.as_slice().join(", ");
            notices.push(format!("`{rule}` is denied, but cannot be checked for {places}: {why}"));
        }
        for (rule, places) in &self.other_ptx {
            let places = places.as_slice().join(", ");
            notices.push(format!(
                "`{rule}` reads PTX, and some targets have none: it checks {places}"
            ));
        }
        notices.append(&mut failed_measurements(input, findings));
        notices.append(&mut self.of_baseline(input.policy.is_strict, findings));
        if let Some(notice) = other_kernels(self.gone, self.new) {
            notices.push(notice);
        }
        notices.append(&mut self.idle);
        notices.append(&mut without_kernels(input));
        if let Some((example, others)) = self.improved.split_first() {
            let others = match others.len() {
                0 => String::new(),
                count => format!(", and {count} more"),
            };
            notices.push(format!(
                "better than the baseline: {example}{others}; tighten it with KERNELSMITH_BLESS=1"
            ));
        }
        notices.append(&mut idle_specializations(input));
        notices
    }

    /// The tools and targets of this build that the baseline lacks.
    fn of_baseline(&self, is_strict: bool, findings: &[Finding]) -> Vec<String> {
        let effect = |findings: &str| {
            if is_strict {
                "which excuses nothing under KERNELSMITH_LINTS=deny".to_owned()
            } else {
                format!("so {findings} only warns")
            }
        };
        let mut notices = Vec::new();
        for (then, now) in &self.tools {
            let effect = effect("a figure or an accepted finding that has grown");
            notices.push(format!(
                "the baseline was made with {then} and this is {now}, {effect}; \
                 to record this compiler too, build with KERNELSMITH_BLESS=1"
            ));
        }
        if findings.iter().any(|finding| self.is_where_unrecorded(finding)) {
            let places = self.unrecorded.as_slice().join(", ");
            let effect = effect("a finding that it accepts on another target");
            notices.push(format!(
                "the baseline has no record for {places}, {effect}; \
                 to add one, build with KERNELSMITH_BLESS=1"
            ));
        }
        notices
    }

    fn is_where_unrecorded(&self, finding: &Finding) -> bool {
        let place = match (&finding.device, &finding.target) {
            (Some(device), _) => device.clone(),
            (None, Some(target)) => target.to_string(),
            (None, None) => return false,
        };
        self.unrecorded.iter().any(|unrecorded| unrecorded.starts_with(&place))
    }
}

/// New kernels are not compared, which matters if they may be renamed ones, or if the rule is denied.
fn other_kernels(gone: Vec<String>, new: Vec<(String, Level)>) -> Option<String> {
    let mut is_denied = false;
    let mut new_names = Vec::new();
    for (name, level) in SortedMap::from_iter(new) {
        is_denied |= level == Level::Deny;
        new_names.push(name);
    }
    if new_names.is_empty() || (gone.is_empty() && !is_denied) {
        return None;
    }
    let mut difference = listed(&new_names, "new");
    if !gone.is_empty() {
        let gone = listed(SortedSet::from_iter(gone).as_slice(), "gone");
        difference = format!("{gone}, {difference}");
    }
    Some(format!(
        "the kernels differ from the baseline's: {difference}; `regression` has no record to \
         compare a new kernel with until you build with KERNELSMITH_BLESS=1"
    ))
}

/// "3 new (`a`, `b`, …)". There is at least one name.
fn listed(names: &[String], state: &str) -> String {
    const SHOWN: usize = 2;
    let count = names.len();
    let shown = names[..count.min(SHOWN)].join("`, `");
    format!("{count} {state} (`{shown}`{})", if count > SHOWN { ", …" } else { "" })
}

/// A tool that failed is never passed over, even if no rule needs its figures.
fn failed_measurements(input: LintInput<'_>, findings: &[Finding]) -> Vec<String> {
    let mut notices = Vec::new();
    for reading in &input.readings() {
        let Some(measurement) = reading.measurement else { continue };
        let Some(unread) = measurement.unread.first() else { continue };
        let source = &reading.module.source;
        let reason = &unread.reason;
        let is_in_a_finding = findings.iter().any(|finding| {
            finding.message.starts_with(source) && finding.message.ends_with(reason)
        });
        if !is_in_a_finding {
            notices.push(format!("{source} is not measured for {reading}: {reason}"));
        }
    }
    notices
}

/// Tells the crate's author of each embedded source that gave no kernel for any target.
fn without_kernels(input: LintInput<'_>) -> Vec<String> {
    let mut notices = Vec::new();
    if input.policy.is_dependency {
        return notices;
    }
    let is_known_empty = |image: &Image| image.kernels.is_empty() && !image.kernels_unknown;
    for Product { unit, module, .. } in input.products {
        if unit.kind != Kind::Embedded || module.stub || !module.images.iter().all(is_known_empty) {
            continue;
        }
        let advice = match unit.backend {
            Backend::OpenCl => "exclude it if it is only included",
            Backend::Cuda | Backend::Hip => {
                "a template needs `instantiate`, and host code `link = true`; \
                 exclude it if it is only included"
            }
            _ => continue,
        };
        let variant =
            if unit.variant.is_some() { format!(" as {}", unit.name) } else { String::new() };
        notices.push(format!("{} has no kernel{variant} for these targets: {advice}", unit.origin));
    }
    notices
}

/// The keys of `specialize` that name no constant of any module that they are given for.
fn idle_specializations(input: LintInput<'_>) -> Vec<String> {
    let mut given = SortedSet::new();
    let mut used = SortedSet::new();
    for Product { unit, module, .. } in input.products {
        for key in unit.options.specialize.keys() {
            given.insert(key.clone());
            if module.stub || has_constant(module, key) {
                used.insert(key.clone());
            }
        }
    }
    let mut notices = Vec::new();
    for key in &given {
        if !used.contains(key) {
            notices.push(format!(
                "`{key}` in `specialize` has no effect: no module that it is given for has a \
                 constant of that name or id"
            ));
        }
    }
    notices
}

fn has_constant(module: &Module, key: &str) -> bool {
    for image in &module.images {
        if let Some(spirv) = &image.spirv
            && spirv.specialization_constants.iter().any(|constant| constant.is_named(key))
        {
            return true;
        }
    }
    false
}

/// A warning for each setting whose findings the baseline waives, and was not blessed with.
pub(crate) fn covered_by_chance(baseline: &Baseline, waived: &[Waived]) -> Vec<String> {
    let assumed = assumed_settings();
    let blessed = baseline.blessed_settings().unwrap_or(&assumed);
    let mut counts = SortedMap::<_, usize>::new();
    for Waived { by, finding } in waived {
        if *by == Waiver::Baseline && !blessed.iter().any(|setting| setting.gives(finding)) {
            *counts.entry((finding.rule, finding.set_by.as_str())).or_default() += 1;
        }
    }
    let mut notices = Vec::new();
    for ((rule, set_by), count) in &counts {
        let noun = if *count == 1 { "finding" } else { "findings" };
        notices.push(format!(
            "the baseline waives {count} {noun} of `{rule}` ({set_by}), and was not blessed with \
             that setting; list them with `cargo kernelsmith report --waived`, or accept them \
             with KERNELSMITH_BLESS=1"
        ));
    }
    notices
}

/// What a baseline that lists no settings is taken to have: each rule that is on by default,
/// denied at its default limit.
fn assumed_settings() -> Vec<BlessedSetting> {
    let mut settings = Vec::new();
    for &rule in Rule::ALL {
        let definition = rules::definition(rule);
        if definition.level > Level::Allow {
            settings.push(BlessedSetting {
                rule,
                level: Level::Deny,
                limit: Some(definition.limit),
            });
        }
    }
    settings
}
