//! Collects findings as the checks make them, and lowers `deny` to `warn` where it is capped.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::notices::Notices;
use super::{LintInput, Verdict};
use crate::model::{CompilerWarning, Finding, Level, Location, Rule, Waived, Waiver};

/// Whether a finding counts at its level, only warns, or is suppressed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Disposition {
    Counts,
    /// The finding counts, but at `warn` at most, for this reason.
    OnlyWarns(&'static str),
    Waived(Waiver),
}

impl Disposition {
    /// For a difference from the baseline, which another version of the tool may have caused.
    pub(super) const fn of_difference(has_other_tool: bool) -> Self {
        if has_other_tool {
            Self::OnlyWarns("the baseline is from another compiler")
        } else {
            Self::Counts
        }
    }
}

pub(super) struct Ledger<'a> {
    input: LintInput<'a>,
    pub(super) notices: Notices,
    verdict: Verdict,
    said: BTreeSet<(Rule, Level, Option<Location>, String)>,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(input: LintInput<'a>) -> Self {
        let (notices, verdict, said) = Default::default();
        Self { input, notices, verdict, said }
    }

    pub(super) fn add(&mut self, mut finding: Finding, disposition: Disposition) {
        let own_cap = match disposition {
            Disposition::Waived(by) => return self.verdict.waived.push(Waived { by, finding }),
            Disposition::OnlyWarns(why) => Some(why),
            Disposition::Counts if is_compiler_note(&finding) => {
                Some("the compiler did not call it a warning")
            }
            Disposition::Counts => None,
        };
        if let Some(why) =
            own_cap.or(self.input.policy.capped).filter(|_| finding.level == Level::Deny)
        {
            (finding.level, finding.capped) = (Level::Warn, Some(why.to_owned()));
        }
        self.verdict.findings.push(finding);
    }

    /// For a finding that many modules or targets may repeat, as they do a header's warning.
    pub(super) fn add_once(&mut self, finding: Finding, disposition: Disposition) {
        let level = if matches!(disposition, Disposition::Waived(_)) {
            Level::Allow
        } else {
            finding.level
        };
        if self.said.insert((finding.rule, level, finding.location(), finding.message.clone())) {
            self.add(finding, disposition);
        }
    }

    pub(super) fn close(mut self) -> Verdict {
        self.verdict.findings.sort_by_key(|finding| {
            let reference = finding.before.or(finding.limit).unwrap_or(0);
            let excess = finding.value.unwrap_or(0).abs_diff(reference);
            (Reverse(finding.level), finding.rule, Reverse(excess))
        });
        Verdict { notices: self.notices.finish(self.input), ..self.verdict }
    }
}

fn is_compiler_note(finding: &Finding) -> bool {
    finding.rule == Rule::CompilerWarning && finding.message.starts_with(CompilerWarning::NOTE)
}
