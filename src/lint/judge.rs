//! Holds every kernel to every rule, and weighs what they find against overrides and the baseline.

use std::collections::{BTreeMap, BTreeSet};

use super::baseline::{Figures, Recorded};
use super::rules::regression::{self, Change};
use super::rules::{self, Breach, Check, Excess, unused_override};
use super::setting::Setting;
use super::{Case, Verdict};
use crate::config::{Exception, Table};
use crate::model::{Figure, Finding, Image, Kernel, Level, Location, Module, Rule, Waived, Waiver};

pub(super) struct Judge<'a> {
    case: Case<'a>,
    verdict: Verdict,
    /// For each denied rule, the backends and targets that cannot give what it needs.
    unchecked: BTreeMap<Rule, BTreeSet<String>>,
    /// Kernels that are better than their baseline, each with how.
    improved: Vec<String>,
    /// What has been said without a number, so that a header's warning is said once.
    said: BTreeSet<(Rule, Level, Option<Location>, String)>,
}

/// What a finding is about.
#[derive(Clone, Copy)]
struct Subject<'a> {
    module: &'a Module,
    image: &'a Image,
    kernel: Option<&'a Kernel>,
    recorded: Option<Recorded<'a>>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(case: Case<'a>) -> Self {
        Self {
            case,
            verdict: Verdict::default(),
            unchecked: BTreeMap::new(),
            improved: Vec::new(),
            said: BTreeSet::new(),
        }
    }

    pub(super) fn run(mut self) -> Verdict {
        let case = self.case;
        for module in case.modules {
            for image in module.measured_images() {
                let recorded = case
                    .baseline
                    .and_then(|baseline| baseline.find(module, &image.target, case.compilers));
                let subject = Subject { module, image, kernel: None, recorded };
                self.image(subject);
                for kernel in &image.kernels {
                    self.kernel(Subject { kernel: Some(kernel), ..subject }, kernel);
                }
            }
        }
        for exception in &case.policy.overrides {
            let setting = Setting::of(Rule::UnusedOverride, case.policy, &[exception]);
            if let Some(breach) =
                unused_override::check(case, exception).filter(|_| setting.level > Level::Allow)
            {
                self.report(finding(Rule::UnusedOverride, &setting, breach));
            }
        }
        self.closing_notices();
        self.verdict
    }

    fn image(&mut self, subject: Subject<'a>) {
        let exceptions = self.exceptions(subject);
        if let Some(Recorded { compiler, now: Some(now), .. }) = subject.recorded {
            self.notice(format!(
                "the baseline was made with {compiler} and this is {now}, so what differs from it only warns; \
                 to record this compiler too, build with KERNELSMITH_BLESS=1"
            ));
        }
        for &rule in Rule::ALL {
            let setting = Setting::of(rule, self.case.policy, &exceptions);
            match rules::definition(rule).check {
                Check::Special if rule == Rule::Regression && subject.recorded.is_none() => {
                    self.cannot_check(rule, subject, &setting);
                }
                Check::Image(check) => self.without_number(rule, subject, &setting, check),
                Check::Figures { .. } if subject.image.kernels_unknown => {
                    self.cannot_check(rule, subject, &setting);
                }
                _ => {}
            }
        }
    }

    fn without_number(
        &mut self,
        rule: Rule,
        subject: Subject<'a>,
        setting: &Setting<'_>,
        check: fn(&Module, &Image, &crate::config::Lint) -> Vec<Breach>,
    ) {
        let general = Setting::of(rule, self.case.policy, &[]);
        let (setting, is_waived) =
            if setting.level == Level::Allow { (&general, true) } else { (setting, false) };
        if setting.level == Level::Allow {
            return;
        }
        let mut known =
            subject.recorded.map(|recorded| recorded.entry.known.clone()).unwrap_or_default();
        for breach in check(subject.module, subject.image, &setting.lint) {
            let key = super::baseline::known_as(rule, &breach.message, breach.location.as_ref());
            let was_known = known
                .iter()
                .position(|other| *other == key)
                .map(|at| known.swap_remove(at))
                .is_some();
            let waiver = if is_waived {
                Some(Waiver::Override)
            } else {
                was_known.then_some(Waiver::Baseline)
            };
            let level = if waiver.is_some() { Level::Allow } else { setting.level };
            if self.said.insert((rule, level, breach.location.clone(), breach.message.clone())) {
                let reason = Setting::of(rule, self.case.policy, &self.exceptions(subject))
                    .reason
                    .map(str::to_owned);
                self.conclude(
                    Finding { reason, ..subject.finding(rule, setting, breach) },
                    waiver,
                    subject.has_other_compiler(),
                );
            }
        }
    }

    fn kernel(&mut self, subject: Subject<'a>, kernel: &'a Kernel) {
        let exceptions = self.exceptions(subject);
        let before = subject.recorded.and_then(|recorded| recorded.entry.kernels.get(&kernel.name));
        let mut reported = BTreeMap::new();
        for &rule in Rule::ALL {
            let Check::Figures { figures, explain } = rules::definition(rule).check else {
                continue;
            };
            let setting = Setting::of(rule, self.case.policy, &exceptions);
            for (rank, &figure) in figures(&setting.lint).iter().enumerate() {
                let Some(value) = kernel.figure(figure) else {
                    if rank == 0 {
                        self.missing(rule, figure, subject, &setting);
                    }
                    continue;
                };
                let before = before.and_then(|figures| figures.get(&figure).copied());
                let excess = |setting: &Setting<'_>| {
                    let is_beyond =
                        setting.level > Level::Allow && figure.worsening(setting.limit, value) > 0;
                    is_beyond.then(|| {
                        let limit = setting.limit;
                        let breach = explain(&Excess {
                            kernel,
                            target: &subject.image.target,
                            figure,
                            value,
                            limit,
                        });
                        Finding {
                            value: Some(value),
                            limit: Some(limit),
                            before,
                            ..subject.finding(rule, setting, breach)
                        }
                    })
                };
                if let Some(mut finding) = excess(&setting) {
                    let is_known =
                        before.is_some_and(|before| figure.worsening(before, value) == 0);
                    if let (Some(before), false) = (before, is_known) {
                        finding.message =
                            format!("{} (baseline {before} → {value})", finding.message);
                        reported.insert(figure, setting.level);
                    }
                    self.conclude(
                        finding,
                        is_known.then_some(Waiver::Baseline),
                        before.is_some() && subject.has_other_compiler(),
                    );
                } else if let Some(reason) = setting.reason
                    && let Some(finding) = excess(&Setting::of(rule, self.case.policy, &[]))
                {
                    self.conclude(
                        Finding { reason: Some(reason.to_owned()), ..finding },
                        Some(Waiver::Override),
                        false,
                    );
                }
            }
        }
        if let Some(before) = before {
            self.compare(subject, kernel, before, &exceptions, &reported);
        }
    }

    /// The `regression` rule, for the figures that no rule of their own has `reported` as loudly.
    fn compare(
        &mut self,
        subject: Subject<'a>,
        kernel: &Kernel,
        before: &Figures,
        exceptions: &[&'a Exception],
        reported: &BTreeMap<Figure, Level>,
    ) {
        let changes = before.iter().filter_map(|(&figure, &before)| {
            Some(Change { figure, before, now: kernel.figure(figure)? })
        });
        if let Some(change) = changes
            .clone()
            .find(|change| change.is_better())
            .filter(|_| !subject.has_other_compiler())
        {
            self.improved.push(format!(
                "`{}` on {}: {change}",
                kernel.short_name(),
                subject.image.target
            ));
        }
        let setting = Setting::of(Rule::Regression, self.case.policy, exceptions);
        for &figure in before.keys().filter(|figure| kernel.figure(**figure).is_none()) {
            self.missing(Rule::Regression, figure, subject, &setting);
        }
        let is_news = |change: &Change| {
            reported.get(&change.figure).copied().unwrap_or(Level::Allow) < setting.level
        };
        let worse: Vec<_> =
            changes.filter(|change| change.is_worse_than(setting.limit)).filter(is_news).collect();
        if let Some(first) = worse.first() {
            let breach = regression::explain(kernel, &subject.image.target, &worse);
            let finding = Finding {
                value: Some(first.now),
                before: Some(first.before),
                ..subject.finding(Rule::Regression, &setting, breach)
            };
            self.conclude(finding, None, subject.has_other_compiler());
        }
    }

    /// A figure is not there: the target has none, or it has one that could not be read.
    fn missing(&mut self, rule: Rule, figure: Figure, subject: Subject<'a>, setting: &Setting<'_>) {
        let Some(unread) = subject.image.unread.iter().find(|unread| unread.figure == figure)
        else {
            return self.cannot_check(rule, subject, setting);
        };
        let Subject { module, image, .. } = subject;
        let message =
            format!("{} cannot be checked for {}: {}", module.source, image.target, unread.reason);
        if setting.level > Level::Allow
            && self.said.insert((rule, setting.level, None, message.clone()))
        {
            let help = "this compiler's output is not as kernelsmith knows it; KERNELSMITH_VERBOSE=1 shows it";
            let breach = Breach { message, help: Some(help.to_owned()), location: None };
            self.report(Subject { kernel: None, ..subject }.finding(rule, setting, breach));
        }
    }

    fn cannot_check(&mut self, rule: Rule, subject: Subject<'_>, setting: &Setting<'_>) {
        if setting.level == Level::Deny {
            let what = format!("{} ({})", subject.module.backend, subject.image.target);
            self.unchecked.entry(rule).or_default().insert(what);
        }
    }

    /// With `is_excusable`, the compiler differs from the baseline's, and the change may be its own.
    fn conclude(&mut self, mut finding: Finding, waiver: Option<Waiver>, is_excusable: bool) {
        if let Some(by) = waiver {
            return self.verdict.waived.push(Waived { by, finding });
        }
        if is_excusable {
            cap(&mut finding, "the baseline is from another compiler");
        }
        self.report(finding);
    }

    fn report(&mut self, mut finding: Finding) {
        if let Some(why) = self.case.policy.capped {
            cap(&mut finding, why);
        }
        self.verdict.findings.push(finding);
    }

    fn exceptions(&self, Subject { module, image, kernel, .. }: Subject<'_>) -> Vec<&'a Exception> {
        self.case.policy.exceptions_for(module, &image.target, kernel)
    }

    fn notice(&mut self, text: String) {
        if !self.verdict.notices.contains(&text) {
            self.verdict.notices.push(text);
        }
    }

    fn closing_notices(&mut self) {
        for (rule, places) in std::mem::take(&mut self.unchecked) {
            let places = Vec::from_iter(places).join(", ");
            let why = match rule {
                Rule::Regression => {
                    "a module has no baseline there; build with KERNELSMITH_BLESS=1"
                }
                _ => "nothing there gives the figure",
            };
            self.notice(format!("`{rule}` is denied, but cannot be checked for {places}: {why}"));
        }
        let spirv = Setting::of(Rule::SpirvRequirements, self.case.policy, &[]);
        let has_spirv =
            self.case.modules.iter().flat_map(|it| &it.images).any(|it| it.spirv.is_some());
        if spirv.level == Level::Deny && has_spirv && spirv.lint.keys_set() == ["level"] {
            let lists = "a `version`, `capabilities` or `extensions`";
            self.notice(format!(
                "`spirv-requirements` is denied, but checks nothing until it has {lists}"
            ));
        }
        if let Some(example) = self.improved.first() {
            let others = match self.improved.len() - 1 {
                0 => String::new(),
                others => format!(", and {others} more"),
            };
            self.notice(format!(
                "better than the baseline: {example}{others}; tighten it with KERNELSMITH_BLESS=1"
            ));
        }
    }
}

impl Subject<'_> {
    fn has_other_compiler(&self) -> bool {
        self.recorded.is_some_and(|recorded| recorded.now.is_some())
    }

    fn finding(&self, rule: Rule, setting: &Setting<'_>, breach: Breach) -> Finding {
        let finding = finding(rule, setting, breach);
        Finding {
            kernel: self.kernel.map(|kernel| kernel.name.clone()),
            target: Some(self.image.target.clone()),
            module: Some(self.module.name.clone()),
            backend: Some(self.module.backend),
            file: finding.file.clone().or_else(|| Some(self.module.source.clone())),
            ..finding
        }
    }
}

fn finding(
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

fn cap(finding: &mut Finding, why: &str) {
    if finding.level == Level::Deny {
        (finding.level, finding.capped) = (Level::Warn, Some(why.to_owned()));
    }
}
