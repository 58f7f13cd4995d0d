//! Measures the SPIR-V of kernels with ocloc, the offline front of Intel's GPU compiler.

use std::path::PathBuf;

use kernelsmith_backend::installation::identity_of;
use kernelsmith_backend::{Installation, Meter, Probe, Specimen};
use kernelsmith_config::Written;
use kernelsmith_context::variables;
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{
    Digest, ErrorCode, Figure, Image, Kernel, Measurement, Result, SortedMap, Unread,
};

use crate::{spirv_meter, zebin};

const INSTALL: &str = "install Intel's offline compiler: `apt install intel-ocloc`, or on Debian 12 \
                       `intel-opencl-icd`; if it is not on PATH, set KERNELSMITH_OCLOC";
/// ocloc loads the compiler itself from one of these.
const LIBRARIES: [&str; 3] = ["libocloc.so", "libigc.so.1", "libigc.so.2"];

/// ocloc 26 appends `.bin` to a name that ends in it, and to none that ends in `.out`.
const OUTPUT: &str = "module.out";

#[derive(Hash)]
struct DeviceKey<'a> {
    programs: Vec<Digest>,
    device: &'a str,
}

struct Ocloc {
    installation: Installation,
    program: PathBuf,
    device: String,
}

pub(crate) fn find(probe: &Probe<'_>, device: &Written<String>) -> Result<Box<dyn Meter>> {
    let name = probe.context.env.path(&variables::OCLOC).unwrap_or_else(|| "ocloc".into());
    let program = probe.program_or_await(&name).ok_or_else(|| {
        let title = format!("cannot find {}", name.display());
        device.origin.error(ErrorCode::CompilerNotFound, title).help(INSTALL)
    })?;
    let libraries: Vec<_> = LIBRARIES.into_iter().filter_map(|it| probe.library(it)).collect();
    let worker = probe.worker;
    let name = device.value.to_lowercase();
    let programs = libraries.iter().chain([&program]).map(|it| identity_of(it)).collect();
    let version = worker.steps().run(DeviceKey { programs, device: &name }, || {
        check_device(&program, &device.with(name.clone()), worker)?;
        let command = Command::new(&program).in_folder(worker.scratch.folder()?);
        probe.ask(&command.args(["query", "OCL_DRIVER_VERSION"]))?;
        let version = worker.text_product(&worker.scratch.path("OCL_DRIVER_VERSION")?)?;
        Ok(version.trim_matches(['\0', '\n', ' ']).to_owned())
    })?;
    let programs = vec![program.clone()];
    let installation = Installation {
        name: "ocloc".into(),
        version,
        programs,
        libraries,
        ..Installation::default()
    };
    Ok(Box::new(Ocloc { installation, program, device: name }))
}

/// Compiles an empty module for the device. ocloc also takes lists and whole families, for which it
/// writes an archive.
fn check_device(
    program: &std::path::Path,
    device: &Written<String>,
    worker: &Worker<'_>,
) -> Result<()> {
    let is_one_name =
        device.value.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '.'));
    let source = worker.scratch.write("empty.cl", b"kernel void k() {}\n")?;
    let command = compile(program, &device.value, worker)?.arg("-file").arg(source);
    let is_known = is_one_name
        && !worker.try_run(&command)?.text.contains(&format!("for device {}", device.value));
    if is_known {
        return Ok(());
    }
    let title = format!("`{}` is not a GPU that ocloc knows", device.value);
    let help = "name one as `dg2` or `pvc`; `ocloc compile --help` lists them";
    Err(device.origin.error(ErrorCode::BadTarget, title).help(help))
}

fn compile(program: &std::path::Path, device: &str, worker: &Worker<'_>) -> Result<Command> {
    // Alone, this name stands for all chips of the series. The largest has the same compiler as the rest.
    let device = if device == "dg2" { "acm-g10" } else { device };
    let command = Command::new(program).in_folder(worker.scratch.folder()?);
    Ok(command.args([
        "compile",
        "-device",
        device,
        "--format",
        "zebin",
        "-output_no_suffix",
        "-output",
        OUTPUT,
    ]))
}

impl Ocloc {
    /// The kernels by symbol, or why there are none.
    fn kernels(
        &self,
        bytes: &[u8],
        worker: &Worker<'_>,
    ) -> Result<std::result::Result<SortedMap<String, Kernel>, String>> {
        let file = worker.scratch.write("module.spv", bytes)?;
        let command = compile(&self.program, &self.device, worker)?.args(["-spirv_input", "-file"]);
        let log = match spirv_meter::mishap(worker.try_run(&command.arg(file)))? {
            Ok(output) if output.is_complete => output.text,
            Ok(_) => return Ok(Err("printed too much to read".into())),
            Err(mishap) => return Ok(Err(mishap)),
        };
        let has_wide_registers = ["pvc", "12.60"].iter().any(|it| self.device.starts_with(it));
        let binary = worker.product(&worker.scratch.path(OUTPUT)?)?;
        let kernels = zebin::read(&binary, &log, if has_wide_registers { 64 } else { 32 });
        Ok(kernels.map_err(|why| {
            format!("wrote what cannot be read ({why}); is `{}` a single GPU?", self.device)
        }))
    }
}

impl Meter for Ocloc {
    fn installation(&self) -> &Installation {
        &self.installation
    }

    fn device(&self) -> String {
        self.device.clone()
    }

    fn choose(&self, images: &[Image]) -> Vec<usize> {
        spirv_meter::spirv_images(images)
    }

    fn target_needed(&self) -> Option<&'static str> {
        Some("spirv64")
    }

    fn measure(
        &self,
        Specimen { image, bytes, .. }: Specimen<'_>,
        worker: &Worker<'_>,
    ) -> Result<Measurement> {
        let mut found = self.kernels(bytes, worker)?;
        let tool = self.installation.title();
        // ocloc 22.43 crashes on the way that icpx reads a global id.
        if found.is_err()
            && let Ok(Some(plainer)) = kernelsmith_spirv::with_whole_builtins(bytes)
        {
            found = self.kernels(&plainer, worker)?.or(found);
        }
        let mut failure = found.as_ref().err().map(|why| format!("{tool} {why}"));
        let mut found = found.unwrap_or_default();
        let describe = |compiled: &Kernel| {
            let Kernel { name, symbol, instance_of, location, workgroup_size, .. } =
                compiled.without_figures();
            let figures = found.remove(&symbol).unwrap_or_else(|| {
                failure.get_or_insert_with(|| {
                    format!("{tool} gives no figures for `{}`", compiled.display_name())
                });
                Kernel::default()
            });
            Kernel { name, symbol, instance_of, location, workgroup_size, ..figures }
        };
        let kernels = image.kernels.iter().map(describe).collect();
        let figures = [Figure::SpillBytes, Figure::Registers, Figure::StackBytes];
        let unread =
            failure.iter().flat_map(|why| figures.map(|it| Unread::new(it, why))).collect();
        Ok(Measurement { unread, ..Measurement::new(self.device(), tool, kernels) })
    }
}
