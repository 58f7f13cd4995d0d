//! A report as rows: each kernel on each target, with what was found about it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;

use clap::{Args, ValueEnum};
use glob::Pattern;
use kernelsmith::report::{Figure, Finding, Image, Kernel, Module};
use kernelsmith::{Backend, Level, Report, Rule, Target};
use kernelsmith_model::shorten;

pub(crate) struct Row<'a> {
    pub(crate) module: &'a Module,
    pub(crate) target: &'a Target,
    pub(crate) device: Option<&'a str>,
    pub(crate) kernel: &'a Kernel,
    pub(crate) findings: Vec<&'a Finding>,
}

impl Row<'_> {
    pub(crate) fn level(&self) -> Option<Level> {
        self.findings.iter().map(|finding| finding.level).max()
    }

    pub(crate) fn rules(&self) -> String {
        let mut rules: Vec<_> = self.findings.iter().map(|it| it.rule.as_str()).collect();
        rules.dedup();
        rules.join(", ")
    }

    /// A sort key: greater is worse, and an unknown figure sorts lowest.
    fn badness(&self, figure: Figure) -> Option<u32> {
        let value = self.kernel.figure(figure)?;
        Some(figure.worsening(0, value).max(figure.worsening(u32::MAX, value)))
    }
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum Order {
    /// Denied, then warned of, then by spills, generic accesses, occupancy and registers
    #[default]
    Worst,
    Name,
    Registers,
    Spills,
    Stack,
    Shared,
    Generic,
    /// Lowest first
    Occupancy,
}

type FindingKey<'a> = (Backend, &'a str, &'a Target, &'a str);

fn findings_by_kernel<'a>(
    findings: impl Iterator<Item = &'a Finding>,
) -> HashMap<FindingKey<'a>, Vec<&'a Finding>> {
    let mut found = HashMap::<_, Vec<_>>::new();
    for finding in findings {
        let Finding { backend, module, target, kernel, .. } = finding;
        if let (Some(backend), Some(module), Some(target), Some(kernel)) =
            (backend, module, target, kernel)
        {
            found.entry((*backend, &**module, target, &**kernel)).or_default().push(finding);
        }
    }
    found
}

pub(crate) fn of(report: &Report, order: Order) -> Vec<Row<'_>> {
    use Figure::{Occupancy, Registers, SharedBytes, SpillBytes, StackBytes, UnexcusedAccesses};

    let found = findings_by_kernel(report.findings.iter());
    let rows = report.readings().map(|(reading, kernel)| {
        let module = reading.module;
        let target = &reading.image.target;
        let device = reading.device();
        let all = found.get(&(module.backend, &*module.name, target, &*kernel.name));
        let findings = all.into_iter().flatten().filter(|it| it.device.as_deref() == device);
        Row { module, target, device, kernel, findings: findings.copied().collect() }
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| &row.kernel.name);
    let mut by = |figure| rows.sort_by_cached_key(|row| Reverse(row.badness(figure)));
    match order {
        Order::Name => {}
        Order::Registers => by(Registers),
        Order::Spills => by(SpillBytes),
        Order::Stack => by(StackBytes),
        Order::Shared => by(SharedBytes),
        Order::Generic => by(UnexcusedAccesses),
        Order::Occupancy => by(Occupancy),
        Order::Worst => rows.sort_by_cached_key(|row| {
            let figures = [SpillBytes, UnexcusedAccesses, Occupancy, Registers];
            Reverse((row.level(), figures.map(|figure| row.badness(figure))))
        }),
    }
    rows
}

/// `sm_90`, or for a device's figures `compute_90 on sm_120`.
pub(crate) fn place(target: impl Display, device: Option<&str>) -> String {
    device.map_or_else(|| target.to_string(), |device| format!("{target} on {device}"))
}

/// The tools that measured for a device, each with its version.
pub(crate) fn measuring_tools(report: &Report) -> BTreeSet<&str> {
    report.readings().filter_map(|(it, _)| Some(it.measurement?.tool.as_str())).collect()
}

/// Whether `wanted` is the kernel's symbol, or its name with or without brackets and namespaces.
pub(crate) fn is_called(kernel: &Kernel, wanted: impl Fn(&str) -> bool) -> bool {
    let base = kernel.short_name().split('<').next().unwrap_or_default();
    let last = base.rsplit("::").next().unwrap_or_default();
    [&kernel.name, &kernel.symbol, kernel.short_name(), base, last].into_iter().any(&wanted)
        || wanted(&kernel.display_name())
        || wanted(&shorten(&kernel.name))
}

#[derive(Args, Default)]
#[command(next_help_heading = "Filters")]
pub(crate) struct Filter {
    /// Only kernels whose name or symbol matches
    #[arg(long, value_name = "GLOB")]
    kernel: Option<Pattern>,
    /// Only modules whose name or source matches
    #[arg(long, value_name = "GLOB")]
    module: Option<Pattern>,
    /// Only targets that match, such as `sm_8*`
    #[arg(long, value_name = "GLOB")]
    arch: Option<Pattern>,
    /// Only this backend
    #[arg(long)]
    backend: Option<Backend>,
    /// Only what violates this rule, waived or not
    #[arg(long)]
    pub(crate) rule: Option<Rule>,
    /// Only kernels that have a finding
    #[arg(long)]
    flagged: bool,
    /// Only what an override or the baseline waives, in place of the findings
    #[arg(long)]
    pub(crate) waived: bool,
}

impl Filter {
    pub(crate) fn apply(&self, report: &mut Report) {
        let Report { modules, findings, waived, .. } = report;
        let has_rule = |finding: &Finding| self.rule.is_none_or(|rule| rule == finding.rule);
        findings.retain(|finding| has_rule(finding) && !self.waived);
        waived.retain(|waived| has_rule(&waived.finding));
        let of_waived = waived.iter().map(|waived| &waived.finding);
        // A kernel whose finding is waived still breaks its rule.
        let found = if self.waived || self.rule.is_some() && !self.flagged {
            findings_by_kernel(findings.iter().chain(of_waived))
        } else {
            findings_by_kernel(findings.iter())
        };
        modules.retain(|module| {
            self.backend.is_none_or(|backend| backend == module.backend)
                && [&module.name, &module.source].iter().any(|it| allows(self.module.as_ref(), it))
        });
        for Module { backend, name, images, .. } in &mut *modules {
            images.retain(|image| allows(self.arch.as_ref(), &image.target.to_string()));
            for Image { target, kernels, measurements, .. } in images {
                let is_kept = |kernel: &Kernel| {
                    let has_findings =
                        || found.contains_key(&(*backend, name, target, &kernel.name));
                    is_called(kernel, |name| allows(self.kernel.as_ref(), name))
                        && (!(self.flagged || self.waived || self.rule.is_some()) || has_findings())
                };
                kernels.retain(is_kept);
                for it in measurements {
                    it.kernels.retain(is_kept);
                }
            }
        }
        let is_kept = self.keeps_findings_of(modules);
        findings.retain(&is_kept);
        waived.retain(|waived| is_kept(&waived.finding));
    }

    /// A finding is kept if its kernel is, or, if it has no kernel, if its module is.
    fn keeps_findings_of(&self, modules: &[Module]) -> impl Fn(&Finding) -> bool {
        let mut kept = std::collections::HashSet::new();
        for module in modules {
            for image in &module.images {
                let kernels = image.kernels.iter().map(|kernel| Some(kernel.name.clone()));
                for kernel in kernels.chain(self.kernel.is_none().then_some(None)) {
                    kept.insert((
                        module.backend,
                        module.name.clone(),
                        image.target.clone(),
                        kernel,
                    ));
                }
            }
        }
        let is_whole = [&self.kernel, &self.module, &self.arch].iter().all(|it| it.is_none())
            && self.backend.is_none();
        move |finding| {
            let Finding { backend, module, target, kernel, .. } = finding.clone();
            let key = || Some((backend?, module?, target?, kernel));
            is_whole || key().is_some_and(|key| kept.contains(&key))
        }
    }
}

fn allows(pattern: Option<&Pattern>, text: &str) -> bool {
    pattern.is_none_or(|pattern| pattern.matches(text) || pattern.as_str() == text)
}
