//! Compares a kernel's figures with the limits of the rules.

use std::collections::BTreeMap;

use super::missing;
use crate::lint::ledger::{Disposition, Ledger};
use crate::lint::rules::{self, Breach, Check, Excess};
use crate::lint::setting::Setting;
use crate::lint::subject::Subject;
use crate::model::{Figure, Finding, Kernel, Level, Rule, Waiver};

/// The figures that were reported as worse than in the baseline, each with the finding's level.
pub(in crate::lint) type ReportedLevels = BTreeMap<Figure, Level>;

pub(in crate::lint) fn check(
    subject: &Subject<'_>,
    kernel: &Kernel,
    ledger: &mut Ledger<'_>,
) -> ReportedLevels {
    let mut reported = ReportedLevels::new();
    for &rule in Rule::ALL {
        let Check::Figures { figures, explain } = rules::definition(rule).check else { continue };
        let setting = subject.setting(rule);
        let figures = figures(&setting.lint);
        if kernel.figure(figures[0]).is_none() {
            missing::report(rule, figures[0], subject, &setting, ledger);
        }
        for &figure in figures {
            let Some(value) = kernel.figure(figure) else { continue };
            let before = subject.figures_before().and_then(|before| before.get(&figure).copied());
            let comparison = Comparison { subject, kernel, rule, explain, figure, value, before };
            let Some((finding, disposition)) = comparison.weigh(&setting) else { continue };
            if before.is_some() && !matches!(disposition, Disposition::Waived(_)) {
                reported.insert(figure, finding.level);
            }
            ledger.add(finding, disposition);
        }
    }
    reported
}

/// One figure of one kernel, under one rule.
struct Comparison<'a> {
    subject: &'a Subject<'a>,
    kernel: &'a Kernel,
    rule: Rule,
    explain: fn(&Excess<'_>) -> Breach,
    figure: Figure,
    value: u32,
    before: Option<u32>,
}

impl Comparison<'_> {
    fn weigh(&self, setting: &Setting<'_>) -> Option<(Finding, Disposition)> {
        let Some(mut finding) = self.excess(setting) else {
            let reason = Some(setting.reason?.to_owned());
            let waived = self.excess(&self.subject.general_setting(self.rule))?;
            return Some((Finding { reason, ..waived }, Disposition::Waived(Waiver::Override)));
        };
        let disposition = match self.before {
            None => Disposition::Counts,
            Some(before) if self.figure.worsening(before, self.value) == 0 => {
                Disposition::Waived(Waiver::Baseline)
            }
            Some(before) => {
                finding.message =
                    format!("{} (baseline {before} → {})", finding.message, self.value);
                Disposition::of_difference(self.subject.has_other_tool())
            }
        };
        Some((finding, disposition))
    }

    /// The finding, if the rule is on and the figure is beyond its limit.
    fn excess(&self, setting: &Setting<'_>) -> Option<Finding> {
        let Self { subject, kernel, figure, value, before, .. } = *self;
        let limit = setting.limit;
        (setting.level > Level::Allow && figure.worsening(limit, value) > 0).then(|| {
            let (reading, target) = (subject.reading, &subject.reading.image.target);
            let breach = (self.explain)(&Excess { kernel, reading, target, figure, value, limit });
            let finding = subject.finding(self.rule, setting, breach);
            Finding { value: Some(value), limit: Some(limit), before, ..finding }
        })
    }
}
