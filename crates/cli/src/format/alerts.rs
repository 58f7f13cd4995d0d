//! Findings as a code host shows them: each at a line of a file in the repository.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Component, Path, PathBuf};

use kernelsmith::Backend;
use kernelsmith::report::Finding;

use super::Page;

pub(super) struct Alert<'a> {
    /// The first of the findings that the alert stands for.
    pub(super) finding: &'a Finding,
    pub(super) message: String,
    /// From the repository's root.
    pub(super) file: PathBuf,
    pub(super) line: u32,
}

pub(super) fn of<'a>(page: &Page<'a>) -> Vec<Alert<'a>> {
    let is_repository = |folder: &&Path| folder.join(".git").exists();
    let repository = page.roots.root.ancestors().find(is_repository).unwrap_or(&page.roots.top);
    grouped(&page.report.findings)
        .iter()
        .map(|findings| alert(findings, page, repository))
        .collect()
}

/// The findings of each alert. A shader's line has one alert per rule, whichever targets, variants
/// and importers found it.
fn grouped(findings: &[Finding]) -> Vec<Vec<&Finding>> {
    let mut alerts = Vec::<Vec<_>>::new();
    let mut places = BTreeMap::new();
    for finding in findings {
        let is_shader = matches!(finding.backend, Some(Backend::Vulkan | Backend::Wgsl));
        let place = match finding.location() {
            Some(location) if is_shader => {
                *places.entry((location, finding.rule, finding.level)).or_insert(alerts.len())
            }
            _ => alerts.len(),
        };
        match alerts.get_mut(place) {
            Some(alert) => alert.push(finding),
            None => alerts.push(vec![finding]),
        }
    }
    alerts
}

/// A finding with no line in the repository is put at the top of its module's source, or else of the
/// file that sets up the build.
fn alert<'a>(findings: &[&'a Finding], page: &Page<'_>, repository: &Path) -> Alert<'a> {
    let finding = findings[0];
    let inside = |file: &str| {
        let path = page.roots.resolve(file);
        Some(normal(&path).strip_prefix(repository).ok()?.to_owned())
    };
    let messages: BTreeSet<_> = findings.iter().map(|finding| &*finding.message).collect();
    let mut message = Vec::from_iter(messages).join("\n");
    let (file, line) = if let Some(file) = finding.file.as_deref().and_then(inside) {
        (file, finding.line.unwrap_or(1).max(1))
    } else {
        if let Some(place) = super::place(finding) {
            write!(message, "\nat {place}").ok();
        }
        let module = page.report.modules.iter().find(|module| {
            Some(&module.name) == finding.module.as_ref() && Some(module.backend) == finding.backend
        });
        let has_policy = page.roots.root.join(POLICY).exists();
        let setup = || inside(if has_policy { POLICY } else { "Cargo.toml" });
        (
            module
                .and_then(|module| inside(&module.source))
                .or_else(setup)
                .unwrap_or(POLICY.into()),
            1,
        )
    };
    if let Some(help) = &finding.help {
        write!(message, "\nhelp: {help}").ok();
    }
    Alert { finding, message, file, line }
}

const POLICY: &str = "kernelsmith.toml";

/// `path` without `..`.
fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        if part != Component::ParentDir || !normal.pop() {
            normal.push(part);
        }
    }
    normal
}
