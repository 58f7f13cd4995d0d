//! The findings as they are shown. A rule about lines has one message for a line, however many
//! kernels have it.

use std::collections::HashMap;

use kernelsmith::report::Finding;

pub(super) struct Message<'a> {
    pub(super) finding: &'a Finding,
    /// The later findings that it stands for too.
    pub(super) others: Vec<&'a Finding>,
}

impl Message<'_> {
    pub(super) fn text(&self) -> String {
        match self.others.len() {
            0 => self.finding.message.clone(),
            count => format!("{} (and {count} like it)", self.finding.message),
        }
    }
}

pub(super) fn of(findings: &[Finding]) -> Vec<Message<'_>> {
    grouped(findings, |finding| finding.rule.is_about_lines())
}

/// Joins those of one line, rule and level that `may_join`.
pub(super) fn grouped(findings: &[Finding], may_join: fn(&Finding) -> bool) -> Vec<Message<'_>> {
    let mut messages = Vec::<Message<'_>>::new();
    let mut places = HashMap::new();
    for finding in findings {
        let place = match finding.location() {
            Some(location) if may_join(finding) => {
                *places.entry((location, finding.rule, finding.level)).or_insert(messages.len())
            }
            _ => messages.len(),
        };
        match messages.get_mut(place) {
            Some(message) => message.others.push(finding),
            None => messages.push(Message { finding, others: Vec::new() }),
        }
    }
    messages
}

/// The other line that `finding` shows, with what that has to do with it.
pub(super) fn related(finding: &Finding) -> Option<String> {
    let related = finding.related.as_ref()?;
    Some(format!("{}: {}", related.location, related.label))
}
