//! Findings as a code host shows them: each at a line of a file in the repository.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Component, Path, PathBuf};

use kernelsmith::Backend;
use kernelsmith::report::Finding;

use super::Page;
use super::messages::{self, Message};

pub(super) struct Alert<'a> {
    /// The first of the findings that the alert stands for.
    pub(super) finding: &'a Finding,
    pub(super) message: String,
    /// From the repository's root.
    pub(super) file: PathBuf,
    pub(super) line: u32,
    /// Likewise the file of the finding's related line, if that is in the repository.
    pub(super) related_file: Option<PathBuf>,
}

pub(super) fn of<'a>(page: &Page<'a>) -> Vec<Alert<'a>> {
    let is_repository = |folder: &&Path| folder.join(".git").exists();
    let repository = page.roots.root.ancestors().find(is_repository).unwrap_or(&page.roots.top);
    // A shader's line has one alert per rule, whichever targets, variants and importers found it.
    let may_join = |finding: &Finding| {
        finding.rule.is_about_lines()
            || matches!(finding.backend, Some(Backend::Vulkan | Backend::Wgsl))
    };
    let messages = messages::grouped(&page.report.findings, may_join);
    messages.iter().map(|message| alert(message, page, repository)).collect()
}

/// A finding with no line in the repository is put at the top of its module's source, or else of the
/// file that sets up the build.
fn alert<'a>(shown: &Message<'a>, page: &Page<'_>, repository: &Path) -> Alert<'a> {
    let finding = shown.finding;
    let inside = |file: &str| {
        let path = page.roots.resolve(file);
        Some(normal(&path).strip_prefix(repository).ok()?.to_owned())
    };
    let mut message = if finding.rule.is_about_lines() {
        shown.text()
    } else {
        let all = shown.others.iter().chain([&finding]);
        Vec::from_iter(all.map(|finding| &*finding.message).collect::<BTreeSet<_>>()).join("\n")
    };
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
    if let Some(related) = messages::related(finding) {
        write!(message, "\nnote: {related}").ok();
    }
    if let Some(help) = &finding.help {
        write!(message, "\nhelp: {help}").ok();
    }
    let related_file = finding.related.as_ref().and_then(|related| inside(&related.location.file));
    Alert { finding, message, file, line, related_file }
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
