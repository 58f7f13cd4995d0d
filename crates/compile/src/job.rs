//! One job: from the cache if all that it read is unchanged, else from its backend.

use kernelsmith_backend::moved_lines::Located;
use kernelsmith_backend::{Compiled, Job};
use kernelsmith_config::CompileOptions;
use kernelsmith_config::plan::{HostCode, Kind, Unit};
use kernelsmith_context::{Context, Workspace};
use kernelsmith_exec::cache::{Inputs, Snapshot, Store, Watcher};
use kernelsmith_exec::{Executor, Record, Worker};
use kernelsmith_model::{Digest, Error, ErrorCode, Location, Result, Scrutiny, Target};

use crate::Tools;
use crate::inputs::{Collector, Instructions};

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

pub(crate) struct JobOutput {
    pub compiled: Compiled,
    pub inputs: Inputs,
    /// The tools, with the contents of the files that the flags name. Later steps key on it too.
    pub identity: Digest,
    /// No code was generated, and `compiled` has only names and types.
    pub(crate) is_outline: bool,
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
    scrutiny: Scrutiny,
    targets: &'a [Target],
    dumping: bool,
    is_outline: bool,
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
    named: Digest,
    told: Instructions,
    is_outline: bool,
    /// What the job read in earlier builds.
    lists: Vec<Inputs>,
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
        self.cached(&self.key(job, tools, false)).is_some()
    }

    pub(crate) fn run(&self, job: &Job<'_>, tools: &Tools, worker: &Worker<'_>) -> FinishedJob {
        self.cached_or(job, tools, false, worker, || tools.toolchain.compile(job, worker))
    }

    /// For an editor's check: the job's result if that is cached, and otherwise its outline.
    pub(crate) fn check(&self, job: &Job<'_>, tools: &Tools, worker: &Worker<'_>) -> FinishedJob {
        let Some(outliner) = tools.toolchain.outliner() else {
            return self.run(job, tools, worker);
        };
        if let Some(whole) = self.cached(&self.key(job, tools, false)) {
            return whole;
        }
        if !is_parsed_for_checks(job.unit) {
            let (compiled, inputs, identity) = Default::default();
            let output = JobOutput { compiled, inputs, identity, is_outline: true };
            return FinishedJob { result: Ok(output), record: Record::default(), is_cached: false };
        }
        let outline = || Ok(outliner.outline(job, worker)?.into_compiled(job.target()));
        self.cached_or(job, tools, true, worker, outline)
    }

    fn key(&self, job: &Job<'_>, tools: &Tools, is_outline: bool) -> JobKey {
        let snapshot = &self.snapshot;
        let unit = job.unit;
        let told = Instructions::new(unit, &tools.ambient, self.context);
        let named: Vec<_> = told.named.iter().map(|file| snapshot.digest(file)).collect();
        let named = Digest::of(&named);
        let identity = Digest::of(&ToolsKey { tools: tools.identity, named_files: named });
        let digest = Digest::of(&SettingsKey {
            identity,
            source: &unit.source,
            source_contents: snapshot.digest(&unit.source),
            module: &unit.name,
            kind: unit.kind,
            options: &unit.options,
            host: &unit.host,
            scrutiny: unit.scrutiny,
            targets: &job.targets,
            dumping: self.dumping,
            is_outline,
        });
        let lists = self.store.get(digest).unwrap_or_default();
        JobKey { digest, identity, named, told, is_outline, lists }
    }

    fn cached(&self, key: &JobKey) -> Option<FinishedJob> {
        let mut usable = key.lists.iter().filter(|inputs| !self.snapshot.has_twin_headers(inputs));
        usable.find_map(|inputs| {
            let fingerprint = self.snapshot.fingerprint(inputs);
            let entry = Digest::of(&ResultKey { settings: key.digest, inputs: fingerprint });
            let (compiled, record) = self.store.get(entry)?;
            self.watcher.watch(inputs);
            let result = Ok(key.output(compiled, inputs.clone()));
            Some(FinishedJob { result, record, is_cached: true })
        })
    }

    fn cached_or(
        &self,
        job: &Job<'_>,
        tools: &Tools,
        is_outline: bool,
        worker: &Worker<'_>,
        work: impl Fn() -> Result<Compiled>,
    ) -> FinishedJob {
        let Self { context, store, snapshot, .. } = self;
        let unit = job.unit;
        if let Some(finished) = self.cached(&self.key(job, tools, is_outline)) {
            return finished;
        }
        snapshot.wait_for_the_clock();
        let key = self.key(job, tools, is_outline);
        worker.assign(job.to_string(), key.identity);
        let portable = ToolsKey { tools: tools.portable_identity(worker), named_files: key.named };
        worker.assign_portable_tools(Digest::of(&portable));
        let (result, record) = self.despite_the_launcher(worker, work);
        let is_cached = worker.steps().all_were_cached();
        let result = result.map(|mut compiled| {
            for location in compiled.locations_mut() {
                location.file = context.workspace.tidy(&location.file);
            }
            let is_pinned = |at: &Location| unit.is_pinned(&context.workspace.resolve(&at.file));
            compiled.warnings.retain(|warning| !warning.location.as_ref().is_some_and(is_pinned));
            let installation = tools.toolchain.installation();
            let collector = Collector { context, store, snapshot, installation };
            let inputs = collector.inputs(unit, &key.told, &compiled.reads);
            let output = key.output(compiled, inputs);
            self.keep(key.digest, key.lists, &output, &record);
            output
        });
        FinishedJob { result, record, is_cached }
    }

    fn despite_the_launcher(
        &self,
        worker: &Worker<'_>,
        work: impl Fn() -> Result<Compiled>,
    ) -> (Result<Compiled>, Record) {
        let attempt = || worker.log.capture(&work);
        let first = attempt();
        // A damaged entry in sccache's storage would otherwise fail every build of the team.
        let is_bad = |error: &&Error| {
            error.code() == ErrorCode::BadOutput && worker.spent().iter().any(|it| it.is_launched)
        };
        let Some(error) = first.0.as_ref().err().filter(is_bad) else { return first };
        self.executor.launcher.give_up_all(error.title());
        attempt()
    }

    fn keep(
        &self,
        key: Digest,
        mut lists: Vec<Inputs>,
        JobOutput { compiled, inputs, .. }: &JobOutput,
        record: &Record,
    ) {
        self.watcher.watch(inputs);
        let Some(fingerprint) = self.snapshot.settled_fingerprint(inputs) else {
            return self.context.note_unsettled_input();
        };
        if inputs.allow_direct_hit()
            && !self.snapshot.has_twin_headers(inputs)
            && compiled.artifacts.iter().all(|it| it.image.is_settled())
        {
            let entry = Digest::of(&ResultKey { settings: key, inputs: fingerprint });
            self.store.put(entry, &[compiled, record]);
            lists.retain(|older| older != inputs);
            lists.insert(0, inputs.clone());
            lists.truncate(LISTS_KEPT);
            self.store.put(key, &[&lists]);
        }
    }
}
