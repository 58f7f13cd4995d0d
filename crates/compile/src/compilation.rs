//! The steps from a plan to its modules, in their order.

use std::borrow::Cow;

use kernelsmith_backend::{Backends, Job};
use kernelsmith_config::Config;
use kernelsmith_config::plan::{Kind, Plan, Unit};
use kernelsmith_context::Context;
use kernelsmith_exec::{Executor, Transcript, Worker};
use kernelsmith_model::{Backend, Blob, Error, ErrorCode, Result, SortedMap, SortedSet, sorted};

use crate::batch::Batch;
use crate::built::Built;
use crate::import::Importer;
use crate::parts::{self, Parts};
use crate::tools::{Toolbox, Tools};
use crate::{database, dependencies, job, link, stub, survey};

pub struct Compilation<'a> {
    pub backends: Backends,
    pub context: &'a Context,
    pub config: &'a Config,
    pub executor: &'a Executor<'a>,
    /// Per backend, why the crate's export is out of date. The user is told.
    pub stale: &'a SortedMap<Backend, String>,
    pub known: &'a stub::Lookup<'a>,
}

impl Compilation<'_> {
    pub fn run(&self, plan: &Plan, built: &mut Built) -> Result<()> {
        let worker = self.executor.worker();
        let (result, record) = worker.log.capture(|| self.build(plan, &worker, built));
        sorted::sort_by(&mut built.products, |a, b| {
            (a.unit.backend, &a.unit.name).cmp(&(b.unit.backend, &b.unit.name))
        });
        built.transcripts.insert(0, Transcript { record, ..Transcript::default() });
        result
    }

    fn build(&self, plan: &Plan, worker: &Worker<'_>, built: &mut Built) -> Result<()> {
        let tools = self.find_tools(plan, worker, built)?;
        let plan = &*self.with_dependencies(plan, &tools, worker)?;
        let jobs = self.jobs(plan, &tools, worker, built)?;
        if let Some(folder) = self.config.wants_compile_commands() {
            database::write(&folder.join(&self.config.name), &jobs, &tools, worker)?;
        }

        // Each of these steps runs also after another has failed, so that all errors show at once.
        let batch = Batch::new(self.context, self.config, self.executor, &tools, &jobs);
        let (outputs, compiled) = batch.run(worker, built);
        let mut modules = parts::gather(&jobs, outputs, &plan.libraries);
        let stubbed = self.stub(&parts::take_outlines(&mut modules), built);
        let packaged = package(&modules, &tools, worker, built);
        let imported =
            Importer { backends: self.backends, config: self.config }.run(plan, worker, built);
        let made = Error::both(compiled, Error::both(stubbed, packaged));
        let has_kernels = set_foreign_aside(built);
        Error::both(imported, made)?;
        has_kernels?;

        survey::all(plan, &jobs, &tools, self.config, self.executor, worker, built)?;
        link::all(&tools, worker, built)
    }

    /// The tools of each backend that has something to compile, less the optional missing ones.
    fn find_tools(&self, plan: &Plan, worker: &Worker<'_>, built: &mut Built) -> Result<Toolbox> {
        let sources = sources(plan);
        let mut backends = SortedSet::new();
        for unit in &sources {
            backends.insert(unit.backend);
        }

        let mut toolbox = Toolbox::new();
        let mut without_compiler = Vec::new();
        let mut errors = Vec::new();
        for &backend in &backends {
            match self.tools_of(backend, plan, worker) {
                Ok(Some(tools)) => {
                    toolbox.insert(backend, tools);
                }
                Ok(None) => without_compiler.push(backend),
                Err(error) => errors.push(error),
            }
        }
        Error::all(errors)?;
        for unit in sources {
            if let Some(tools) = toolbox.get_mut(&unit.backend) {
                tools.examine_flags(unit, self.config, worker)?;
            }
        }

        built.without_compiler.append(&mut without_compiler);
        // Beside an export, it is the compiler of this machine that the report and the baseline name.
        built.compilers.retain(|exported| !toolbox.contains_key(&exported.backend));
        for tools in toolbox.values() {
            built.compilers.push(tools.compiler());
        }
        sorted::sort_by_key(&mut built.compilers, |compiler| compiler.backend);
        Ok(toolbox)
    }

    /// `None` if the backend is optional and its compiler is missing.
    fn tools_of(
        &self,
        backend: Backend,
        plan: &Plan,
        worker: &Worker<'_>,
    ) -> Result<Option<Tools>> {
        let why_stale = self.stale.get(&backend);
        let is_optional = self.config.backend(backend).optional;
        let tools = match Tools::find(
            self.backends,
            backend,
            &plan.units,
            self.context,
            self.config,
            worker,
        ) {
            Ok(tools) => Some(tools),
            Err(error) if is_optional && error.code() == ErrorCode::CompilerNotFound => {
                let why = error.title();
                self.context.notice(format!("the optional {backend} backend is left out: {why}"));
                None
            }
            Err(mut error) => {
                if let Some(why) = why_stale {
                    error = error.note(why.clone());
                }
                return Err(error);
            }
        };
        if let Some(why) = why_stale {
            self.context.notice(why.clone());
        }
        Ok(tools)
    }

    fn with_dependencies<'p>(
        &self,
        plan: &'p Plan,
        tools: &Toolbox,
        worker: &Worker<'_>,
    ) -> Result<Cow<'p, Plan>> {
        let needs_headers = |unit: &Unit| {
            needs_compiler(unit) && tools.get(&unit.backend).is_some_and(Tools::takes_headers)
        };
        let only_checks = self.config.is_check && self.config.wants_compile_commands().is_none();
        let is_worth_a_fetch = |unit: &Unit| !only_checks || job::is_parsed_for_checks(unit);
        let mut plan =
            dependencies::provide(plan, self.config, &needs_headers, &is_worth_a_fetch, worker)?;
        if let Cow::Owned(plan) = &mut plan {
            for unit in &mut plan.units {
                let Some(tools) = tools.get(&unit.backend) else { continue };
                for folder in &unit.pinned {
                    if tools.toolchain.installation().has_namesake_in(&folder.path) {
                        unit.replacing_toolkit.push(folder.path.clone());
                    }
                }
            }
            // No source has been read yet, and a header that was just fetched is not one in mid-edit.
            self.executor.begin_again();
        }
        Ok(plan)
    }

    /// The jobs of all sources. A source that gets none is noted as left out.
    fn jobs<'p>(
        &self,
        plan: &'p Plan,
        tools: &Toolbox,
        worker: &Worker<'_>,
        built: &mut Built,
    ) -> Result<Vec<Job<'p>>> {
        let mut jobs = Vec::new();
        let mut left_out = Vec::new();
        let mut errors = Vec::new();
        for unit in sources(plan) {
            let Some(tools) = tools.get(&unit.backend) else {
                left_out.push(unit.into());
                continue;
            };
            match tools.jobs(unit, self.context, self.config, worker) {
                Ok(groups) if groups.is_empty() => left_out.push(unit.into()),
                Ok(groups) => {
                    for targets in groups {
                        jobs.push(Job { unit, targets });
                    }
                }
                Err(error) => errors.push(error),
            }
        }
        Error::all(errors)?;
        built.left_out.append(&mut left_out);
        Ok(jobs)
    }

    fn stub(&self, outlines: &[Parts<'_>], built: &mut Built) -> Result<()> {
        if outlines.is_empty() {
            return Ok(());
        }
        // `cargo check` and `cargo build` share a build script's output.
        self.context.run_again_next_time();
        self.context.notice(
            "this is an editor's check, so kernels that are not cached are stubs; \
             the next build compiles them",
        );
        let mut stubs = Vec::new();
        let mut errors = Vec::new();
        for parts in outlines {
            match parts.stub(self.backends, self.known) {
                Ok(stub) => stubs.push(stub),
                Err(error) => errors.push(error),
            }
        }
        Error::all(errors)?;
        built.products.append(&mut stubs);
        Ok(())
    }
}

/// Takes out the objects that were compiled as another build compiles them, for their figures alone.
fn set_foreign_aside(built: &mut Built) -> Result<()> {
    let mut has_kernels = None;
    for mut product in built.products.extract_if(.., |product| product.unit.is_foreign) {
        let has_own = product.module.images.iter().any(|image| !image.kernels.is_empty());
        has_kernels = has_kernels.max(Some(has_own || product.module.stub));
        product.bytes.fill(Blob::default());
        built.foreign.push(product);
    }
    if has_kernels == Some(false) {
        return Err(Error::new(
            ErrorCode::NoSources,
            "none of the compile commands gives a kernel",
        ));
    }
    Ok(())
}

pub(crate) fn needs_compiler(unit: &Unit) -> bool {
    !matches!(unit.kind, Kind::Prebuilt(_))
}

/// The units that need a compiler.
fn sources(plan: &Plan) -> Vec<&Unit> {
    let mut sources = Vec::new();
    for unit in &plan.units {
        if needs_compiler(unit) {
            sources.push(unit);
        }
    }
    sources
}

fn package(
    modules: &[Parts<'_>],
    tools: &Toolbox,
    worker: &Worker<'_>,
    built: &mut Built,
) -> Result<()> {
    let package_one = |worker: &Worker<'_>, parts: &Parts<'_>| {
        let (product, record) =
            worker.log.capture(|| parts.package(&tools[&parts.unit.backend], worker));
        (product, Transcript::of(parts.unit.id(), worker.steps().all_were_cached(), record))
    };
    let mut errors = Vec::new();
    for (product, transcript) in worker.each(modules, |parts| parts.unit.size, package_one) {
        built.transcripts.push(transcript);
        match product {
            Ok(product) => built.products.push(product),
            Err(error) => errors.push(error),
        }
    }
    Error::all(errors)
}
