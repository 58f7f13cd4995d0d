//! Finds the meters that the settings ask for, and runs each on the images that it takes.

use kernelsmith_backend::{Backends, Driver, Meter, Probe, Specimen};
use kernelsmith_config::plan::Unit;
use kernelsmith_config::{CompileOptions, Config, Written};
use kernelsmith_context::Context;
use kernelsmith_exec::{Executor, Transcript, Worker};
use kernelsmith_model::{
    Backend, Blob, Digest, Error, ErrorCode, Measurement, Module, Result, Scrutiny, SortedMap,
    Target,
};

/// A module that is built.
pub struct Finished<'a> {
    pub unit: &'a Unit,
    pub module: &'a mut Module,
    /// The bytes of each of the module's images.
    pub bytes: &'a [Blob],
}

impl Finished<'_> {
    fn is_code_of(&self, backend: Backend) -> bool {
        self.unit.backend == backend && !self.module.stub
    }
}

pub struct Measuring<'a> {
    pub backends: Backends,
    pub context: &'a Context,
    pub config: &'a Config,
    pub executor: &'a Executor<'a>,
}

/// A meter, with what it is for and its part of the cache key.
struct Tool {
    backend: Backend,
    meter: Box<dyn Meter>,
    identity: Digest,
}

/// One image for one device.
struct Task<'a> {
    /// An index into the finished modules.
    module: usize,
    /// An index into that module's images.
    image: usize,
    tool: &'a Tool,
}

#[derive(Hash)]
struct MeasurementKey<'a> {
    device: String,
    image: Digest,
    target: &'a Target,
    options: &'a CompileOptions,
    scrutiny: &'a Scrutiny,
}

impl Measuring<'_> {
    /// Runs every measurement, also after one has failed.
    pub fn run(
        &self,
        modules: &mut [Finished<'_>],
        transcripts: &mut Vec<Transcript>,
    ) -> Result<()> {
        let worker = self.executor.worker();
        let tools = self.find_meters(modules, &worker)?;
        let mut tasks = Vec::new();
        for tool in &tools {
            let mut own = tasks_of(tool, modules);
            self.report_gaps(tool, own.is_empty(), modules)?;
            tasks.append(&mut own);
        }
        let size = |task: &Task<'_>| modules[task.module].unit.size;
        let results = worker.each(&tasks, size, |worker, task| {
            let finished = &modules[task.module];
            let (result, record) = worker.log.capture(|| measure(task, finished, worker));
            (result, Transcript::of(finished.unit.id(), worker.steps().all_were_cached(), record))
        });

        let mut errors = Vec::new();
        for (at, (result, transcript)) in results.into_iter().enumerate() {
            transcripts.push(transcript);
            let task = &tasks[at];
            match result {
                Ok(measurement) => attach(measurement, modules[task.module].module, task.image),
                Err(error) => errors.push(error),
            }
        }
        Error::all(errors)
    }

    /// Says what `tool` was asked to measure and cannot.
    fn report_gaps(&self, tool: &Tool, is_idle: bool, modules: &[Finished<'_>]) -> Result<()> {
        let device = tool.meter.device();
        if let Some(target) = spirv_target(tool.backend)
            && is_idle
        {
            let why = format!("no kernel is built to SPIR-V; add a target such as {target}");
            self.unmeasured(format!("{} is not measured for {device}: {why}", tool.backend))?;
        }
        for Finished { module, .. } in modules {
            if !module.stub
                && let Some(why) = tool.meter.out_of_reach(&module.images)
            {
                self.unmeasured(format!("{} is not measured for {device}: {why}", module.source))?;
            }
        }
        Ok(())
    }

    fn unmeasured(&self, message: String) -> Result<()> {
        if self.config.policy.is_strict {
            let note = "under KERNELSMITH_LINTS=deny what is not checked fails";
            return Err(Error::new(ErrorCode::InvalidConfig, message).note(note));
        }
        self.context.notice(message);
        Ok(())
    }

    fn find_meters(&self, modules: &[Finished<'_>], worker: &Worker<'_>) -> Result<Vec<Tool>> {
        let mut tools = Vec::new();
        let mut errors = Vec::new();
        for &backend in Backend::ALL {
            if !modules.iter().any(|finished| finished.is_code_of(backend)) {
                continue;
            }
            for device in &self.config.backend(backend).measure {
                match self.find_meter(backend, device, worker) {
                    Ok(tool) => tools.push(tool),
                    Err(error)
                        if error.code() == ErrorCode::CompilerNotFound && self.may_skip() =>
                    {
                        let device = &device.value;
                        let why = error.title();
                        self.context
                            .notice(format!("{backend} is not measured for {device}: {why}"));
                    }
                    Err(error) => errors.push(error),
                }
            }
        }
        Error::all(errors)?;
        Ok(tools)
    }

    /// The user of a library is not made to install its author's tools.
    fn may_skip(&self) -> bool {
        let policy = &self.config.policy;
        !policy.is_strict && (self.config.stub || policy.is_dependency)
    }

    fn find_meter(
        &self,
        backend: Backend,
        device: &Written<String>,
        worker: &Worker<'_>,
    ) -> Result<Tool> {
        let driver = self.backends.driver(backend)?;
        let context = self.context;
        let config = self.config.backend(backend);
        let meter = meter_for(driver, &Probe { backend, context, config, worker }, device)?;
        meter.installation().watch(context);
        Ok(Tool { backend, identity: driver.identity(meter.installation(), worker), meter })
    }
}

/// The tool that measures the images of a backend for `device`.
fn meter_for(
    driver: &Driver,
    probe: &Probe<'_>,
    device: &Written<String>,
) -> Result<Box<dyn Meter>> {
    let backend = driver.backend;
    match (backend, driver.meter) {
        (_, Some(find)) => find(probe, device),
        #[cfg(feature = "ocloc")]
        (Backend::OpenCl | Backend::Sycl, _) => crate::ocloc::find(probe, device),
        #[cfg(feature = "radv")]
        (Backend::Vulkan | Backend::Wgsl, _) => crate::radv::find(probe, device),
        #[cfg(not(feature = "radv"))]
        (Backend::Vulkan | Backend::Wgsl, _) => Err(Error::feature_off(
            format_args!("measuring {backend} for {} needs", device.value),
            "radv",
        )),
        _ => Err(device.origin.mistake(format!("no tool measures the images of {backend}"))),
    }
}

fn tasks_of<'a>(tool: &'a Tool, modules: &[Finished<'_>]) -> Vec<Task<'a>> {
    let mut tasks = Vec::new();
    for (module, finished) in modules.iter().enumerate() {
        if finished.is_code_of(tool.backend) {
            for image in tool.meter.choose(&finished.module.images) {
                tasks.push(Task { module, image, tool });
            }
        }
    }
    tasks
}

fn measure(task: &Task<'_>, finished: &Finished<'_>, worker: &Worker<'_>) -> Result<Measurement> {
    let Tool { meter, identity, .. } = task.tool;
    let unit = finished.unit;
    let bytes = &finished.bytes[task.image];
    let device = meter.device();
    let image = &finished.module.images[task.image];
    worker.assign(format!("{} for {device}", unit.origin), *identity);
    worker.steps().run_and_keep_if(
        MeasurementKey {
            device,
            image: Digest::of_bytes(bytes),
            target: &image.target,
            options: &unit.options,
            scrutiny: &unit.scrutiny,
        },
        || meter.measure(Specimen { unit, image, bytes }, worker),
        |measurement| measurement.unread.iter().all(|unread| unread.lacks_tool),
    )
}

/// Adds `measurement` to the image of `module` that has the index `image`.
fn attach(mut measurement: Measurement, module: &mut Module, image: usize) {
    // The embedded bytes have no line information, so each kernel's line comes from its compiler.
    let mut locations = Vec::new();
    for image in module.measured_images() {
        for kernel in &image.kernels {
            locations.push((kernel.symbol.as_str(), &kernel.location));
        }
    }
    let locations = SortedMap::from_iter(locations);
    for kernel in &mut measurement.kernels {
        kernel.location = locations.get(kernel.symbol.as_str()).and_then(|&known| known.clone());
    }

    let all = &mut module.images[image].measurements;
    // An export may have brought figures from another version of the tool.
    all.retain(|other| other.device != measurement.device);
    all.push(measurement);
}

/// An example of a target without which the backend's meters have nothing to measure.
const fn spirv_target(backend: Backend) -> Option<&'static str> {
    match backend {
        Backend::OpenCl | Backend::Sycl => Some("spirv64"),
        Backend::Vulkan | Backend::Wgsl => Some("vulkan1.1"),
        _ => None,
    }
}
