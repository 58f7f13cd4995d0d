//! Compiles one module of a plan again, with changes.

use std::path::Path;

use kernelsmith_compile::{Built, Compilation};
use kernelsmith_config::plan::{Plan, Unit};
use kernelsmith_config::{Config, TargetChoice, TargetList, Written};
use kernelsmith_context::{Context, files};
use kernelsmith_emit::{Dump, Outputs};
use kernelsmith_model::protocol::Trial;
use kernelsmith_model::{Digest, Error, Report, Result, SortedMap, Target};

use crate::backends::BACKENDS;

/// Compiles variations of one module with the settings of its build.
pub(super) struct TrialRunner<'a> {
    /// A separate context, so that the trials' notices and inputs stay out of the build's.
    pub(super) context: Context,
    pub(super) config: Config,
    pub(super) outputs: &'a Outputs,
    pub(super) unit: &'a Unit,
    /// The other sources of the unit's device link, if it is in one.
    pub(super) linked_with: Option<Vec<&'a Unit>>,
    pub(super) target: &'a Target,
}

impl TrialRunner<'_> {
    /// A trial that does not compile is among the report's errors, and the others go on.
    pub(super) fn run(mut self, trials: &[Trial]) -> Result<Report> {
        let mut report = Report::new();
        // Relocatable code has its figures from the device link, which takes one trial at a time.
        let is_alone = self.linked_with.is_some();
        for batch in trials.chunk_by(|a, b| !is_alone && a.dump_dir == b.dump_dir) {
            self.config.dump_dir.clone_from(&batch[0].dump_dir);
            self.compile(batch, &mut report)?;
        }
        Ok(report)
    }

    fn for_target(&self, unit: &Unit) -> Unit {
        let target = Written::in_builder(TargetChoice::Exactly(self.target.clone()));
        Unit { targets: Some(TargetList(vec![target])), ..unit.clone() }
    }

    fn compile(&self, batch: &[Trial], report: &mut Report) -> Result<()> {
        let Self { context, config, outputs, .. } = self;
        let mut units = Error::gather(batch.iter().map(|trial| self.unit_for(trial)))?;
        for other in self.linked_with.as_deref().unwrap_or_default() {
            units.push(self.for_target(other));
        }
        let executor = super::executor(context, config, outputs, config.dump_dir.is_some());
        let mut built = Built::default();
        let stale = &SortedMap::new();
        let known = &|_: &Unit| Default::default();
        let compiled =
            Compilation { backends: BACKENDS, context, config, executor: &executor, stale, known }
                .run(&Plan { units, ..Plan::default() }, &mut built);

        let is_trial = |name: &String| batch.iter().any(|trial| trial.name == *name);
        if let Some(folder) = &config.dump_dir {
            built.transcripts.retain(|transcript| {
                transcript.module.as_ref().is_some_and(|(_, name)| is_trial(name))
            });
            Dump::new(context, folder, &config.name, &built.transcripts).write()?;
        }
        if let Err(error) = compiled {
            report.errors.extend(error.hiding(&context.env.secrets).failures());
            // A trial that does not link is no fix, whatever its own file's figures are.
            if self.linked_with.is_some() {
                return Ok(());
            }
        }
        for product in built.products {
            if is_trial(&product.module.name) {
                report.modules.push(product.module);
            }
        }
        Ok(())
    }

    fn unit_for(&self, trial: &Trial) -> Result<Unit> {
        let mut unit = Unit { name: trial.name.clone(), ..self.for_target(self.unit) };
        unit.options.flags.extend_from_slice(&trial.flags);
        if let Some(prelude) = &trial.prelude {
            // Included and not copied, so that the source still finds the headers beside it.
            let source = self.context.workspace.resolve(&unit.source);
            let text = format!("{prelude}\n#include \"{}\"\n", source.display());
            let stem = format!("{:.16}", Digest::of_bytes(text.as_bytes()));
            let name = Path::new(&stem).with_extension(source.extension().unwrap_or_default());
            let file = self.outputs.folder("trials").join(name);
            files::write_if_changed(&file, text.as_bytes())?;
            unit.source = self.context.workspace.portable(file);
        }
        Ok(unit)
    }
}
