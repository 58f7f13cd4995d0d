//! Findings as messages: grouped and cut short, so that hundreds of them can still be read.

use std::collections::HashMap;
use std::path::Path;

use kernelsmith_context::{Workspace, files};
use kernelsmith_model::diagnostic::{Diagnostic, Excerpt, Severity};
use kernelsmith_model::text::{self, without_bom};
use kernelsmith_model::{
    Finding, Level, Related, Rule, SortedMap, base_name, limits, short_name, shorten, sorted,
};

/// Groups that are shown with their source line and their hint. The next ones get a line each.
const IN_FULL: usize = 12;
const IN_BRIEF: usize = 24;
/// Other members that are named under a group.
const MEMBERS: usize = 4;

/// The messages for the findings at one level.
pub struct Messages {
    pub diagnostics: Vec<Diagnostic>,
    /// How many findings there are, by rule: "3 findings (2 register-spill, 1 registers)".
    pub count: String,
    /// Whether some findings have no message of their own.
    pub is_abridged: bool,
}

/// `findings` are sorted, worst first.
pub fn show(workspace: &Workspace, findings: &[Finding], level: Level) -> Messages {
    let mut at_level = Vec::new();
    for finding in findings {
        if finding.level == level {
            at_level.push(finding);
        }
    }
    let groups = group(&at_level);
    let mut shown = by_priority(&groups);
    shown.truncate(IN_FULL + IN_BRIEF);
    let (in_full, in_brief) = shown.split_at_mut(groups.len().min(IN_FULL));
    sorted::sort(in_full);
    sorted::sort(in_brief);

    let mut diagnostics = Vec::new();
    for &at in &*in_full {
        diagnostics.push(with_excerpt(workspace, full(workspace, &groups[at])));
    }
    for &at in &*in_brief {
        diagnostics.push(brief(&groups[at]));
    }
    Messages { diagnostics, count: count(&at_level), is_abridged: in_full.len() < at_level.len() }
}

/// What the findings of one group have in common.
#[derive(PartialEq, Eq, Hash)]
struct GroupKey<'a> {
    rule: Rule,
    /// The kernel's name without template arguments or, if there is no kernel, the message. Empty if
    /// the line alone counts.
    subject: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
}

/// The same finding on several targets, or in several instances of one template or variant.
fn group<'a>(findings: &[&'a Finding]) -> Vec<Vec<&'a Finding>> {
    let mut groups = Vec::<Vec<_>>::new();
    let mut indices = HashMap::new();
    for &finding in findings {
        let subject = match &finding.kernel {
            Some(_) if finding.rule.is_about_lines() && finding.line.is_some() => "",
            Some(kernel) => base_name(kernel),
            None => &finding.message,
        };
        let key = GroupKey {
            rule: finding.rule,
            subject,
            file: finding.file.as_deref(),
            line: finding.line,
        };
        let at = *indices.entry(key).or_insert(groups.len());
        if at == groups.len() {
            groups.push(Vec::new());
        }
        groups[at].push(finding);
    }
    groups
}

/// The indices of `groups`, with the worst of every rule before the second worst of any.
fn by_priority(groups: &[Vec<&Finding>]) -> Vec<usize> {
    let mut counts = SortedMap::<Rule, usize>::new();
    let mut ranks = Vec::new();
    for group in groups {
        let count = counts.entry(group[0].rule).or_default();
        ranks.push(*count);
        *count += 1;
    }
    let mut indices: Vec<usize> = (0..groups.len()).collect();
    sorted::sort_by_key(&mut indices, |&at| ranks[at]);
    indices
}

fn count(findings: &[&Finding]) -> String {
    let mut by_rule = Vec::new();
    for same in findings.chunk_by(|a, b| a.rule == b.rule) {
        by_rule.push(format!("{} {}", same.len(), same[0].rule));
    }
    let noun = if findings.len() == 1 { "finding" } else { "findings" };
    format!("{} {noun} ({})", findings.len(), by_rule.join(", "))
}

fn heading(finding: &Finding, title: String) -> Diagnostic {
    let severity = if finding.level == Level::Deny { Severity::Error } else { Severity::Warning };
    Diagnostic::new(severity, finding.rule.as_str(), title)
}

fn brief(group: &[&Finding]) -> Diagnostic {
    let worst = group[0];
    let place = worst.location().map(|location| format!("{location}: ")).unwrap_or_default();
    let more =
        if group.len() > 1 { format!(" (and {} like it)", group.len() - 1) } else { String::new() };
    heading(worst, format!("{place}{}{more}", worst.message))
}

fn full(workspace: &Workspace, group: &[&Finding]) -> Diagnostic {
    let worst = group[0];
    let mut diagnostic = heading(worst, worst.message.clone());
    diagnostic.location = worst.location();
    if let Some(related @ Related { location, .. }) = &worst.related
        && let Some(excerpt) = excerpt(&workspace.resolve(&location.file), location.line)
    {
        diagnostic.related = Some((related.clone(), excerpt));
    }
    if let Some(help) = &worst.help {
        diagnostic.helps.push(help.clone());
    }
    if let (Some(file), None) = (&worst.file, worst.line) {
        diagnostic.notes.push(format!("in {file}"));
    }
    if group.len() > 1 {
        diagnostic.notes.push(note_on_members(worst, &group[1..]));
    }
    if let Some(note) = note_on_level(worst) {
        diagnostic.notes.push(note);
    }
    diagnostic
}

fn note_on_members(worst: &Finding, others: &[&Finding]) -> String {
    let (named, unnamed) = others.split_at(others.len().min(MEMBERS));
    let mut members = Vec::new();
    for other in named {
        members.push(member(worst, other));
    }
    if !unnamed.is_empty() {
        members.push(format!("and {} more", unnamed.len()));
    }
    format!("{} in all; also {}", 1 + others.len(), members.join(", "))
}

/// Which setting gave the finding its level. A plain warning needs no such note.
fn note_on_level(finding: &Finding) -> Option<String> {
    let set_by = &finding.set_by;
    let reason = finding.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    if let Some(why) = &finding.capped {
        Some(format!("denied by {set_by}{reason}, but only a warning: {why}"))
    } else if finding.level == Level::Deny {
        Some(format!("denied by {set_by}{reason}"))
    } else if reason.is_empty() {
        None
    } else {
        Some(format!("set by {set_by}{reason}"))
    }
}

/// How `other` differs from the worst of its group: "`scale<half>` on `sm_80` (96)".
fn member(worst: &Finding, other: &Finding) -> String {
    let mut parts = Vec::new();
    if let Some(kernel) = &other.kernel
        && other.kernel != worst.kernel
    {
        parts.push(format!("`{}`", shorten(short_name(kernel))));
    }
    if let Some(module) = &other.module
        && other.module != worst.module
    {
        parts.push(format!("in {module}"));
    }
    if let Some(device) = &other.device {
        parts.push(format!("on {device}"));
    } else if let Some(target) = &other.target {
        parts.push(format!("on {target}"));
    }
    if let Some(value) = other.value {
        parts.push(format!("({value})"));
    }
    parts.join(" ")
}

/// Adds the source line that `diagnostic` points at, if the file can be read.
pub fn with_excerpt(workspace: &Workspace, mut diagnostic: Diagnostic) -> Diagnostic {
    let Some(location) = &diagnostic.location else { return diagnostic };
    let file = workspace.resolve(&location.file);
    if diagnostic.excerpt.is_none() {
        diagnostic.excerpt = excerpt(&file, location.line);
    }
    if Workspace::is_generated(&location.file) {
        diagnostic.notes.push(format!("the generated source is {}", file.display()));
    }
    diagnostic
}

fn excerpt(file: &Path, line: u32) -> Option<Excerpt> {
    let text = text::lossy(files::read(file, limits::SOURCE_BYTES).ok()?);
    without_bom(&text).lines().nth(line.checked_sub(1)? as usize).map(Excerpt::of_line)
}
