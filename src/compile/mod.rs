//! From a plan to measured modules: finds the compilers, and has them do what the cache has not.

mod job;
mod schedule;
mod tools;

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

pub(crate) use tools::Tools;

use self::job::{Done, Runner};
use self::schedule::Timings;
use crate::backend::{self, Artifact, Job, Linkage, Object};
use crate::config::{Config, Context};
use crate::error::{Error, Result};
use crate::exec::cache::Snapshot;
use crate::exec::{Blob, Executor, Record, Worker};
use crate::model::{Backend, Compiler, ErrorCode, Format, Jobs, Module, Target};
use crate::plan::{Kind, LeftOut, Plan, Unit};
use crate::{files, limits};

/// What came of a plan. After an error it holds the modules that did compile.
#[derive(Default)]
pub(crate) struct Built {
    pub(crate) products: Vec<Product>,
    pub(crate) left_out: Vec<LeftOut>,
    pub(crate) compilers: Vec<Compiler>,
    pub(crate) linkages: Vec<Linkage>,
    pub(crate) jobs: Jobs,
    /// The commands of each job and what they printed, failed ones included.
    pub(crate) transcripts: Vec<Transcript>,
}

/// A module, with the bytes of each of its images.
pub(crate) struct Product {
    pub(crate) unit: Unit,
    pub(crate) module: Module,
    pub(crate) bytes: Vec<Blob>,
}

pub(crate) struct Transcript {
    /// The backend and name of the module, unless this is about a whole backend.
    pub(crate) module: Option<(Backend, String)>,
    /// Empty for what is done once per module.
    pub(crate) targets: Vec<Target>,
    pub(crate) is_replayed: bool,
    pub(crate) record: Record,
    /// The title of the error that it ended in.
    pub(crate) failure: Option<String>,
}

pub(crate) struct Compilation<'a> {
    pub(crate) context: &'a Context,
    pub(crate) config: &'a Config,
    pub(crate) executor: &'a Executor<'a>,
    /// When the build began. A file that has changed since may have been read half-way.
    pub(crate) began: SystemTime,
}

impl Compilation<'_> {
    pub(crate) fn run(&self, plan: &Plan, built: &mut Built) -> Result<()> {
        let worker = self.executor.worker();
        built.left_out.clone_from(&plan.left_out);
        let result = self.find_tools(plan, &worker, built).and_then(|tools| {
            let jobs = self.jobs(plan, &tools, &worker, built)?;
            let compiled = self.compile(&jobs, &plan.libraries, &tools, &worker, built);
            let imported = Error::gather(plan.units.iter().filter_map(|unit| self.import(unit)));
            let (mut products, ()) = Error::both(imported, compiled)?;
            built.products.append(&mut products);
            built.products.sort_by(|a, b| {
                (a.unit.backend, &a.unit.name).cmp(&(b.unit.backend, &b.unit.name))
            });
            link(&tools, &worker, built)
        });
        built.transcripts.insert(
            0,
            Transcript {
                module: None,
                targets: Vec::new(),
                is_replayed: false,
                record: worker.take_record(),
                failure: None,
            },
        );
        self.executor.store.evict();
        result
    }

    /// The tools of each backend that has something to compile, less the optional missing ones.
    fn find_tools(
        &self,
        plan: &Plan,
        worker: &Worker<'_>,
        built: &mut Built,
    ) -> Result<BTreeMap<Backend, Tools>> {
        let sources = plan.units.iter().filter(|unit| !matches!(unit.kind, Kind::Prebuilt(_)));
        let backends: BTreeSet<_> = sources.map(|unit| unit.backend).collect();
        let found = backends.into_iter().map(|backend| {
            match Tools::find(backend, self.context, self.config, worker) {
                Ok(tools) => {
                    built.compilers.push(tools.compiler());
                    Ok(Some((backend, tools)))
                }
                Err(error)
                    if error.code() == ErrorCode::CompilerNotFound
                        && self.config.backend(backend).optional =>
                {
                    self.context.notice(format!(
                        "the optional {backend} backend is left out: {}",
                        error.title()
                    ));
                    Ok(None)
                }
                Err(error) => Err(error),
            }
        });
        Ok(Error::gather(found)?.into_iter().flatten().collect())
    }

    fn jobs<'p>(
        &self,
        plan: &'p Plan,
        tools: &BTreeMap<Backend, Tools>,
        worker: &Worker<'_>,
        built: &mut Built,
    ) -> Result<Vec<Job<'p>>> {
        let mut jobs = Vec::new();
        for unit in plan.units.iter().filter(|unit| !matches!(unit.kind, Kind::Prebuilt(_))) {
            let groups = match tools.get(&unit.backend) {
                Some(tools) => tools.jobs(unit, self.context, self.config, worker)?,
                None => Vec::new(),
            };
            if groups.is_empty() {
                built.left_out.push(unit.into());
            }
            jobs.extend(groups.into_iter().map(|targets| Job { unit, targets }));
        }
        Ok(jobs)
    }

    /// Runs every job, also after one has failed: all errors show at once, and the rest is cached.
    fn compile(
        &self,
        jobs: &[Job<'_>],
        libraries: &[Unit],
        tools: &BTreeMap<Backend, Tools>,
        worker: &Worker<'_>,
        built: &mut Built,
    ) -> Result<()> {
        let snapshot = Snapshot::new(self.context, self.began);
        let runner = Runner {
            context: self.context,
            store: &self.executor.store,
            snapshot,
            dumping: self.config.dump_dir.is_some(),
        };
        let mut timings = Timings::load(&self.executor.store, jobs);
        let done = worker.each(
            jobs,
            |job| timings.weight(job),
            |worker, job| {
                (!self.executor.has_timed_out())
                    .then(|| runner.run(job, &tools[&job.unit.backend], worker))
            },
        );

        let (mut parts, mut errors) = (Vec::<Parts<'_>>::new(), Vec::new());
        for (job, done) in jobs.iter().zip(done) {
            if parts.last().is_none_or(|last| !std::ptr::eq(last.unit, job.unit)) {
                parts.push(Parts {
                    unit: job.unit,
                    targets: Vec::new(),
                    compiled: Vec::new(),
                    is_whole: true,
                });
            }
            let Some(module) = parts.last_mut() else { continue };
            module.targets.extend_from_slice(&job.targets);
            module.is_whole &= done.as_ref().is_some_and(|done| done.result.is_ok());
            let Some(Done { result, record, took }) = done else { continue };
            built.transcripts.push(Transcript {
                failure: result.as_ref().err().map(|error| error.title().to_owned()),
                ..Transcript::of(job.unit, job.targets.clone(), took.is_none(), record)
            });
            match (result, took) {
                (Err(error), _) => errors.push(error),
                (Ok(compiled), None) => {
                    built.jobs.cached += 1;
                    module.compiled.push(compiled);
                }
                (Ok(compiled), Some(took)) => {
                    built.jobs.compiled += 1;
                    timings.note(job, took);
                    module.compiled.push(compiled);
                }
            }
        }
        timings.save(&self.executor.store);

        let mut parts = Parts::joined(parts, libraries);
        parts.retain(|module| module.is_whole);
        let packaged = worker.each(
            &parts,
            |module| module.unit.size,
            |worker, module| {
                let product = module.package(&tools[&module.unit.backend], worker);
                (
                    product,
                    Transcript::of(
                        module.unit,
                        Vec::new(),
                        worker.all_steps_were_cached(),
                        worker.take_record(),
                    ),
                )
            },
        );
        for (product, transcript) in packaged {
            built.transcripts.push(transcript);
            built.products.extend(product.map_err(|error| errors.push(error)).ok());
        }
        Error::all(errors)
    }

    fn import(&self, unit: &Unit) -> Option<Result<Product>> {
        let Kind::Prebuilt(format) = unit.kind else { return None };
        let driver = backend::definition(unit.backend).driver().ok()?;
        let path = self.context.workspace.resolve(&unit.source);
        self.context.watch(&path);
        Some(files::read(&path, limits::SOURCE_BYTES).and_then(|bytes| {
            match (driver.import)(format, bytes.into()) {
                Ok(artifacts) => Ok(Product::new(unit, artifacts)),
                Err(why) => Err(Error::new(
                    ErrorCode::BadSource,
                    format!("{} is no valid {format}: {why}", unit.origin),
                )),
            }
        }))
    }
}

/// What the jobs of one module made.
struct Parts<'a> {
    unit: &'a Unit,
    targets: Vec<Target>,
    compiled: Vec<backend::Compiled>,
    is_whole: bool,
}

impl<'a> Parts<'a> {
    /// `all`, with the parts of each of `libraries` as those of one module.
    fn joined(all: Vec<Self>, libraries: &'a [Unit]) -> Vec<Self> {
        let (mut modules, mut places) = (Vec::<Self>::new(), BTreeMap::new());
        for mut part in all {
            let library = libraries.iter().find(|it| part.unit.library() == Some(&it.name));
            let Some(unit) = library else {
                modules.push(part);
                continue;
            };
            let at = *places.entry(&unit.name).or_insert(modules.len());
            let Some(whole) = modules.get_mut(at) else {
                modules.push(Self { unit, ..part });
                continue;
            };
            part.targets.retain(|target| !whole.targets.contains(target));
            whole.targets.append(&mut part.targets);
            whole.compiled.append(&mut part.compiled);
            whole.is_whole &= part.is_whole;
        }
        modules
    }

    fn package(&self, tools: &Tools, worker: &Worker<'_>) -> Result<Product> {
        worker.assign(self.unit.origin.clone(), tools.identity);
        let parts = self.compiled.iter().flat_map(|compiled| compiled.artifacts.clone());
        let mut product = Product::new(
            self.unit,
            tools.toolchain.package(self.unit, &self.targets, parts.collect(), worker)?,
        );
        let warnings: BTreeSet<_> =
            self.compiled.iter().flat_map(|compiled| &compiled.warnings).collect();
        product.module.warnings = warnings.into_iter().cloned().collect();
        Ok(product)
    }
}

fn link(tools: &BTreeMap<Backend, Tools>, worker: &Worker<'_>, built: &mut Built) -> Result<()> {
    for (backend, tools) in tools {
        let products = built.products.iter().filter(|product| product.unit.backend == *backend);
        let objects: Vec<_> = products.filter_map(Product::object).collect();
        if !objects.is_empty() {
            worker.assign(format!("the linked {backend} sources"), tools.identity);
            let linkage = tools.toolchain.link(&objects, worker)?;
            for product in built.products.iter_mut().filter(|it| it.unit.backend == *backend) {
                product.adopt(&linkage.linked);
            }
            built.linkages.push(linkage);
        }
    }
    Ok(())
}

impl Product {
    fn new(unit: &Unit, artifacts: Vec<Artifact>) -> Self {
        let (images, bytes) =
            artifacts.into_iter().map(|artifact| (artifact.image, artifact.bytes)).unzip();
        let module = Module {
            name: unit.name.clone(),
            backend: unit.backend,
            source: unit.origin.clone(),
            variant: unit
                .variant
                .as_ref()
                .map(|variant| variant.defines.clone())
                .unwrap_or_default(),
            prebuilt: matches!(unit.kind, Kind::Prebuilt(_)),
            images,
            warnings: Vec::new(),
        };
        Self { unit: unit.clone(), module, bytes }
    }

    /// Takes the figures of relocatable code from what the device link made of it.
    fn adopt(&mut self, linked: &[Artifact]) {
        let mut images = self.module.images.iter_mut();
        let unmeasured = images.find(|image| image.format == Format::Object && !image.repackaged);
        let Some(object) = unmeasured.filter(|_| !linked.is_empty()) else { return };
        object.repackaged = true;
        let own: BTreeSet<_> = object.kernels.iter().map(|kernel| kernel.symbol.clone()).collect();
        for Artifact { mut image, bytes } in linked.iter().cloned() {
            image.kernels.retain(|kernel| own.contains(&kernel.symbol));
            if !image.kernels.is_empty() {
                self.module.images.push(image);
                self.bytes.push(bytes);
            }
        }
    }

    /// What is linked, and not embedded.
    fn object(&self) -> Option<Object<'_>> {
        let at = self.module.images.iter().position(|image| image.format == Format::Object)?;
        let targets = self.module.measured_images().map(|image| image.target.clone()).collect();
        Some(Object { unit: &self.unit, targets, bytes: self.bytes[at].clone() })
    }
}

impl Transcript {
    fn of(unit: &Unit, targets: Vec<Target>, is_replayed: bool, record: Record) -> Self {
        Self {
            module: Some((unit.backend, unit.name.clone())),
            targets,
            is_replayed,
            record,
            failure: None,
        }
    }
}
