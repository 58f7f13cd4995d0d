//! Findings as messages: grouped and cut short, so that hundreds of them can still be read.

use std::collections::HashMap;
use std::path::Path;

use kernelsmith_context::{Workspace, files};
use kernelsmith_model::diagnostic::{Diagnostic, Excerpt, Severity};
use kernelsmith_model::text::{self, without_bom};
use kernelsmith_model::{
    Finding, Level, SortedSet, base_name, limits, short_name, shorten, sorted,
};

/// Groups that are shown with their source line and their hint. The next ones get a line each.
const IN_FULL: usize = 12;
const IN_BRIEF: usize = 24;
/// Other members that are named under a group.
const MEMBERS: usize = 4;

/// The messages for the findings at one level.
pub struct Messages {
    pub diagnostics: Vec<Diagnostic>,
    /// How many findings there are, by rule: "3 findings: 2 register-spill, 1 registers".
    pub count: String,
    /// Whether some findings have no message of their own.
    pub is_abridged: bool,
}

/// `findings` are sorted, worst first.
pub fn show(workspace: &Workspace, findings: &[Finding], level: Level) -> Messages {
    let findings: Vec<_> = findings.iter().filter(|finding| finding.level == level).collect();
    let groups = group(&findings);
    // The worst of every rule is shown in full before the second worst of any.
    let mut seen = HashMap::new();
    let mut ranked: Vec<_> = groups
        .iter()
        .enumerate()
        .map(|(at, group)| {
            (*seen.entry(group[0].rule).and_modify(|rank| *rank += 1).or_insert(0), at)
        })
        .collect();
    sorted::sort(&mut ranked);
    let chosen = |count| ranked.iter().take(count).map(|(_, at)| *at).collect::<SortedSet<_>>();
    let in_full = chosen(IN_FULL);
    let at_all = chosen(IN_FULL + IN_BRIEF);
    let full = in_full.iter().map(|&at| with_excerpt(workspace, full(&groups[at])));
    let brief = at_all.difference(&in_full).map(|&at| brief(&groups[at]));

    let by_rule = findings
        .chunk_by(|a, b| a.rule == b.rule)
        .map(|same| format!("{} {}", same.len(), same[0].rule));
    let noun = if findings.len() == 1 { "finding" } else { "findings" };
    Messages {
        diagnostics: full.chain(brief).collect(),
        count: format!("{} {noun} ({})", findings.len(), by_rule.collect::<Vec<_>>().join(", ")),
        is_abridged: in_full.len() < findings.len(),
    }
}

/// The same finding on several targets, or in several instances of one template or variant.
fn group<'a>(findings: &[&'a Finding]) -> Vec<Vec<&'a Finding>> {
    let mut groups = Vec::<Vec<_>>::new();
    let mut places = HashMap::new();
    for &finding in findings {
        let what = finding.kernel.as_deref().map_or(&*finding.message, base_name);
        let at = *places
            .entry((finding.rule, what, &finding.file, finding.line))
            .or_insert(groups.len());
        if at == groups.len() {
            groups.push(Vec::new());
        }
        groups[at].push(finding);
    }
    groups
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

fn full(group: &[&Finding]) -> Diagnostic {
    let worst = group[0];
    let mut diagnostic = heading(worst, worst.message.clone());
    diagnostic.location = worst.location();
    diagnostic.helps.extend(worst.help.clone());
    if let (Some(file), None) = (&worst.file, worst.line) {
        diagnostic.notes.push(format!("in {file}"));
    }
    if let others @ [_, ..] = &group[1..] {
        let named: Vec<_> = others.iter().take(MEMBERS).map(|other| member(worst, other)).collect();
        let rest = if others.len() > MEMBERS {
            format!(", and {} more", others.len() - MEMBERS)
        } else {
            String::new()
        };
        diagnostic.notes.push(format!("{} in all; also {}{rest}", group.len(), named.join(", ")));
    }
    let reason = worst.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    diagnostic.notes.extend(match (&worst.capped, worst.level) {
        (Some(why), _) => {
            Some(format!("denied by {}{reason}, but only a warning: {why}", worst.set_by))
        }
        (None, Level::Deny) => Some(format!("denied by {}{reason}", worst.set_by)),
        (None, _) if reason.is_empty() => None,
        (None, _) => Some(format!("set by {}{reason}", worst.set_by)),
    });
    diagnostic
}

/// How `other` differs from the worst of its group: "`scale<half>` on `sm_80` (96)".
fn member(worst: &Finding, other: &Finding) -> String {
    let kernel = other
        .kernel
        .as_deref()
        .filter(|_| other.kernel != worst.kernel)
        .map(|name| format!("`{}`", shorten(short_name(name))));
    let module = other
        .module
        .as_ref()
        .filter(|_| other.module != worst.module)
        .map(|name| format!("in {name}"));
    let place = other.device.clone().or_else(|| other.target.as_ref().map(ToString::to_string));
    let target = place.map(|place| format!("on {place}"));
    let value = other.value.map(|value| format!("({value})"));
    [kernel, module, target, value].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// Adds the source line that `diagnostic` points at, if the file can be read.
pub fn with_excerpt(workspace: &Workspace, mut diagnostic: Diagnostic) -> Diagnostic {
    if let (Some(location), None) = (&diagnostic.location, &diagnostic.excerpt) {
        diagnostic.excerpt = excerpt(&workspace.resolve(&location.file), location.line);
    }
    if let Some(location) =
        diagnostic.location.as_ref().filter(|at| Workspace::is_generated(&at.file))
    {
        let file = workspace.resolve(&location.file);
        diagnostic.notes.push(format!("the generated source is {}", file.display()));
    }
    diagnostic
}

fn excerpt(file: &Path, line: u32) -> Option<Excerpt> {
    let text = text::lossy(files::read(file, limits::SOURCE_BYTES).ok()?);
    without_bom(&text).lines().nth(line.checked_sub(1)? as usize).map(Excerpt::of_line)
}
