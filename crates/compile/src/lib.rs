//! From a plan to modules with figures: finds the compilers, and runs the jobs that are not cached.

mod database;
mod dependencies;
pub mod export;
mod inputs;
mod job;
mod objects;
mod parts;
mod schedule;
pub mod stub;
#[cfg(test)]
pub mod tests;
mod tools;

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use kernelsmith_model::{SortedMap, SortedSet, sorted};

pub use dependencies::remove_checkouts;
use kernelsmith_backend::{Backends, Product};
pub use tools::Tools;

use kernelsmith_backend::{Compiled, Job, Linkage, Probe, messages};
use kernelsmith_config::Config;
use kernelsmith_config::plan::{Kind, LeftOut, Plan, Unit};
use kernelsmith_context::{Context, files};
use kernelsmith_exec::{Executor, Transcript, Worker};
use kernelsmith_model::protocol::{Event, JobTiming, Timings};
use kernelsmith_model::{Backend, Compiler, Error, ErrorCode, Jobs, Result, limits};

use self::job::{FinishedJob, JobOutput, Runner};
use self::parts::Parts;
use self::schedule::History;

/// The result of a plan. After an error it has the modules that did compile.
#[derive(Default)]
pub struct Built {
    /// By backend, then by name.
    pub products: Vec<Product>,
    pub left_out: Vec<LeftOut>,
    pub compilers: Vec<Compiler>,
    /// The optional backends whose sources are left out.
    pub without_compiler: Vec<Backend>,
    pub linkages: SortedMap<Backend, Linkage>,
    pub jobs: Jobs,
    /// The commands of each job and what they printed, failed ones included.
    pub transcripts: Vec<Transcript>,
    /// `None` if no job ran a command.
    pub timings: Option<Timings>,
}

pub struct Compilation<'a> {
    pub backends: Backends,
    pub context: &'a Context,
    pub config: &'a Config,
    pub executor: &'a Executor<'a>,
    /// Per backend, why the crate's export is out of date. The user is told.
    pub stale: &'a SortedMap<Backend, String>,
    pub known: &'a stub::Lookup<'a>,
}

type Toolbox = SortedMap<Backend, Tools>;

impl Compilation<'_> {
    pub fn run(&self, plan: &Plan, built: &mut Built) -> Result<()> {
        let worker = self.executor.worker();
        let (result, record) = worker.log.capture(|| {
            let tools = self.find_tools(plan, &worker, built)?;
            let plan = &*self.with_dependencies(plan, &tools, &worker)?;
            let jobs = self.jobs(plan, &tools, &worker, built)?;
            if let Some(folder) = self.config.wants_compile_commands() {
                database::write(&folder.join(&self.config.name), &jobs, &tools, &worker)?;
            }
            let (results, compiled) = self.compile(&jobs, &tools, &worker, built);
            let mut modules = parts::gather(results, &plan.libraries);
            let stubbed = self.stub(&parts::take_outlines(&mut modules), built);
            let packaged = Error::both(stubbed, package(&modules, &tools, &worker, built));
            let imported =
                Error::gather(plan.units.iter().filter_map(|unit| self.import(unit, &worker)));
            let (mut imported, _) = Error::both(imported, Error::both(compiled, packaged))?;
            built.products.append(&mut imported);
            link(&tools, &worker, built)
        });
        sorted::sort_by(&mut built.products, |a, b| {
            (a.unit.backend, &a.unit.name).cmp(&(b.unit.backend, &b.unit.name))
        });
        built.transcripts.insert(0, Transcript { record, ..Transcript::default() });
        result
    }

    /// The tools of each backend that has something to compile, less the optional missing ones.
    fn find_tools(&self, plan: &Plan, worker: &Worker<'_>, built: &mut Built) -> Result<Toolbox> {
        let backends: SortedSet<_> = sources(plan).map(|unit| unit.backend).collect();
        let found = Error::gather(backends.iter().map(|&backend| self.tools_of(backend, worker)))?;
        let mut tools: Toolbox = found.into_iter().flatten().collect();
        for unit in sources(plan) {
            if let Some(tools) = tools.get_mut(&unit.backend) {
                tools.examine_flags(unit, self.config, worker)?;
            }
        }
        built.without_compiler.extend(backends.iter().filter(|it| !tools.contains_key(it)));
        // Beside an export, it is the compiler of this machine that the report and the baseline name.
        built.compilers.retain(|exported| !tools.contains_key(&exported.backend));
        built.compilers.extend(tools.values().map(Tools::compiler));
        sorted::sort_by_key(&mut built.compilers, |compiler| compiler.backend);
        Ok(tools)
    }

    fn tools_of(&self, backend: Backend, worker: &Worker<'_>) -> Result<Option<(Backend, Tools)>> {
        let stale = self.stale.get(&backend).cloned();
        let tools = match Tools::find(self.backends, backend, self.context, self.config, worker) {
            Ok(tools) => Some((backend, tools)),
            Err(error)
                if error.code() == ErrorCode::CompilerNotFound
                    && self.config.backend(backend).optional =>
            {
                self.context.notice(format!(
                    "the optional {backend} backend is left out: {}",
                    error.title()
                ));
                None
            }
            Err(error) => return Err(stale.into_iter().fold(error, Error::note)),
        };
        if let Some(why) = stale {
            self.context.notice(why);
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
            !matches!(unit.kind, Kind::Prebuilt(_))
                && tools.get(&unit.backend).is_some_and(Tools::takes_headers)
        };
        let only_checks = self.config.is_check && self.config.wants_compile_commands().is_none();
        let is_worth_a_fetch = |unit: &Unit| !only_checks || job::is_parsed_for_checks(unit);
        let mut plan =
            dependencies::provide(plan, self.config, needs_headers, is_worth_a_fetch, worker)?;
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

    fn jobs<'p>(
        &self,
        plan: &'p Plan,
        tools: &Toolbox,
        worker: &Worker<'_>,
        built: &mut Built,
    ) -> Result<Vec<Job<'p>>> {
        let mut jobs = Vec::new();
        let groups = |unit: &Unit| {
            let tools = tools.get(&unit.backend);
            tools
                .map_or(Ok(Vec::new()), |tools| tools.jobs(unit, self.context, self.config, worker))
        };
        for (unit, groups) in sources(plan).zip(Error::gather(sources(plan).map(groups))?) {
            if groups.is_empty() {
                built.left_out.push(unit.into());
            }
            jobs.extend(groups.into_iter().map(|targets| Job { unit, targets }));
        }
        Ok(jobs)
    }

    /// Runs every job, also after one has failed: all errors show at once, and the rest is cached.
    fn compile<'j, 'p>(
        &self,
        jobs: &'j [Job<'p>],
        tools: &Toolbox,
        worker: &Worker<'_>,
        built: &mut Built,
    ) -> (Vec<(&'j Job<'p>, Option<JobOutput>)>, Result<()>) {
        let context = self.context;
        let runner = Runner::new(context, self.executor, self.config.dump_dir.is_some());
        let history = History::load(context, &self.executor.lasting_store, jobs);
        let tools_of = |job: &Job<'_>| tools[&job.unit.backend].for_unit(job.unit);
        if context.is_followed() {
            let left = jobs.iter().filter(|job| !runner.is_cached(job, tools_of(job)));
            let with_time = |title: String| (title.clone(), history.time(&title));
            let left: Vec<_> = left.map(Job::to_string).map(with_time).collect();
            context.announce(&Event::Planned { cached: jobs.len() - left.len(), jobs: left });
        }
        let begun = AtomicUsize::new(1);
        // After one hang, which fails the build, the next jobs would each wait out the limit too.
        let has_hung = AtomicBool::new(false);
        let run = |worker: &Worker<'_>, job: &Job<'_>| {
            let title = job.to_string();
            let number = begun.fetch_add(1, Ordering::Relaxed);
            context.announce(&Event::Job { title: title.clone(), number, total: jobs.len() });
            worker.open_account(history.costs(&title));
            let started = Instant::now();
            let work = if self.config.is_check { Runner::check } else { Runner::run };
            let done = (!has_hung.load(Ordering::Relaxed))
                .then(|| work(&runner, job, tools_of(job), worker))?;
            let failure = done.result.as_ref().err().map(Error::code);
            has_hung.fetch_or(failure == Some(ErrorCode::TimedOut), Ordering::Relaxed);
            let is_cached = done.is_cached;
            let has_failed = failure.is_some();
            context.announce(&Event::Finished { title: title.clone(), is_cached, has_failed });
            if !self.config.is_check {
                let elapsed = started.elapsed();
                let commands = worker.spent();
                history.note(JobTiming { title, elapsed, commands });
            }
            Some(done)
        };
        let done = worker.each(jobs, |job| history.weight(job), run);
        built.timings = history.finish();
        self.executor.launcher.review();

        let mut errors = Vec::new();
        let mut account = |job: &Job<'_>, FinishedJob { result, record, is_cached }| {
            built.transcripts.push(Transcript {
                targets: job.targets.clone(),
                failure: result.as_ref().err().map(|error| error.title().to_owned()),
                ..Transcript::of(job.unit.id(), is_cached, record)
            });
            let result = job::at_authored_lines(result, job.unit, &context.workspace);
            let made = result.map_err(|error| errors.push(error)).ok()?;
            let count = if is_cached { &mut built.jobs.cached } else { &mut built.jobs.compiled };
            *count += u32::from(!made.is_outline);
            Some(made)
        };
        let results = jobs
            .iter()
            .zip(done)
            .map(|(job, done)| (job, done.and_then(|done| account(job, done))));
        let results = results.collect();
        (results, Error::all(errors))
    }

    /// `cargo check` and `cargo build` share a build script's output, so after stubs it must run again.
    fn stub(&self, outlines: &[Parts<'_>], built: &mut Built) -> Result<()> {
        if !outlines.is_empty() {
            self.context.run_again_next_time();
            self.context.notice("this is an editor's check, so kernels that are not cached are stubs; the next build compiles them");
        }
        built.products.extend(Error::gather(
            outlines.iter().map(|parts| parts.stub(self.backends, self.known)),
        )?);
        Ok(())
    }

    fn import(&self, unit: &Unit, worker: &Worker<'_>) -> Option<Result<Product>> {
        let Kind::Prebuilt(format) = unit.kind else { return None };
        let driver = self.backends.driver(unit.backend).ok()?;
        let path = self.context.workspace.resolve(&unit.source);
        self.context.watch(&path);
        let invalid = |why| {
            Error::new(ErrorCode::BadSource, format!("{} is no valid {format}: {why}", unit.origin))
        };
        let artifacts = files::read(&path, limits::SOURCE_BYTES)
            .and_then(|bytes| (driver.import)(format, bytes.into()).map_err(invalid));
        Some(artifacts.and_then(|artifacts| {
            let Some(review) = driver.review_import else {
                return Ok(Product::new(unit, artifacts));
            };
            let backend = unit.backend;
            let context = self.context;
            let probe = Probe { backend, context, config: self.config.backend(backend), worker };
            let Compiled { artifacts, warnings, interface, .. } = review(artifacts, unit, &probe)?;
            let mut product = Product::new(unit, artifacts);
            (product.module.warnings, product.module.interface) = (warnings, interface);
            Ok(product)
        }))
    }
}

/// The units that need a compiler.
fn sources(plan: &Plan) -> impl Iterator<Item = &Unit> {
    plan.units.iter().filter(|unit| !matches!(unit.kind, Kind::Prebuilt(_)))
}

fn package(
    modules: &[Parts<'_>],
    tools: &Toolbox,
    worker: &Worker<'_>,
    built: &mut Built,
) -> Result<()> {
    let package = |worker: &Worker<'_>, parts: &Parts<'_>| {
        let (product, record) =
            worker.log.capture(|| parts.package(&tools[&parts.unit.backend], worker));
        (product, Transcript::of(parts.unit.id(), worker.steps().all_were_cached(), record))
    };
    let mut errors = Vec::new();
    for (product, transcript) in worker.each(modules, |parts| parts.unit.size, package) {
        built.transcripts.push(transcript);
        built.products.extend(product.map_err(|error| errors.push(error)).ok());
    }
    Error::all(errors)
}

fn link(tools: &Toolbox, worker: &Worker<'_>, built: &mut Built) -> Result<()> {
    for (backend, tools) in tools {
        let products = built.products.iter().filter(|product| product.unit.backend == *backend);
        let objects: Vec<_> = products.filter_map(Product::object).collect();
        if !objects.is_empty() {
            worker.assign(format!("the linked {backend} sources"), tools.identity);
            objects::check(&objects, worker.context())?;
            let (linkage, record) = worker.log.capture(|| tools.toolchain.link(&objects, worker));
            // The linker's messages are about no one module, so they go to the first.
            let mut warnings = messages::warnings(&record.printed());
            worker.log.append(record);
            let mut linkage = linkage?;
            let products = built.products.iter_mut().filter(|it| it.unit.backend == *backend);
            let products = products.filter(|product| product.object().is_some());
            for (product, linked) in products.zip(linkage.linked.drain(..)) {
                product.module.warnings.extend(warnings.extract_if(.., |_| linked.is_some()));
                product.replace_images(linked);
            }
            built.linkages.insert(*backend, linkage);
        }
    }
    Ok(())
}
