//! `probe`: loads each image in a real driver, compares the driver's figures with ours, and checks
//! them against the policy.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;
use kernelsmith::report::{DynamicStack, Figure, Format, Image, Kernel, Measurement, Module};
use kernelsmith::{Backend, Report, Rule};
use kernelsmith_model::protocol::Task;

use crate::Status;
use crate::driver::{self, Answer, Api, Figures};
use crate::format::View;
use crate::project::{CargoOptions, FileOptions, NamedReport, Project, ReportRoots};
use crate::terminal::{self, counted};

#[derive(Args)]
pub(crate) struct Probe {
    /// The GPU whose name contains this text [default: the first that can be probed]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Ask only this driver
    #[arg(long, value_enum)]
    driver: Option<Api>,
    #[command(flatten)]
    files: FileOptions,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    cargo: CargoOptions,
}

#[derive(Default)]
struct ProbeCounts {
    agreed: usize,
    disagreed: usize,
    errors: usize,
}

impl Probe {
    pub(super) fn run(self) -> Result<Status> {
        let project = Project::either(&self.files, &self.cargo)?;
        let mut built = project.build(None)?;
        let mut counts = ProbeCounts::default();
        for NamedReport { name, report } in &mut built.builds {
            let modules = self.ask_all(report, &built.roots, &mut counts);
            let mut judged =
                project.ask(|answer| Task::Judge { build: name.clone(), modules, answer })?;
            // Only some kernels were probed, so only the build itself knows which overrides are
            // unused.
            judged.findings.retain(|finding| finding.rule != Rule::UnusedOverride);
            judged.compilers = std::mem::take(&mut report.compilers);
            *report = judged;
        }
        let has_answers = built.builds.iter().any(|build| build.report.readings().next().is_some());
        ensure!(has_answers, "no driver has answered for any kernel");
        let status = self.view.show(built)?;
        Ok(counts.conclude()?.max(status))
    }

    /// A missing driver does not stop the other drivers from being probed.
    fn ask_all(
        &self,
        report: &Report,
        roots: &ReportRoots,
        counts: &mut ProbeCounts,
    ) -> Vec<Module> {
        let mut answered = Vec::new();
        for api in Api::ALL {
            if self.driver.is_some_and(|chosen| chosen != api) {
                continue;
            }
            match self.ask(api, report, roots, counts) {
                Ok(modules) => answered.extend(modules),
                Err(error) => counts.error(format_args!("{}: {error:#}", api.name())),
            }
        }
        answered
    }

    /// The modules that `api` can load, with the images that its driver answered for.
    fn ask(
        &self,
        api: Api,
        report: &Report,
        roots: &ReportRoots,
        counts: &mut ProbeCounts,
    ) -> Result<Vec<Module>> {
        let mut modules: Vec<_> = report
            .modules
            .iter()
            .filter(|module| api_of(module.backend) == Some(api))
            .cloned()
            .collect();
        for module in &mut modules {
            let is_foreign = module.images.iter().all(|image| image.file.is_empty());
            if is_foreign || module.images.iter().any(|image| image.format == Format::Object) {
                terminal::warning(format_args!(
                    "{} is linked, so it has no image to load",
                    module.source
                ));
                module.images.clear();
            }
            for image in &mut module.images {
                image.measurements.clear();
            }
            module.images.retain(|image| {
                !image.file.is_empty() && !matches!(image.format, Format::Wgsl | Format::Msl)
            });
        }
        modules.retain(|module| !module.images.is_empty());
        let images: Vec<_> = modules.iter().flat_map(|module| &module.images).collect();
        if images.is_empty() {
            return Ok(Vec::new());
        }
        let limit = report.time_limit.map(Duration::from_secs);
        let (device, answers) =
            driver::load(api, self.device.as_deref(), &images, &roots.out_dir, limit)?;
        let loaded = answers.iter().filter(|answer| matches!(answer, Answer::Loaded(_))).count();
        terminal::status(
            "Loaded",
            format_args!("{loaded} of {} on {device}", counted(images.len(), "image")),
        );
        let mut answers = answers.into_iter();
        for module in &mut modules {
            counts.take(module, &mut answers, &Prober { api, device: &device });
        }
        modules.retain(|module| !module.images.is_empty());
        Ok(modules)
    }
}

fn api_of(backend: Backend) -> Option<Api> {
    match backend {
        Backend::Cuda => Some(Api::Cuda),
        Backend::Hip => Some(Api::Hip),
        Backend::Vulkan | Backend::Wgsl => Some(Api::Vulkan),
        _ => None,
    }
}

/// The driver that answered, and its device.
struct Prober<'a> {
    api: Api,
    device: &'a str,
}

impl ProbeCounts {
    /// Keeps only the images of `module` that were loaded, and adds the driver's figures to them.
    fn take(
        &mut self,
        module: &mut Module,
        answers: impl Iterator<Item = Answer>,
        by: &Prober<'_>,
    ) {
        let mut loaded = Vec::new();
        let mut unfit = None;
        for (image, answer) in std::mem::take(&mut module.images).into_iter().zip(answers) {
            let what = format!("the {} of {} for {}", image.format, module.source, image.target);
            match answer {
                Answer::Loaded(figures) => loaded.push((image, figures)),
                Answer::Unfit(why) => unfit = Some(format!("{what} is not probed: {why}")),
                Answer::Lost(how) => self.error(format_args!("on {what}, the driver {how}")),
                Answer::Refused(why) => {
                    self.error(format_args!("the driver refuses {what}: {why}"));
                }
            }
        }
        if loaded.is_empty() {
            if let Some(why) = unfit {
                terminal::warning(why);
            }
        } else if loaded.iter().any(|(image, _)| !image.repackaged) {
            loaded.retain(|(image, _)| !image.repackaged);
        } else {
            // With no machine code for this GPU, what runs is the driver's own compile of the PTX.
            loaded.truncate(1);
        }
        for (mut image, figures) in loaded {
            // Only machine code reaches the GPU as it was measured.
            if matches!(image.format, Format::Cubin | Format::Hsaco) {
                self.compare(&mut image, &figures);
            } else {
                image.measurements.push(by.measurement(&image, &figures));
            }
            module.images.push(image);
        }
    }

    /// Counts agreements. Where the driver disagrees, its figure is the one that the policy checks.
    fn compare(&mut self, image: &mut Image, answers: &[Figures]) {
        for (kernel, theirs) in image.kernels.iter_mut().zip(answers) {
            let differences = overlay(kernel, theirs).join(", ");
            if differences.is_empty() {
                self.agreed += 1;
            } else {
                self.disagreed += 1;
                let name = kernel.display_name();
                let target = &image.target;
                terminal::error(format_args!(
                    "the driver disagrees on `{name}` for {target}: {differences}"
                ));
            }
        }
    }

    fn error(&mut self, text: impl std::fmt::Display) {
        self.errors += 1;
        terminal::error(text);
    }

    fn conclude(&self) -> Result<Status> {
        let compared = self.agreed + self.disagreed;
        if compared > 0 {
            let kernels = counted(compared, "kernel");
            terminal::status(
                "Compared",
                format_args!("{kernels}: the driver agrees on {}", self.agreed),
            );
        }
        if self.errors > 0 {
            bail!("not everything could be probed: {}", counted(self.errors, "error"));
        }
        Ok(Status::failing_if(self.disagreed > 0))
    }
}

impl Prober<'_> {
    fn measurement(&self, image: &Image, answers: &[Figures]) -> Measurement {
        let kernels = image.kernels.iter().zip(answers).map(|(compiled, theirs)| {
            let mut kernel = compiled.without_figures();
            overlay(&mut kernel, theirs);
            kernel
        });
        Measurement::new(self.device, format!("{} driver", self.api.name()), kernels.collect())
    }
}

/// Overwrites the figures of `kernel` with the driver's, and describes each difference.
fn overlay(kernel: &mut Kernel, theirs: &Figures) -> Vec<String> {
    // Of a stack with no bound, a driver counts only the frames that it can size.
    let is_unbounded = kernel.dynamic_stack.is_some_and(|why| why != DynamicStack::No);
    let mut differences = Vec::new();
    for (&figure, &theirs) in theirs {
        if figure == Figure::StackBytes && is_unbounded && kernel.stack_bytes > Some(theirs) {
            continue;
        }
        let Some(field) = kernel.figure_mut(figure) else { continue };
        if let Some(ours) = field.replace(theirs)
            && ours != theirs
        {
            differences.push(format!("{figure} is {theirs}, and we measured {ours}"));
        }
    }
    differences
}
