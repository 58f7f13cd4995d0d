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
        let needed = [Some(figures[0]), unbounded_flag(figures[0])];
        if let Some(figure) = needed.into_iter().flatten().find(|it| kernel.figure(*it).is_none()) {
            missing::report(rule, figure, subject, &setting, ledger);
        }
        for &figure in figures {
            let Some(value) = lower_bound(figure, |it| kernel.figure(it)) else { continue };
            let before = lower_bound(figure, |it| subject.figures_before()?.get(&it).copied());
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

/// The figure that is 1 where `figure` is only a lower bound, and so is beyond every limit.
const fn unbounded_flag(figure: Figure) -> Option<Figure> {
    match figure {
        Figure::StackBytes => Some(Figure::DynamicStack),
        _ => None,
    }
}

/// The value of `figure`, or 0 if all that is known of it is that it has no bound.
fn lower_bound(figure: Figure, value_of: impl Fn(Figure) -> Option<u32>) -> Option<u32> {
    value_of(figure).or((unbounded_flag(figure).and_then(&value_of) == Some(1)).then_some(0))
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
            Some(_) if self.is_unbounded() && !self.was_unbounded() => {
                Disposition::of_difference(self.subject.has_other_tool())
            }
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

    fn is_unbounded(&self) -> bool {
        unbounded_flag(self.figure).and_then(|flag| self.kernel.figure(flag)) == Some(1)
    }

    fn was_unbounded(&self) -> bool {
        let before = |flag| self.subject.figures_before()?.get(&flag);
        unbounded_flag(self.figure).and_then(before) == Some(&1)
    }

    /// The finding, if the rule is on and the figure is beyond its limit.
    fn excess(&self, setting: &Setting<'_>) -> Option<Finding> {
        let Self { subject, kernel, figure, value, before, .. } = *self;
        let limit = setting.limit;
        let is_beyond = figure.worsening(limit, value) > 0 || self.is_unbounded();
        (setting.level > Level::Allow && is_beyond).then(|| {
            let (reading, target) = (subject.reading, &subject.reading.image.target);
            let breach = (self.explain)(&Excess { kernel, reading, target, figure, value, limit });
            let finding = subject.finding(self.rule, setting, breach);
            Finding { value: Some(value), limit: Some(limit), before, ..finding }
        })
    }
}
