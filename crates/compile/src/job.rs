//! One job: from the cache if all that it read is unchanged, else from its backend.

use kernelsmith_backend::moved_lines::Located;
use kernelsmith_backend::{Compiled, Job};
use kernelsmith_config::CompileOptions;
use kernelsmith_config::plan::{HostCode, Kind, Unit};
use kernelsmith_context::{Context, Workspace};
use kernelsmith_exec::cache::{Inputs, Snapshot, Store, Watcher};
use kernelsmith_exec::{Executor, Record, Worker};
use kernelsmith_model::{Backend, Digest, ErrorCode, Interface, Result, Scrutiny, Target};

use crate::inputs::{self, Collector, Instructions};
use crate::tools::Tools;

/// How many lists of inputs are kept per job, for branches whose headers include different files.
const LISTS_KEPT: usize = 4;

pub(crate) struct Runner<'a> {
    context: &'a Context,
    store: &'a Store,
    executor: &'a Executor<'a>,
    snapshot: Snapshot<'a>,
    watcher: Watcher<'a>,
    dumping: bool,
}

#[derive(Default)]
pub(crate) struct JobOutput {
    pub compiled: Compiled,
    pub inputs: Inputs,
    /// The tools, with the contents of the files that the flags name. Later steps key on it too.
    pub identity: Digest,
    /// No code was generated, and `compiled` has only names and types.
    pub is_outline: bool,
}

/// The tools, local or portable, and the contents of the files that the flags name.
#[derive(Hash)]
struct ToolsKey {
    tools: Digest,
    named_files: Digest,
}

/// All that a job's result depends on, but for its headers.
#[derive(Hash)]
struct SettingsKey<'a> {
    identity: Digest,
    source: &'a str,
    source_contents: Digest,
    module: &'a str,
    kind: Kind,
    options: &'a CompileOptions,
    host: &'a HostCode,
    scrutiny: &'a Scrutiny,
    targets: &'a [Target],
    /// WGSL may go without its default image, but not without the same one if it is named.
    names_wgsl_targets: bool,
    dumping: bool,
    purpose: Purpose,
}

/// What is asked of a job's compiler.
#[derive(Clone, Copy, PartialEq, Hash)]
enum Purpose {
    Code,
    Outline,
    Survey { built_targets: Digest },
}

#[derive(Hash)]
struct ResultKey {
    settings: Digest,
    /// The fingerprint of what the job read and looked for.
    inputs: Digest,
}

/// What is known of a job's result before its compiler says which headers it reads.
struct JobKey {
    digest: Digest,
    /// Becomes [`JobOutput::identity`].
    identity: Digest,
    /// The contents of the files that the flags name.
    named_files: Digest,
    instructions: Instructions,
    is_outline: bool,
    /// What the job read in earlier builds.
    earlier_inputs: Vec<Inputs>,
}

impl JobKey {
    fn output(&self, compiled: Compiled, inputs: Inputs) -> JobOutput {
        JobOutput { compiled, inputs, identity: self.identity, is_outline: self.is_outline }
    }
}

/// Rust calls a linked source through declarations of its own, unless `bindings` generates them.
pub(crate) fn is_parsed_for_checks(unit: &Unit) -> bool {
    unit.kind != Kind::Linked || unit.options.has_bindings()
}

pub(crate) struct FinishedJob {
    pub result: Result<JobOutput>,
    pub record: Record,
    /// No code was generated.
    pub is_cached: bool,
}

/// Points what a job says of a generated source at the files that the text came from. The cache has
/// the generated lines, so a result is reused when only the line marks have changed.
pub(crate) fn at_authored_lines(
    result: Result<JobOutput>,
    unit: &Unit,
    workspace: &Workspace,
) -> Result<JobOutput> {
    let mut output = result.map_err(|error| unit.source_map.relocate_error(error, workspace))?;
    unit.source_map.relocate(output.compiled.locations_mut());
    Ok(output)
}

impl<'a> Runner<'a> {
    pub(crate) fn new(context: &'a Context, executor: &'a Executor<'a>, dumping: bool) -> Self {
        let snapshot = Snapshot::new(context, executor.began(), executor.threads);
        let watcher = Watcher::new(context);
        Self { context, store: &executor.store, executor, snapshot, watcher, dumping }
    }

    pub(crate) fn is_cached(&self, job: &Job<'_>, tools: &Tools) -> bool {
        self.cached(&self.key(job, tools, Purpose::Code)).is_some()
    }

    pub(crate) fn run(&self, job: &Job<'_>, tools: &Tools, worker: &Worker<'_>) -> FinishedJob {
        self.cached_or(job, tools, Purpose::Code, worker, &|| tools.toolchain.compile(job, worker))
    }

    /// For an editor's check: the job's result if that is cached, and otherwise its outline.
    pub(crate) fn check(&self, job: &Job<'_>, tools: &Tools, worker: &Worker<'_>) -> FinishedJob {
        let Some(outliner) = tools.toolchain.outliner() else {
            return self.run(job, tools, worker);
        };
        if let Some(whole) = self.cached(&self.key(job, tools, Purpose::Code)) {
            return whole;
        }
        if !is_parsed_for_checks(job.unit) {
            let output = JobOutput { is_outline: true, ..JobOutput::default() };
            return FinishedJob { result: Ok(output), record: Record::default(), is_cached: false };
        }
        let outline = || Ok(outliner.outline(job, worker)?.into_compiled(job.target()));
        self.cached_or(job, tools, Purpose::Outline, worker, &outline)
    }

    /// What the source declares on the job's targets, for [a survey](kernelsmith_backend::Surveyor).
    pub(crate) fn survey(
        &self,
        job: &Job<'_>,
        built: &[Target],
        tools: &Tools,
        worker: &Worker<'_>,
    ) -> Result<Option<Interface>> {
        let Some(surveyor) = tools.toolchain.surveyor() else { return Ok(None) };
        let survey = || surveyor.survey(job, built, worker);
        let purpose = Purpose::Survey { built_targets: Digest::of(&built) };
        let finished = self.cached_or(job, tools, purpose, worker, &survey);
        Ok(finished.result?.compiled.interface)
    }

    fn key(&self, job: &Job<'_>, tools: &Tools, purpose: Purpose) -> JobKey {
        let snapshot = &self.snapshot;
        let unit = job.unit;
        let instructions = Instructions::new(unit, &tools.ambient, self.context);
        let named_files = Digest::of(&inputs::digests_of(&instructions.named, snapshot));
        let identity = Digest::of(&ToolsKey { tools: tools.identity, named_files });
        let digest = Digest::of(&SettingsKey {
            identity,
            source: &unit.source,
            source_contents: snapshot.digest(&unit.source),
            module: &unit.name,
            kind: unit.kind,
            options: &unit.options,
            host: &unit.host,
            scrutiny: &unit.scrutiny,
            targets: &job.targets,
            names_wgsl_targets: unit.backend == Backend::Wgsl && unit.targets.is_some(),
            dumping: self.dumping,
            purpose,
        });
        let is_outline = purpose != Purpose::Code;
        let earlier_inputs = self.store.get(digest).unwrap_or_default();
        JobKey { digest, identity, named_files, instructions, is_outline, earlier_inputs }
    }

    fn cached(&self, key: &JobKey) -> Option<FinishedJob> {
        for inputs in &key.earlier_inputs {
            if self.snapshot.has_twin_headers(inputs) {
                continue;
            }
            let fingerprint = self.snapshot.fingerprint(inputs);
            let entry = Digest::of(&ResultKey { settings: key.digest, inputs: fingerprint });
            if let Some((compiled, record)) = self.store.get(entry) {
                self.watcher.watch(inputs);
                let result = Ok(key.output(compiled, inputs.clone()));
                return Some(FinishedJob { result, record, is_cached: true });
            }
        }
        None
    }

    fn cached_or(
        &self,
        job: &Job<'_>,
        tools: &Tools,
        purpose: Purpose,
        worker: &Worker<'_>,
        work: &dyn Fn() -> Result<Compiled>,
    ) -> FinishedJob {
        if let Some(finished) = self.cached(&self.key(job, tools, purpose)) {
            return finished;
        }
        self.snapshot.wait_for_the_clock();
        let key = self.key(job, tools, purpose);
        worker.assign(job.to_string(), key.identity);
        let portable =
            ToolsKey { tools: tools.portable_identity(worker), named_files: key.named_files };
        worker.assign_portable_tools(Digest::of(&portable));

        let (result, record) = self.retry_without_launcher(worker, work);
        let is_cached = worker.steps().all_were_cached();
        let mut compiled = match result {
            Ok(compiled) => compiled,
            Err(error) => return FinishedJob { result: Err(error), record, is_cached },
        };
        tidy_messages(&mut compiled, job.unit, &self.context.workspace);
        let collector = Collector {
            context: self.context,
            store: self.store,
            snapshot: &self.snapshot,
            installation: tools.toolchain.installation(),
        };
        let inputs = collector.inputs(job.unit, &key.instructions, &compiled.reads);
        let output = key.output(compiled, inputs);
        self.keep(key, &output, &record);
        FinishedJob { result: Ok(output), record, is_cached }
    }

    /// Does `work`, and once more without the launcher if that gave bad output. A damaged entry in
    /// sccache's storage would otherwise fail every build of the team.
    fn retry_without_launcher(
        &self,
        worker: &Worker<'_>,
        work: &dyn Fn() -> Result<Compiled>,
    ) -> (Result<Compiled>, Record) {
        let (result, record) = worker.log.capture(work);
        if let Err(error) = &result
            && error.code() == ErrorCode::BadOutput
            && worker.spent().iter().any(|command| command.is_launched)
        {
            self.executor.launcher.give_up_all(error.title());
            return worker.log.capture(work);
        }
        (result, record)
    }

    /// Has Cargo watch the job's inputs, and stores its result if those inputs determine it.
    fn keep(&self, key: JobKey, output: &JobOutput, record: &Record) {
        let JobOutput { compiled, inputs, .. } = output;
        self.watcher.watch(inputs);
        let Some(fingerprint) = self.snapshot.settled_fingerprint(inputs) else {
            self.context.note_unsettled_input();
            return;
        };
        let is_reusable = inputs.allow_direct_hit()
            && !self.snapshot.has_twin_headers(inputs)
            && compiled.artifacts.iter().all(|artifact| artifact.image.is_settled());
        if !is_reusable {
            return;
        }
        let entry = Digest::of(&ResultKey { settings: key.digest, inputs: fingerprint });
        self.store.put(entry, &[compiled, record]);

        let mut lists = vec![inputs.clone()];
        for earlier in key.earlier_inputs {
            if earlier != *inputs && lists.len() < LISTS_KEPT {
                lists.push(earlier);
            }
        }
        self.store.put(key.digest, &[&lists]);
    }
}

/// Gives each file one spelling, and drops the warnings about the headers of dependencies.
fn tidy_messages(compiled: &mut Compiled, unit: &Unit, workspace: &Workspace) {
    for location in compiled.locations_mut() {
        location.file = workspace.tidy(&location.file);
    }
    compiled.warnings.retain(|warning| match &warning.location {
        Some(location) => !unit.is_pinned(&workspace.resolve(&location.file)),
        None => true,
    });
}
