//! A report as rows: each kernel on each target, with what was found about it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;

use clap::ValueEnum;
use kernelsmith::report::{Figure, Finding, Kernel, Module};
use kernelsmith::{Backend, Level, Report, Target};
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
        let mut rules: Vec<_> = self.findings.iter().map(|finding| finding.rule.as_str()).collect();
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

pub(crate) fn findings_by_kernel<'a>(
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
    let mut rows = Vec::new();
    for (reading, kernel) in report.readings() {
        let module = reading.module;
        let target = &reading.image.target;
        let device = reading.device();
        let key = (module.backend, &*module.name, target, &*kernel.name);
        let mut findings = found.get(&key).cloned().unwrap_or_default();
        findings.retain(|finding| finding.device.as_deref() == device);
        rows.push(Row { module, target, device, kernel, findings });
    }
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
    report.readings().filter_map(|(reading, _)| Some(reading.measurement?.tool.as_str())).collect()
}

/// Whether `wanted` is the kernel's symbol, or its name with or without brackets and namespaces.
pub(crate) fn is_called(kernel: &Kernel, wanted: impl Fn(&str) -> bool) -> bool {
    let base = kernel.short_name().split('<').next().unwrap_or_default();
    let last = base.rsplit("::").next().unwrap_or_default();
    [&kernel.name, &kernel.symbol, kernel.short_name(), base, last].into_iter().any(&wanted)
        || wanted(&kernel.display_name())
        || wanted(&shorten(&kernel.name))
}
