//! Measures shaders with Mesa's RADV, which can compile for an AMD GPU that is not there.

mod child;
mod families;

use std::path::PathBuf;

use kernelsmith_backend::installation::identity_of;
use kernelsmith_backend::{Installation, Meter, Probe, Specimen};
use kernelsmith_config::Written;
use kernelsmith_context::variables;
use kernelsmith_exec::Worker;
use kernelsmith_model::{
    Digest, ErrorCode, Figure, Image, Kernel, Measurement, Result, Target, Unread,
};

use self::child::{Answer, Reply, Setup};
use self::families::{FAMILIES, Family};
use crate::spirv_meter;
use crate::vulkan_driver::Statistics;

const DRIVER: &str = "libvulkan_radeon.so";
/// Poses as the kernel's driver. Mesa 26 has no other way to run without a GPU.
const SHIM: &str = "libamdgpu_noop_drm_shim.so";
const INSTALL: &str = "install Mesa's Vulkan drivers: `apt install mesa-vulkan-drivers`, and from \
                       Mesa 26 on `mesa-drm-shim` too; if RADV is elsewhere, set KERNELSMITH_RADV";

#[derive(Hash)]
struct DriverKey {
    family: &'static str,
    libraries: Vec<Digest>,
}

struct Radv {
    installation: Installation,
    setup: Setup,
    family: &'static Family,
    minor_version: u32,
}

pub(crate) fn find(probe: &Probe<'_>, device: &Written<String>) -> Result<Box<dyn Meter>> {
    let bad_device = |title: String| device.origin.error(ErrorCode::BadTarget, title);
    let is_meant = |it: &&Family| [it.name, it.processor].contains(&&*device.value.to_lowercase());
    let family = FAMILIES.iter().find(is_meant).ok_or_else(|| {
        let names: Vec<_> = FAMILIES.iter().map(|family| family.name).collect();
        let title = format!("`{}` is not a GPU that RADV is known to compile for", device.value);
        bad_device(title).help(format!("name one of {}", names.join(", ")))
    })?;
    let not_found =
        |title: String| device.origin.error(ErrorCode::CompilerNotFound, title).help(INSTALL);
    let chosen = probe.context.env.path(&variables::RADV).inspect(|it| probe.context.watch(it));
    let library = chosen.or_else(|| probe.library(DRIVER)).filter(|it| it.is_file());
    let library = library.ok_or_else(|| not_found(format!("cannot find RADV ({DRIVER})")))?;
    let shim = Some(library.with_file_name(SHIM)).filter(|it| it.is_file());

    let programs: Vec<_> = [library].into_iter().chain(shim).collect();
    let identities = programs.iter().map(|it| identity_of(it)).collect();
    let key = DriverKey { family: family.name, libraries: identities };
    let (setup, driver, minor_version) = probe.worker.steps().run(key, || {
        open(family, &programs, probe.worker)?.map_err(|why| {
            let title = format!("RADV cannot pose as {}: {why}", family.name);
            let help = match programs.len() {
                1 => {
                    "from Mesa 26 on, RADV needs its DRM shim for that: `apt install mesa-drm-shim`"
                }
                _ => "this version of Mesa's DRM shim lacks that GPU: name another",
            };
            device.origin.error(ErrorCode::CompilerNotFound, title).help(help)
        })
    })?;
    let version = driver.trim_start_matches("Mesa ").split([' ', '-']).next().unwrap_or_default();
    if version
        .split('.')
        .next()
        .and_then(|it| it.parse().ok())
        .is_some_and(|major: u32| major < family.since)
    {
        let title =
            format!("{} needs Mesa {} or later, and this is {version}", family.name, family.since);
        return Err(not_found(title));
    }
    let name = "RADV".to_owned();
    let version = version.to_owned();
    let installation =
        Installation { name, version, libraries: programs, ..Installation::default() };
    Ok(Box::new(Radv { installation, setup, family, minor_version }))
}

/// The first way in which the driver poses as `family`, with its version and that of its Vulkan.
fn open(
    family: &Family,
    libraries: &[PathBuf],
    worker: &Worker<'_>,
) -> Result<std::result::Result<(Setup, String, u32), String>> {
    // The user's own options for RADV would change the figures. Mesa 22 has to be asked for
    // pipeline libraries.
    let clean = [
        ("RADV_DEBUG", ""),
        ("ACO_DEBUG", ""),
        ("RADV_PERFTEST", "gpl"),
        ("MESA_SHADER_CACHE_DISABLE", "true"),
    ];
    let shim = libraries.get(1).map(|it| it.to_string_lossy());
    let mut attempts = Vec::new();
    for name in family.poses() {
        attempts.push((name, vec![("RADV_FORCE_FAMILY", name)]));
        if let Some(shim) = &shim {
            attempts.push((name, vec![("LD_PRELOAD", &**shim), ("AMDGPU_GPU_ID", name)]));
        }
    }
    let mut why = String::new();
    for (name, posing) in attempts {
        let env = clean.into_iter().chain(posing).map(|(name, value)| (name.into(), value.into()));
        let setup =
            Setup { library: libraries[0].clone(), env: env.collect(), family: name.into() };
        let Reply { answers, mishap } = setup.ask(None, worker)?;
        why = match answers.into_iter().next() {
            Some(Answer::Opened { driver, minor_version }) => {
                return Ok(Ok((setup, driver, minor_version)));
            }
            Some(Answer::Refused { why }) => why,
            _ => format!("it {}", mishap.unwrap_or_default()),
        };
    }
    Ok(Err(why))
}

impl Meter for Radv {
    fn installation(&self) -> &Installation {
        &self.installation
    }

    fn device(&self) -> String {
        self.family.name.to_owned()
    }

    fn choose(&self, images: &[Image]) -> Vec<usize> {
        spirv_meter::spirv_images(images)
    }

    fn target_needed(&self) -> Option<&'static str> {
        Some("vulkan1.1")
    }

    fn measure(
        &self,
        Specimen { image, bytes, .. }: Specimen<'_>,
        worker: &Worker<'_>,
    ) -> Result<Measurement> {
        let file = worker.scratch.write("module.spv", bytes)?;
        let tool = self.installation.title();
        let mut kernels = Vec::new();
        let mut failures = Vec::new();
        let is_too_new =
            matches!(image.target, Target::Vulkan(minor) if u32::from(minor) > self.minor_version);
        failures
            .extend(is_too_new.then(|| format!("{tool} has only Vulkan 1.{}", self.minor_version)));
        // After a crash, a new child goes on with the next entry point.
        while let rest @ [_, ..] = &image.kernels[kernels.len()..]
            && !is_too_new
        {
            let work = (Image { kernels: rest.to_vec(), ..image.clone() }, file.clone());
            let Reply { answers, mishap } = self.setup.ask(Some(work), worker)?;
            let mut answers = answers.into_iter().skip(1);
            let mishap = mishap.unwrap_or_else(|| "gave no answer".into());
            for compiled in rest {
                let answer = answers.next();
                let name = compiled.display_name();
                let mut kernel = compiled.without_figures();
                match &answer {
                    Some(Answer::Compiled { statistics }) => {
                        if let Some(statistics) = statistics {
                            self.fill(&mut kernel, statistics);
                        }
                    }
                    Some(Answer::Refused { why }) => {
                        failures.push(format!("{tool} refuses `{name}`: {why}"));
                    }
                    _ => failures.push(format!("on `{name}`, {tool} {mishap}")),
                }
                kernels.push(kernel);
                if answer.is_none() {
                    break;
                }
            }
        }
        kernels.extend(image.kernels[kernels.len()..].iter().map(Kernel::without_figures));
        let figures =
            [Figure::SpillBytes, Figure::Registers, Figure::StackBytes, Figure::Occupancy];
        // A driver that has renamed a statistic must not seem to have none.
        let lacks = |figure| {
            kernels.iter().any(|it| it.wavefront_size.is_some() && it.figure(figure).is_none())
        };
        let unread = figures.into_iter().filter_map(|figure| {
            let unnamed =
                || lacks(figure).then(|| format!("the statistics of {tool} do not give {figure}"));
            Some(Unread::new(figure, failures.first().cloned().or_else(unnamed)?))
        });
        Ok(Measurement {
            unread: unread.collect(),
            ..Measurement::new(self.device(), &tool, kernels.clone())
        })
    }
}

impl Radv {
    fn fill(&self, kernel: &mut Kernel, statistics: &Statistics) {
        for (figure, value) in statistics.figures() {
            kernel.figure_mut(figure).map(|slot| slot.replace(value));
        }
        kernel.wavefront_size = Some(statistics.subgroup_size);
        kernel.occupancy = self.family.occupancy(kernel, statistics);
    }
}
