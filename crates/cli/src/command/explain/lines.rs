//! What the rules about lines say of one kernel.

use std::collections::HashMap;

use kernelsmith::report::{Finding, MemorySpace};

use super::ChosenKernel;
use crate::format::table::{Cell, Table};
use crate::format::text;
use crate::project::ReportRoots;

/// The kernel's findings, the waived ones included, and the cost of each of its accesses.
pub(super) fn describe(chosen: &ChosenKernel<'_>, roots: &ReportRoots) -> Vec<String> {
    let ChosenKernel { build, module, target, kernel } = *chosen;
    let is_own = |finding: &&Finding| {
        finding.rule.is_about_lines()
            && finding.kernel.as_ref() == Some(&kernel.name)
            && finding.module.as_ref() == Some(&module.name)
            && finding.target.as_ref() == Some(target)
    };
    let mut parts: Vec<_> =
        build.report.findings.iter().filter(is_own).map(text::finding).collect();
    for waived in &build.report.waived {
        if is_own(&&waived.finding) {
            parts.push(format!(
                "{}\n  note: waived by the {}",
                text::finding(&waived.finding),
                waived.by
            ));
        }
    }
    if !kernel.access_patterns.is_empty() {
        parts.push(format!("What a warp's accesses take:\n{}", patterns(chosen, roots)));
    }
    parts
}

fn patterns(chosen: &ChosenKernel<'_>, roots: &ReportRoots) -> String {
    let mut table =
        Table::default().numbers(&["takes", "least", "loops"]).words(&["access", "line", "source"]);
    let mut sources = HashMap::new();
    let mut patterns = Vec::from_iter(&chosen.kernel.access_patterns);
    patterns.sort_by_key(|pattern| &pattern.location);
    for pattern in patterns {
        let unit = if pattern.space == MemorySpace::Global { "sectors" } else { "passes" };
        let access = format!("{} {}, in {unit}", pattern.space, pattern.kind);
        let mut place = chosen.module.source.clone();
        let mut code = String::new();
        if let Some(location) = &pattern.location {
            let lines =
                sources.entry(&location.file).or_insert_with(|| roots.lines(&location.file));
            let line = (location.line as usize).checked_sub(1).and_then(|at| lines.get(at));
            place = location.to_string();
            code = line.map(|line| line.trim().to_owned()).unwrap_or_default();
        }
        let numbers = [pattern.cost, pattern.least, pattern.depth].map(Cell::new);
        table.push(numbers.into_iter().chain([access, place, code].map(Cell::new)));
    }
    text::table(&table)
}
