//! Adds figures to finished images, for devices that need not be present. See `docs/measuring.md`.
//!
//! A compiler gives the figures of its own output. An image that a driver compiles further, as it
//! does PTX, has other figures on each device, and a [`Meter`] finds those.

#[cfg(feature = "ocloc")]
mod ocloc;
#[cfg(feature = "radv")]
mod radv;
#[cfg(any(feature = "ocloc", feature = "radv"))]
mod spirv_meter;
#[cfg(feature = "radv")]
pub mod vulkan_driver;
#[cfg(feature = "ocloc")]
pub mod zebin;

use std::collections::HashMap;

use kernelsmith_backend::{Backends, Driver, Meter, Probe};
use kernelsmith_config::plan::Unit;
use kernelsmith_config::{CompileOptions, Config, Written};
use kernelsmith_context::Context;
use kernelsmith_exec::{Executor, Transcript, Worker};
use kernelsmith_model::{
    Backend, Blob, Digest, Error, ErrorCode, Measurement, Module, Result, Scrutiny, SortedSet,
    Target,
};

/// A module that is built.
pub struct Finished<'a> {
    pub unit: &'a Unit,
    pub module: &'a mut Module,
    /// The bytes of each of the module's images.
    pub bytes: &'a [Blob],
}

pub struct Measuring<'a> {
    pub backends: Backends,
    pub context: &'a Context,
    pub config: &'a Config,
    pub executor: &'a Executor<'a>,
}

/// A meter, with what it is for and its part of the cache key.
struct Ready {
    backend: Backend,
    meter: Box<dyn Meter>,
    identity: Digest,
}

/// One image for one device.
struct Task<'a> {
    specimen: usize,
    image: usize,
    tool: &'a Ready,
}

#[derive(Hash)]
struct MeasurementKey<'a> {
    device: String,
    image: Digest,
    target: &'a Target,
    options: &'a CompileOptions,
    scrutiny: Scrutiny,
}

impl Measuring<'_> {
    /// Runs every measurement, also after one has failed.
    pub fn run(
        &self,
        specimens: &mut [Finished<'_>],
        transcripts: &mut Vec<Transcript>,
    ) -> Result<()> {
        let worker = self.executor.worker();
        let tools = self.find_meters(specimens, &worker)?;
        let tasks: Vec<_> = tools.iter().flat_map(|tool| tasks(tool, specimens)).collect();
        for tool in &tools {
            self.report_gaps(tool, specimens)?;
        }
        let size = |task: &Task<'_>| specimens[task.specimen].unit.size;
        let results = worker.each(&tasks, size, |worker, task| {
            let specimen = &specimens[task.specimen];
            let (result, record) = worker.log.capture(|| measure(task, specimen, worker));
            (result, Transcript::of(specimen.unit.id(), worker.steps().all_were_cached(), record))
        });
        let attach = |(task, (result, transcript)): (&Task<'_>, (Result<Measurement>, _))| {
            transcripts.push(transcript);
            let module = &mut *specimens[task.specimen].module;
            let measurement = located(result?, module);
            let all = &mut module.images[task.image].measurements;
            // An export may have brought figures from another version of the tool.
            all.retain(|other| other.device != measurement.device);
            all.push(measurement);
            Ok(())
        };
        Error::gather(tasks.iter().zip(results).map(attach)).map(drop)
    }

    /// Says what `tool` was asked to measure and cannot.
    fn report_gaps(&self, tool: &Ready, specimens: &[Finished<'_>]) -> Result<()> {
        let device = tool.meter.device();
        if let Some(target) = tool.meter.target_needed()
            && tasks(tool, specimens).next().is_none()
        {
            let why = format!("no kernel is built to SPIR-V; add a target such as {target}");
            self.unmeasured(format!("{} is not measured for {device}: {why}", tool.backend))?;
        }
        for Finished { module, .. } in specimens {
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

    fn find_meters(&self, specimens: &[Finished<'_>], worker: &Worker<'_>) -> Result<Vec<Ready>> {
        let real = specimens.iter().filter(|specimen| !specimen.module.stub);
        let backends: SortedSet<_> = real.map(|specimen| specimen.unit.backend).collect();
        let wanted = backends.into_iter().flat_map(|backend| {
            self.config.backend(backend).measure.iter().map(move |device| (backend, device))
        });
        let found =
            wanted.map(|(backend, device)| match self.find_meter(backend, device, worker) {
                // The user of a library is not made to install its author's tools.
                Err(error) if error.code() == ErrorCode::CompilerNotFound && self.may_skip() => {
                    let device = &device.value;
                    let why = error.title();
                    self.context.notice(format!("{backend} is not measured for {device}: {why}"));
                    Ok(None)
                }
                found => found.map(Some),
            });
        Ok(Error::gather(found)?.into_iter().flatten().collect())
    }

    fn may_skip(&self) -> bool {
        let policy = &self.config.policy;
        !policy.is_strict && (self.config.stub || policy.is_dependency)
    }

    fn find_meter(
        &self,
        backend: Backend,
        device: &Written<String>,
        worker: &Worker<'_>,
    ) -> Result<Ready> {
        let driver = self.backends.driver(backend)?;
        let context = self.context;
        let config = self.config.backend(backend);
        let meter = meter_for(driver, &Probe { backend, context, config, worker }, device)?;
        meter.installation().watch(context);
        Ok(Ready { backend, identity: driver.identity(meter.installation(), worker), meter })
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
        (Backend::OpenCl | Backend::Sycl, _) => ocloc::find(probe, device),
        #[cfg(feature = "radv")]
        (Backend::Vulkan | Backend::Wgsl, _) => radv::find(probe, device),
        #[cfg(not(feature = "radv"))]
        (Backend::Vulkan | Backend::Wgsl, _) => Err(Error::feature_off(
            format_args!("measuring {backend} for {} needs", device.value),
            "radv",
        )),
        _ => Err(device.origin.mistake(format!("no tool measures the images of {backend}"))),
    }
}

fn tasks<'a>(tool: &'a Ready, specimens: &[Finished<'_>]) -> impl Iterator<Item = Task<'a>> {
    let own = specimens.iter().enumerate().filter(|(_, it)| it.unit.backend == tool.backend);
    own.filter(|(_, it)| !it.module.stub).flat_map(move |(specimen, it)| {
        tool.meter.choose(&it.module.images).into_iter().map(move |image| Task {
            specimen,
            image,
            tool,
        })
    })
}

fn measure(task: &Task<'_>, specimen: &Finished<'_>, worker: &Worker<'_>) -> Result<Measurement> {
    let Ready { meter, identity, .. } = task.tool;
    let unit = specimen.unit;
    let bytes = &specimen.bytes[task.image];
    let device = meter.device();
    let image = &specimen.module.images[task.image];
    worker.assign(format!("{} for {device}", unit.origin), *identity);
    worker.steps().run_and_keep_if(
        MeasurementKey {
            device,
            image: Digest::of_bytes(bytes),
            target: &image.target,
            options: &unit.options,
            scrutiny: unit.scrutiny,
        },
        || meter.measure(kernelsmith_backend::Specimen { unit, image, bytes }, worker),
        |measurement| measurement.unread.iter().all(|unread| unread.lacks_tool),
    )
}

/// The embedded bytes have no line information, so each kernel's line comes from its compiler.
fn located(mut measurement: Measurement, module: &Module) -> Measurement {
    let compiled = module.measured_images().flat_map(|image| &image.kernels);
    let lines: HashMap<_, _> = compiled.map(|it| (&it.symbol, &it.location)).collect();
    for kernel in &mut measurement.kernels {
        kernel.location = lines.get(&kernel.symbol).and_then(|&location| location.clone());
    }
    measurement
}
