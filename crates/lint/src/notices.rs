//! The linter's warnings that are not findings. Each is given once.

use kernelsmith_backend::Product;
use kernelsmith_config::plan::Kind;
use kernelsmith_model::{
    Backend, Finding, Image, Kernel, Level, Reading, Rule, SortedMap, SortedSet, short_name,
    shorten,
};

use crate::LintInput;
use crate::baseline::Record;
use crate::rules::regression::Change;

#[derive(Default)]
pub(crate) struct Notices {
    /// The baseline's tool and the current one, where they differ.
    tools: SortedSet<(String, String)>,
    /// The targets and devices that lack a record of a module which is recorded for others.
    unrecorded: SortedSet<String>,
    /// For each denied rule that cannot be checked, and the reason, the backends and targets.
    unchecked: SortedMap<(Rule, &'static str), SortedSet<String>>,
    /// About the rules that are on, and have nothing to check against.
    pub idle: Vec<String>,
    /// Kernels that are better than their baseline, each with a figure that improved.
    improved: Vec<String>,
    /// The names of the recorded kernels that no longer exist.
    gone: SortedSet<String>,
    /// The names of the kernels that their module's record lacks, with the level of `regression`.
    new: SortedMap<String, Level>,
}

impl Notices {
    pub(crate) fn compare_with(&mut self, record: &Record<'_>, reading: Reading<'_>) {
        self.tools.extend(record.tool_now.clone().map(|now| (record.tool.to_owned(), now)));
        if !reading.image.kernels_unknown {
            self.gone.extend(record.gone.iter().map(|it| shorten(short_name(it.name)).into()));
        }
    }

    pub(crate) fn unrecorded(&mut self, reading: Reading<'_>) {
        self.unrecorded.insert(reading.to_string());
    }

    pub(crate) fn new_kernel(&mut self, kernel: &Kernel, level: Level) {
        self.new.insert(kernel.display_name().into(), level);
    }

    pub(crate) fn cannot_check(&mut self, rule: Rule, why: &'static str, reading: Reading<'_>) {
        let place = format!("{} ({reading})", reading.module.backend);
        self.unchecked.entry((rule, why)).or_default().insert(place);
    }

    pub(crate) fn improved(&mut self, kernel: &Kernel, reading: Reading<'_>, change: &Change) {
        self.improved.push(format!("`{}` on {reading}: {change}", kernel.display_name()));
    }

    pub(crate) fn finish(self, input: LintInput<'_>, findings: &[Finding]) -> Vec<String> {
        let mut notices = self.of_baseline(input.policy.is_strict, findings);
        let unchecked = self.unchecked.into_iter().map(|((rule, why), places)| {
            let places = Vec::from_iter(places).join(", ");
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
        notices.splice(0..0, unchecked.chain(failed_measurements(input, findings)));
        notices.extend(self.idle);
        notices.extend(without_kernels(input));
        notices.extend(improved);
        notices.extend(idle_specializations(input));
        notices
    }

    /// The ways in which the baseline does not fit this build.
    fn of_baseline(&self, is_strict: bool, findings: &[Finding]) -> Vec<String> {
        let effect = |findings: &str| {
            if is_strict {
                "which excuses nothing under KERNELSMITH_LINTS=deny".to_owned()
            } else {
                format!("so {findings} only warns")
            }
        };
        let tools = self.tools.iter().map(|(then, now)| {
            let effect = effect("a figure or an accepted finding that has grown");
            format!(
                "the baseline was made with {then} and this is {now}, {effect}; \
                 to record this compiler too, build with KERNELSMITH_BLESS=1"
            )
        });
        let has_finding_there = findings.iter().any(|it| {
            let place = it.device.clone().or_else(|| Some(it.target.as_ref()?.to_string()));
            place.is_some_and(|place| self.unrecorded.iter().any(|it| it.starts_with(&place)))
        });
        let unrecorded = has_finding_there.then(|| {
            let places = Vec::from_iter(self.unrecorded.clone()).join(", ");
            let effect = effect("a finding that it accepts on another target");
            format!(
                "the baseline has no record for {places}, {effect}; \
                 to add one, build with KERNELSMITH_BLESS=1"
            )
        });
        tools.chain(unrecorded).chain(self.renamed()).collect()
    }

    /// New kernels are not compared, which matters if they may be renamed ones, or if the rule is denied.
    fn renamed(&self) -> Option<String> {
        let is_denied = *self.new.values().max()? == Level::Deny;
        let gone =
            (!self.gone.is_empty()).then(|| format!("{}, ", listed(self.gone.iter(), "gone")));
        (is_denied || gone.is_some()).then(|| {
            format!(
                "the kernels differ from the baseline's: {}{}; `regression` has no record to compare \
                 a new kernel with until you build with KERNELSMITH_BLESS=1",
                gone.unwrap_or_default(),
                listed(self.new.keys(), "new")
            )
        })
    }
}

/// "3 new (`a`, `b`, …)".
fn listed<'a>(names: impl ExactSizeIterator<Item = &'a String>, state: &str) -> String {
    const SHOWN: usize = 2;
    let count = names.len();
    let shown: Vec<_> = names.take(SHOWN).map(|name| format!("`{name}`")).collect();
    format!("{count} {state} ({}{})", shown.join(", "), if count > SHOWN { ", …" } else { "" })
}

/// A tool that failed is never passed over, even if no rule needs its figures.
fn failed_measurements(input: LintInput<'_>, findings: &[Finding]) -> Vec<String> {
    let failed =
        input.readings().filter_map(|it| Some((it, &it.measurement?.unread.first()?.reason)));
    let describe = |(reading, reason): (Reading<'_>, &String)| {
        let source = &reading.module.source;
        let is_told = |it: &Finding| it.message.starts_with(source) && it.message.ends_with(reason);
        (!findings.iter().any(is_told))
            .then(|| format!("{source} is not measured for {reading}: {reason}"))
    };
    failed.filter_map(describe).collect()
}

/// Tells the crate's author of each embedded source that gave no kernel for any target.
fn without_kernels(input: LintInput<'_>) -> impl Iterator<Item = String> {
    let is_empty = move |Product { unit, module, .. }: &&Product| {
        let is_known_empty = |image: &Image| image.kernels.is_empty() && !image.kernels_unknown;
        !input.policy.is_dependency
            && unit.kind == Kind::Embedded
            && matches!(unit.backend, Backend::Cuda | Backend::Hip | Backend::OpenCl)
            && !module.stub
            && module.images.iter().all(is_known_empty)
    };
    input.products.iter().filter(is_empty).map(|Product { unit, .. }| {
        let variant = unit.variant.as_ref().map(|_| format!(" as {}", unit.name)).unwrap_or_default();
        let advice = match unit.backend {
            Backend::OpenCl => "exclude it if it is only included",
            _ => "a template needs `instantiate`, and host code `link = true`; exclude it if it is only included",
        };
        format!("{} has no kernel{variant} for these targets: {advice}", unit.origin)
    })
}

/// The keys of `specialize` that name no constant of any module that they are given for.
fn idle_specializations(input: LintInput<'_>) -> impl Iterator<Item = String> {
    let mut is_used = SortedMap::<_, bool>::new();
    for Product { unit, module, .. } in input.products {
        let described = module.images.iter().filter_map(|image| image.spirv.as_ref());
        let constants = described.flat_map(|spirv| &spirv.specialization_constants);
        for key in unit.options.specialize.keys() {
            *is_used.entry(key).or_default() |=
                module.stub || constants.clone().any(|it| it.is_named(key));
        }
    }
    is_used.into_iter().filter(|(_, is_used)| !is_used).map(|(key, _)| {
        format!("`{key}` in `specialize` has no effect: no module that it is given for has a constant of that name or id")
    })
}
