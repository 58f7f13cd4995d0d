//! Collects findings as the checks make them, and lowers `deny` to `warn` where it is capped.

use std::cmp::Reverse;
use std::collections::HashSet;

use kernelsmith_model::{CompilerWarning, Finding, Level, Location, Rule, Waived, Waiver, sorted};

use crate::input::LintInput;
use crate::notices::{self, Notices};

#[derive(Debug, Default)]
pub struct Verdict {
    /// Worst first.
    pub findings: Vec<Finding>,
    pub waived: Vec<Waived>,
    pub notices: Vec<String>,
}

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
    /// The findings that were given to [`add_once`](Self::add_once).
    seen: HashSet<FindingKey>,
}

/// Two findings that agree in these say the same to the user.
#[derive(PartialEq, Eq, Hash)]
struct FindingKey {
    rule: Rule,
    /// As it is reported: `Allow` if it is waived.
    level: Level,
    location: Option<Location>,
    message: String,
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(input: LintInput<'a>) -> Self {
        Self {
            input,
            notices: Notices::default(),
            verdict: Verdict::default(),
            seen: HashSet::new(),
        }
    }

    pub(crate) fn add(&mut self, finding: Finding, disposition: Disposition) {
        match disposition {
            Disposition::Counts => self.verdict.findings.push(self.capped(finding, None)),
            Disposition::Excusable(why) => {
                self.verdict.findings.push(self.capped(finding, Some(&why)));
            }
            Disposition::Waived(by) => self.verdict.waived.push(Waived { by, finding }),
        }
    }

    /// For a finding that many modules or targets may repeat, as they do a header's warning.
    pub(crate) fn add_once(&mut self, finding: Finding, disposition: Disposition) {
        let level = match &disposition {
            Disposition::Counts => self.capped(finding.clone(), None).level,
            Disposition::Excusable(why) => self.capped(finding.clone(), Some(why)).level,
            Disposition::Waived(_) => Level::Allow,
        };
        let location = finding.location();
        let key =
            FindingKey { rule: finding.rule, level, location, message: finding.message.clone() };
        if self.seen.insert(key) {
            self.add(finding, disposition);
        }
    }

    /// Lowers a finding that is denied to a warning, if it has an `excuse` or the policy is capped.
    fn capped(&self, mut finding: Finding, excuse: Option<&str>) -> Finding {
        let policy = self.input.policy;
        let why = if excuse.is_some() && !policy.is_strict {
            excuse
        } else if is_compiler_note(&finding) {
            Some("the compiler did not call it a warning")
        } else {
            policy.capped
        };
        if let Some(why) = why
            && finding.level == Level::Deny
        {
            finding.level = Level::Warn;
            finding.capped = Some(why.to_owned());
        }
        finding
    }

    pub(crate) fn close(self) -> Verdict {
        let Verdict { mut findings, waived, .. } = self.verdict;
        sorted::sort_by_key(&mut findings, |finding| {
            let reference = finding.before.or(finding.limit).unwrap_or(0);
            let excess = finding.value.unwrap_or(0).abs_diff(reference);
            // What may be in a loop comes before what is not.
            let depth = finding.loop_depth.map_or(1, |depth| depth.saturating_mul(2));
            (Reverse(finding.level), finding.rule, Reverse(depth), Reverse(excess))
        });
        let mut notices = self.notices.finish(self.input, &findings);
        if let Some(baseline) = self.input.baseline
            && !self.input.policy.is_dependency
        {
            notices.append(&mut notices::covered_by_chance(baseline, &waived));
        }
        Verdict { findings, waived, notices }
    }
}

fn is_compiler_note(finding: &Finding) -> bool {
    finding.rule == Rule::CompilerWarning && finding.message.starts_with(CompilerWarning::NOTE)
}
