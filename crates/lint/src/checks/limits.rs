//! Compares a kernel's figures with the limits of the rules.

use kernelsmith_model::{Figure, Finding, Kernel, Level, Rule, SortedMap, Waiver};

use super::{missing, sites};
use crate::baseline::{Record, RecordedKernel};
use crate::breach::{Breach, Excess};
use crate::definition::Check;
use crate::ledger::{Disposition, Ledger};
use crate::rules;
use crate::setting::Setting;
use crate::subject::Subject;

/// The figures that were reported as worse than in the baseline, each with the finding's level.
pub(crate) type ReportedLevels = SortedMap<Figure, Level>;

pub(crate) fn check(
    subject: &Subject<'_>,
    kernel: &Kernel,
    ledger: &mut Ledger<'_>,
) -> ReportedLevels {
    let mut reported = ReportedLevels::new();
    for &rule in Rule::ALL {
        let Check::Figures { figures, explain } = rules::definition(rule).check else { continue };
        let setting = subject.setting(rule);
        let figures = figures(&setting.lint);
        if let Some(figure) = lacking(kernel, figures[0]) {
            missing::report(rule, figure, kernel, subject, &setting, ledger);
        }
        for &figure in figures {
            let Some(total) = lower_bound(figure, &|figure| kernel.figure(figure)) else {
                continue;
            };
            let before =
                lower_bound(figure, &|figure| subject.recorded()?.figures.get(&figure).copied());
            for (setting, kernel) in &sites::by_setting(subject, kernel, rule, figure) {
                let comparison =
                    Comparison { subject, kernel, rule, explain, figure, total, before };
                let Some((finding, disposition)) = comparison.weigh(setting) else { continue };
                if before.is_some() && !matches!(disposition, Disposition::Waived(_)) {
                    reported.insert(figure, finding.level);
                }
                ledger.add(finding, disposition);
            }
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

/// `figure` or its [flag](unbounded_flag), if the kernel does not have it.
fn lacking(kernel: &Kernel, figure: Figure) -> Option<Figure> {
    if kernel.figure(figure).is_none() {
        return Some(figure);
    }
    let flag = unbounded_flag(figure)?;
    kernel.figure(flag).is_none().then_some(flag)
}

/// The value of `figure`, or 0 if all that is known of it is that it has no bound.
fn lower_bound(figure: Figure, value_of: &dyn Fn(Figure) -> Option<u32>) -> Option<u32> {
    if let Some(value) = value_of(figure) {
        return Some(value);
    }
    let is_unbounded = value_of(unbounded_flag(figure)?) == Some(1);
    is_unbounded.then_some(0)
}

/// One figure of one kernel, under one rule.
struct Comparison<'a> {
    subject: &'a Subject<'a>,
    /// The kernel, or the part of it that the setting applies to.
    kernel: &'a Kernel,
    rule: Rule,
    explain: fn(&Excess<'_>) -> Breach,
    figure: Figure,
    /// The whole kernel's figure, which is what the baseline records.
    total: u32,
    before: Option<u32>,
}

impl Comparison<'_> {
    fn weigh(&self, setting: &Setting<'_>) -> Option<(Finding, Disposition)> {
        let Some(mut finding) = self.excess(setting) else {
            // An override has let the figure pass. It is listed if it would not pass without.
            let reason = Some(setting.reason?.to_owned());
            let waived = self.excess(&self.subject.general_setting(self.rule))?;
            return Some((Finding { reason, ..waived }, Disposition::Waived(Waiver::Override)));
        };
        let disposition = match self.before {
            None => self.subject.as_unrecorded(self.accepted_elsewhere(setting.limit)),
            Some(_) if self.is_unbounded() && !self.is_unbounded_in(self.subject.recorded()) => {
                Disposition::Counts
            }
            Some(before) if self.figure.worsening(before, self.total) == 0 => {
                Disposition::Waived(Waiver::Baseline)
            }
            Some(before) => {
                finding.message =
                    format!("{} (baseline {before} → {})", finding.message, self.total);
                let was_accepted = self.figure.worsening(setting.limit, before) > 0
                    || self.is_unbounded_in(self.subject.recorded());
                if was_accepted { self.subject.as_grown() } else { Disposition::Counts }
            }
        };
        Some((finding, disposition))
    }

    fn is_unbounded(&self) -> bool {
        unbounded_flag(self.figure).and_then(|flag| self.kernel.figure(flag)) == Some(1)
    }

    fn is_unbounded_in(&self, recorded: Option<RecordedKernel<'_>>) -> bool {
        unbounded_flag(self.figure).and_then(|flag| recorded?.figures.get(&flag)) == Some(&1)
    }

    /// The record of another target on which this kernel is beyond `limit` too.
    fn accepted_elsewhere(&self, limit: u32) -> Option<&Record<'_>> {
        self.subject.records.elsewhere.iter().find(|record| {
            let recorded = record.kernel(self.kernel);
            let value = recorded.and_then(|kernel| kernel.figures.get(&self.figure));
            let is_beyond = value.is_some_and(|&value| self.figure.worsening(limit, value) > 0);
            self.is_unbounded_in(recorded) || (is_beyond && !self.is_unbounded())
        })
    }

    /// The finding, if the rule is on and the figure is beyond its limit.
    fn excess(&self, setting: &Setting<'_>) -> Option<Finding> {
        let Self { subject, kernel, figure, before, .. } = *self;
        let kernel = &*sites::counted(kernel, figure, setting);
        let value = lower_bound(figure, &|figure| kernel.figure(figure))?;
        let limit = setting.limit;
        let is_beyond = figure.worsening(limit, value) > 0 || self.is_unbounded();
        if setting.level == Level::Allow || !is_beyond {
            return None;
        }
        let reading = subject.reading;
        let target = &reading.image.target;
        let breach = (self.explain)(&Excess { kernel, reading, target, figure, value, limit });
        let finding = subject.finding(self.rule, setting, breach);
        let loop_depth = match figure {
            Figure::SpillBytes => kernel.spill_depth(),
            Figure::LoopAccesses => kernel.loop_sites.first().map(|site| site.depth),
            _ => None,
        };
        Some(Finding { value: Some(value), limit: Some(limit), before, loop_depth, ..finding })
    }
}
