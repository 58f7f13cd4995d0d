//! The extra work that a tool such as `cargo kernelsmith` can ask of a build.

use kernelsmith_compile::Built;
use kernelsmith_config::Config;
use kernelsmith_config::plan::{Kind, Plan, Unit};
use kernelsmith_lint::{Baseline, LintInput, Verdict};
use kernelsmith_model::protocol::Task;
use kernelsmith_model::{Report, Result};

use super::trials::TrialRunner;
use super::{Pipeline, lint_input};

impl Pipeline<'_> {
    /// Runs the task that a tool has requested, and writes a separate report with its result.
    pub(super) fn answer(
        &self,
        config: &Config,
        plan: &Plan,
        baseline: Option<&Baseline>,
        built: &Built,
    ) -> Result<()> {
        match &config.task {
            Some(Task::Try { build, backend, module, target, trials, answer })
                if *build == config.name =>
            {
                let is_meant = |unit: &&Unit| unit.backend == *backend && unit.name == *module;
                let Some(unit) = plan.units.iter().find(is_meant) else { return Ok(()) };
                let context = self.context.afresh();
                let own = Config::load(&context, build, self.policy_file, self.settings)?;
                let linked_with = linked_with(unit, plan, built);
                let outputs = &self.outputs;
                let runner =
                    TrialRunner { context, config: own, outputs, unit, linked_with, target };
                let mut report = runner.run(trials)?;
                for trial in &mut report.modules {
                    // Overrides select the module by its real name, and not by the trial's.
                    let name = std::mem::replace(&mut trial.name, module.clone());
                    kernelsmith_lint::settle_launches(config, [&mut *trial]);
                    trial.name = name;
                }
                super::write_report(answer, &report)
            }
            Some(Task::Judge { build, modules, answer }) if *build == config.name => {
                let mut modules = modules.clone();
                kernelsmith_lint::settle_launches(config, &mut modules);
                let Verdict { findings, waived, notices } = kernelsmith_lint::judge(LintInput {
                    baseline,
                    ..lint_input(config, built, &modules)
                });
                let report = Report { modules, findings, waived, notices, ..Report::new() };
                super::write_report(answer, &report)
            }
            _ => Ok(()),
        }
    }
}

/// The other sources of the device link that `unit` is in, if there is one.
fn linked_with<'a>(unit: &Unit, plan: &'a Plan, built: &Built) -> Option<Vec<&'a Unit>> {
    let linkage = built.linkages.get(&unit.backend)?;
    if unit.kind != Kind::Linked || linkage.objects.is_empty() {
        return None;
    }
    let is_other = |other: &&Unit| {
        other.kind == Kind::Linked && other.backend == unit.backend && other.name != unit.name
    };
    Some(plan.units.iter().filter(is_other).collect())
}
