//! Measures shaders with Mesa's RADV, which can compile for an AMD GPU that is not there.

mod child;
mod families;

use std::path::{Path, PathBuf};

use kernelsmith_backend::installation::identity_of;
use kernelsmith_backend::{Installation, Meter, Probe, Specimen};
use kernelsmith_config::Written;
use kernelsmith_context::variables;
use kernelsmith_exec::Worker;
use kernelsmith_model::{
    Digest, ErrorCode, Figure, Image, Kernel, Measurement, Result, Target, Unread, impl_stored,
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

/// A driver that has posed as a GPU.
struct Opened {
    setup: Setup,
    /// What the driver says of its own version: `Mesa 22.3.6`.
    driver: String,
    /// The minor version of Vulkan 1 that it supports.
    minor_version: u32,
}

impl_stored!(Opened { setup, driver, minor_version });

pub(crate) fn find(probe: &Probe<'_>, device: &Written<String>) -> Result<Box<dyn Meter>> {
    let family = family_of(device)?;
    let not_found =
        |title: String| device.origin.error(ErrorCode::CompilerNotFound, title).help(INSTALL);
    let Some(library) = find_library(probe) else {
        return Err(not_found(format!("cannot find RADV ({DRIVER})")));
    };
    let shim = library.with_file_name(SHIM);
    let shim = shim.is_file().then_some(shim);
    let mut libraries = vec![library.clone()];
    libraries.extend(shim.clone());

    let identities = libraries.iter().map(|library| identity_of(library)).collect();
    let key = DriverKey { family: family.name, libraries: identities };
    let worker = probe.worker;
    let Opened { setup, driver, minor_version } =
        worker.steps().run(key, || open(family, &library, shim.as_deref(), device, worker))?;

    let version = driver.trim_start_matches("Mesa ").split([' ', '-']).next().unwrap_or_default();
    let major = version.split('.').next().unwrap_or_default();
    if major.parse::<u32>().is_ok_and(|major| major < family.since) {
        let title =
            format!("{} needs Mesa {} or later, and this is {version}", family.name, family.since);
        return Err(not_found(title));
    }
    let installation = Installation {
        name: "RADV".to_owned(),
        version: version.to_owned(),
        libraries,
        ..Installation::default()
    };
    Ok(Box::new(Radv { installation, setup, family, minor_version }))
}

fn family_of(device: &Written<String>) -> Result<&'static Family> {
    let wanted = device.value.to_lowercase();
    let mut names = Vec::new();
    for family in FAMILIES {
        if family.name == wanted || family.processor == wanted {
            return Ok(family);
        }
        names.push(family.name);
    }
    let title = format!("`{}` is not a GPU that RADV is known to compile for", device.value);
    let help = format!("name one of {}", names.join(", "));
    Err(device.origin.error(ErrorCode::BadTarget, title).help(help))
}

fn find_library(probe: &Probe<'_>) -> Option<PathBuf> {
    let library = match probe.context.env.path(&variables::RADV) {
        Some(chosen) => {
            probe.context.watch(&chosen);
            chosen
        }
        None => probe.library(DRIVER)?,
    };
    library.is_file().then_some(library)
}

/// Opens the driver in the first way in which it poses as `family`.
fn open(
    family: &Family,
    library: &Path,
    shim: Option<&Path>,
    device: &Written<String>,
    worker: &Worker<'_>,
) -> Result<Opened> {
    let mut setups = Vec::new();
    for name in family.poses() {
        setups.push(setup(library, name, &[("RADV_FORCE_FAMILY", name)]));
        if let Some(shim) = shim {
            let shim = shim.to_string_lossy();
            setups.push(setup(library, name, &[("LD_PRELOAD", &shim), ("AMDGPU_GPU_ID", name)]));
        }
    }
    let mut why = String::new();
    for setup in setups {
        let Reply { answers, failure } = setup.ask(None, worker)?;
        why = match answers.into_iter().next() {
            Some(Answer::Opened { driver, minor_version }) => {
                return Ok(Opened { setup, driver, minor_version });
            }
            Some(Answer::Refused { why }) => why,
            _ => format!("it {}", failure.unwrap_or_default()),
        };
    }

    let title = format!("RADV cannot pose as {}: {why}", family.name);
    let help = match shim {
        None => "from Mesa 26 on, RADV needs its DRM shim for that: `apt install mesa-drm-shim`",
        Some(_) => "this version of Mesa's DRM shim lacks that GPU: name another",
    };
    Err(device.origin.error(ErrorCode::CompilerNotFound, title).help(help))
}

/// `posing` are the variables that make the driver pose as `family`.
fn setup(library: &Path, family: &str, posing: &[(&str, &str)]) -> Setup {
    // The user's own options for RADV would change the figures. Mesa 22 has to be asked for
    // pipeline libraries.
    let mut variables = vec![
        ("RADV_DEBUG", ""),
        ("ACO_DEBUG", ""),
        ("RADV_PERFTEST", "gpl"),
        ("MESA_SHADER_CACHE_DISABLE", "true"),
    ];
    variables.extend_from_slice(posing);
    let mut env = Vec::new();
    for (name, value) in variables {
        env.push((name.to_owned(), value.to_owned()));
    }
    Setup { library: library.to_owned(), env, family: family.to_owned() }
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

    fn measure(
        &self,
        Specimen { image, bytes, .. }: Specimen<'_>,
        worker: &Worker<'_>,
    ) -> Result<Measurement> {
        let file = worker.scratch.write("module.spv", bytes)?;
        let tool = self.installation.title();
        let mut kernels: Vec<_> = image.kernels.iter().map(Kernel::without_figures).collect();
        let mut failures = Vec::new();
        if matches!(image.target, Target::Vulkan(minor) if u32::from(minor) > self.minor_version) {
            failures.push(format!("{tool} has only Vulkan 1.{}", self.minor_version));
        } else {
            // After a crash, a new child goes on with the next entry point.
            let mut done = 0;
            while done < kernels.len() {
                let rest = Image { kernels: image.kernels[done..].to_vec(), ..image.clone() };
                let reply = self.setup.ask(Some((rest, file.clone())), worker)?;
                done += self.take_answers(&reply, &mut kernels[done..], &mut failures);
            }
        }

        let mut unread = Vec::new();
        for figure in [Figure::SpillBytes, Figure::Registers, Figure::StackBytes, Figure::Occupancy]
        {
            // A driver that has renamed a statistic must not seem to have none.
            let lacks_it = |kernel: &Kernel| {
                kernel.wavefront_size.is_some() && kernel.figure(figure).is_none()
            };
            if let Some(why) = failures.first() {
                unread.push(Unread::new(figure, why.clone()));
            } else if kernels.iter().any(lacks_it) {
                let why = format!("the statistics of {tool} do not give {figure}");
                unread.push(Unread::new(figure, why));
            }
        }
        Ok(Measurement { unread, ..Measurement::new(self.device(), tool, kernels) })
    }
}

impl Radv {
    /// Gives `kernels` the figures of one child's reply. Returns how many of them the child has
    /// dealt with, which includes the one that it crashed on.
    fn take_answers(
        &self,
        reply: &Reply,
        kernels: &mut [Kernel],
        failures: &mut Vec<String>,
    ) -> usize {
        let tool = self.installation.title();
        let ending = reply.failure.as_deref().unwrap_or("gave no answer");
        for (at, kernel) in kernels.iter_mut().enumerate() {
            let name = kernel.display_name().to_string();
            // The first answer is about the device.
            match reply.answers.get(1 + at) {
                Some(Answer::Compiled { statistics: Some(statistics) }) => {
                    self.fill(kernel, statistics);
                }
                Some(Answer::Compiled { statistics: None }) => {}
                Some(Answer::Refused { why }) => {
                    failures.push(format!("{tool} refuses `{name}`: {why}"));
                }
                Some(Answer::Opened { .. }) | None => {
                    failures.push(format!("on `{name}`, {tool} {ending}"));
                    return at + 1;
                }
            }
        }
        kernels.len()
    }

    fn fill(&self, kernel: &mut Kernel, statistics: &Statistics) {
        for (figure, value) in statistics.figures() {
            if let Some(slot) = kernel.figure_mut(figure) {
                *slot = Some(value);
            }
        }
        kernel.wavefront_size = Some(statistics.subgroup_size);
        kernel.occupancy = self.family.occupancy(kernel, statistics);
    }
}
