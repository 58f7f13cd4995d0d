//! Gives a module's bindings the kernels of the targets that this machine did not ask for.

use kernelsmith_backend::Job;
use kernelsmith_config::plan::{Kind, Plan, Unit};
use kernelsmith_config::{Config, TargetChoice, TargetList};
use kernelsmith_exec::{Executor, Worker};
use kernelsmith_model::{Error, Result, Target};

use crate::built::Built;
use crate::job::Runner;
use crate::tools::{Toolbox, Tools};

struct Survey<'a> {
    /// Any of its targets that are built come first.
    job: Job<'a>,
    built: Vec<Target>,
    tools: &'a Tools,
}

/// Completes the interfaces of the products of `jobs`, and notes those of the modules that have none.
pub(crate) fn all(
    plan: &Plan,
    jobs: &[Job<'_>],
    toolbox: &Toolbox,
    config: &Config,
    executor: &Executor<'_>,
    worker: &Worker<'_>,
    built: &mut Built,
) -> Result<()> {
    let mut surveys = Vec::new();
    for unit in &plan.units {
        if unit.kind == Kind::Embedded
            && unit.options.has_bindings()
            && let Some(tools) = toolbox.get(&unit.backend)
            && let Some(survey) = Survey::of(unit, jobs, tools.for_unit(unit), config)
        {
            surveys.push(survey);
        }
    }
    if surveys.is_empty() {
        return Ok(());
    }
    let runner = Runner::new(worker.context(), executor, false);
    let found = worker.each(
        &surveys,
        |survey| survey.job.unit.size,
        |worker, survey| runner.survey(&survey.job, &survey.built, survey.tools, worker),
    );
    for (survey, interface) in surveys.iter().zip(Error::gather(found)?) {
        let Some(interface) = interface else { continue };
        let id = survey.job.unit.id();
        match built.products.iter_mut().find(|product| product.unit.id() == id) {
            Some(product) => product.module.interface.get_or_insert_default().absorb(&interface),
            None => built.unbuilt_interfaces.push((id, interface)),
        }
    }
    Ok(())
}

impl<'a> Survey<'a> {
    /// `None` if `jobs` have all the targets that the crate's code may count on.
    fn of(unit: &'a Unit, jobs: &[Job<'_>], tools: &'a Tools, config: &Config) -> Option<Self> {
        let version = &tools.toolchain.installation().version;
        let surveyor = tools.toolchain.surveyor()?;
        let settings = config.backend(unit.backend);
        let own = unit.targets.clone();
        let own = own.or_else(|| settings.with_targets_for(version, settings.own_targets.clone()));
        let wanted = own.as_ref().and_then(exactly).unwrap_or_else(|| surveyor.all_targets());

        let mut built = Vec::new();
        for job in jobs {
            if std::ptr::eq(job.unit, unit) {
                built.extend_from_slice(&job.targets);
            }
        }
        let mut targets = Vec::new();
        let mut others = Vec::new();
        for target in wanted {
            if built.contains(&target) {
                targets.push(target);
            } else if unit.is_for(&target) {
                others.push(target);
            }
        }
        if others.is_empty() || !unit.suits_compiler(version) {
            return None;
        }
        targets.append(&mut others);
        Some(Self { job: Job { unit, targets }, built, tools })
    }
}

/// `None` if the list depends on the machine.
fn exactly(list: &TargetList) -> Option<Vec<Target>> {
    let mut targets = Vec::new();
    for choice in &list.0 {
        let TargetChoice::Exactly(target) = &choice.value else { return None };
        targets.push(target.clone());
    }
    Some(targets)
}
