//! Collects findings as the checks make them, and lowers `deny` to `warn` where it is capped.

use std::cmp::Reverse;

use kernelsmith_model::{
    CompilerWarning, Finding, Level, Location, Rule, SortedSet, Waived, Waiver, sorted,
};

use crate::notices::Notices;
use crate::{LintInput, Verdict};

/// Whether a finding counts at its level, only warns, or is suppressed.
pub(crate) enum Disposition {
    Counts,
    /// The baseline's origin may explain the finding, in this way. The finding only warns, unless
    /// the policy is strict.
    Excusable(String),
    Waived(Waiver),
}

pub(crate) struct Ledger<'a> {
    input: LintInput<'a>,
    pub notices: Notices,
    verdict: Verdict,
    said: SortedSet<(Rule, Level, Option<Location>, String)>,
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(input: LintInput<'a>) -> Self {
        let (notices, verdict, said) = Default::default();
        Self { input, notices, verdict, said }
    }

    pub(crate) fn add(&mut self, finding: Finding, disposition: Disposition) {
        match disposition {
            Disposition::Waived(by) => self.verdict.waived.push(Waived { by, finding }),
            counted => self.verdict.findings.push(self.capped(finding, &counted)),
        }
    }

    /// For a finding that many modules or targets may repeat, as they do a header's warning.
    pub(crate) fn add_once(&mut self, finding: Finding, disposition: Disposition) {
        let level = match disposition {
            Disposition::Waived(_) => Level::Allow,
            _ => self.capped(finding.clone(), &disposition).level,
        };
        if self.said.insert((finding.rule, level, finding.location(), finding.message.clone())) {
            self.add(finding, disposition);
        }
    }

    fn capped(&self, mut finding: Finding, disposition: &Disposition) -> Finding {
        let policy = self.input.policy;
        let why = match disposition {
            Disposition::Excusable(why) if !policy.is_strict => Some(&**why),
            _ if is_compiler_note(&finding) => Some("the compiler did not call it a warning"),
            _ => policy.capped,
        };
        if let Some(why) = why.filter(|_| finding.level == Level::Deny) {
            (finding.level, finding.capped) = (Level::Warn, Some(why.to_owned()));
        }
        finding
    }

    pub(crate) fn close(mut self) -> Verdict {
        sorted::sort_by_key(&mut self.verdict.findings, |finding| {
            let reference = finding.before.or(finding.limit).unwrap_or(0);
            let excess = finding.value.unwrap_or(0).abs_diff(reference);
            // What may be in a loop comes before what is not.
            let depth = finding.loop_depth.map_or(1, |depth| depth.saturating_mul(2));
            (Reverse(finding.level), finding.rule, Reverse(depth), Reverse(excess))
        });
        let mut notices = self.notices.finish(self.input, &self.verdict.findings);
        if let Some(baseline) = self.input.baseline
            && !self.input.policy.is_dependency
        {
            notices.extend(baseline.covered_by_chance(&self.verdict.waived));
        }
        Verdict { notices, ..self.verdict }
    }
}

fn is_compiler_note(finding: &Finding) -> bool {
    finding.rule == Rule::CompilerWarning && finding.message.starts_with(CompilerWarning::NOTE)
}
