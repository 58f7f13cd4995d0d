//! Applies the rules that have a finding for each source line. The baseline records how many a kernel has.

use kernelsmith_model::{Figure, Finding, Kernel, Level, Rule, Waiver};

use super::limits::ReportedLevels;
use super::missing;
use crate::breach::LineBreach;
use crate::definition::{Check, LineCheck};
use crate::ledger::{Disposition, Ledger};
use crate::rules;
use crate::setting::Setting;
use crate::subject::Subject;

pub(crate) fn check(
    subject: &Subject<'_>,
    kernel: &Kernel,
    reported: &mut ReportedLevels,
    ledger: &mut Ledger<'_>,
) {
    for &rule in Rule::ALL {
        let Check::Lines(LineCheck { figure, backends, find }) = rules::definition(rule).check
        else {
            continue;
        };
        if !backends.contains(&subject.reading.module.backend) {
            continue;
        }
        let count = match kernel.figure(figure) {
            Some(0) => continue,
            Some(count) => count,
            None => {
                missing::report(rule, figure, kernel, subject, &subject.setting(rule), ledger);
                continue;
            }
        };
        let line = Line { subject, kernel, rule, figure, count };
        for breach in find(subject.reading, kernel) {
            let Some((finding, disposition)) = line.weigh(breach) else { continue };
            if !matches!(disposition, Disposition::Waived(_)) {
                reported.insert(figure, finding.level);
            }
            ledger.add(finding, disposition);
        }
    }
}

/// A line of one kernel, under one rule.
struct Line<'a> {
    subject: &'a Subject<'a>,
    kernel: &'a Kernel,
    rule: Rule,
    figure: Figure,
    /// The kernel's figure.
    count: u32,
}

impl Line<'_> {
    fn weigh(&self, breach: LineBreach) -> Option<(Finding, Disposition)> {
        let subject = self.subject;
        let setting = subject.setting_at(self.rule, breach.breach.location.as_ref());
        if !breaks(&breach, &setting) {
            // An override has let the line pass. It is listed if it would not pass without.
            let reason = Some(setting.reason?.to_owned());
            let general = subject.general_setting(self.rule);
            if !breaks(&breach, &general) {
                return None;
            }
            let waived = Finding { reason, ..self.finding(breach, &general) };
            return Some((waived, Disposition::Waived(Waiver::Override)));
        }

        let mut finding = self.finding(breach, &setting);
        let before = subject.recorded().and_then(|recorded| recorded.figures.get(&self.figure));
        let disposition = match before {
            None => {
                let accepting = subject.records.elsewhere.iter().find(|record| {
                    let recorded = record.kernel(self.kernel);
                    recorded.and_then(|kernel| kernel.figures.get(&self.figure)) > Some(&0)
                });
                subject.as_unrecorded(accepting)
            }
            Some(&before) if self.count <= before => Disposition::Waived(Waiver::Baseline),
            Some(&before) => {
                finding.message =
                    format!("{} (baseline {before} → {} such)", finding.message, self.count);
                if before > 0 { subject.as_grown() } else { Disposition::Counts }
            }
        };
        Some((finding, disposition))
    }

    fn finding(&self, breach: LineBreach, setting: &Setting<'_>) -> Finding {
        Finding {
            related: breach.related,
            value: breach.waste,
            limit: breach.waste.and(Some(setting.limit)),
            loop_depth: breach.depth,
            ..self.subject.finding(self.rule, setting, breach.breach)
        }
    }
}

fn breaks(breach: &LineBreach, setting: &Setting<'_>) -> bool {
    setting.level > Level::Allow
        && breach.waste.is_none_or(|waste| waste > setting.limit)
        && breach.depth >= setting.lint.depth
        && !(breach.may_be_meant && setting.is_default())
}
