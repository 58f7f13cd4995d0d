//! Measures the SPIR-V of kernels with ocloc, the offline front of Intel's GPU compiler.

use std::path::{Path, PathBuf};

use kernelsmith_backend::installation::identity_of;
use kernelsmith_backend::{Installation, Meter, Probe, Specimen};
use kernelsmith_config::Written;
use kernelsmith_context::variables;
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{
    Digest, ErrorCode, Figure, Image, Kernel, Measurement, Result, SortedMap, Unread,
};
use kernelsmith_spirv::with_whole_builtins;

use crate::spirv_meter::{self, ToolExit};
use crate::zebin;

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
    let mut libraries = Vec::new();
    let mut programs = Vec::new();
    for name in LIBRARIES {
        if let Some(library) = probe.library(name) {
            programs.push(identity_of(&library));
            libraries.push(library);
        }
    }
    programs.push(identity_of(&program));

    let worker = probe.worker;
    let name = device.value.to_lowercase();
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
fn check_device(program: &Path, device: &Written<String>, worker: &Worker<'_>) -> Result<()> {
    let is_one_name =
        device.value.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'));
    let source = worker.scratch.write("empty.cl", b"kernel void k() {}\n")?;
    let command = compile_command(program, &device.value, worker)?.arg("-file").arg(source);
    let is_known = is_one_name
        && !worker.try_run(&command)?.text.contains(&format!("for device {}", device.value));
    if is_known {
        return Ok(());
    }
    let title = format!("`{}` is not a GPU that ocloc knows", device.value);
    let help = "name one as `dg2` or `pvc`; `ocloc compile --help` lists them";
    Err(device.origin.error(ErrorCode::BadTarget, title).help(help))
}

fn compile_command(program: &Path, device: &str, worker: &Worker<'_>) -> Result<Command> {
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

/// What one run of ocloc gave.
struct Compiled {
    /// By symbol.
    kernels: SortedMap<String, Kernel>,
    /// Why there are no kernels, to follow the tool's name.
    failure: Option<String>,
}

impl Compiled {
    fn failed(why: String) -> Self {
        Self { kernels: SortedMap::new(), failure: Some(why) }
    }
}

impl Ocloc {
    fn compile(&self, spirv: &[u8], worker: &Worker<'_>) -> Result<Compiled> {
        let file = worker.scratch.write("module.spv", spirv)?;
        let command = compile_command(&self.program, &self.device, worker)?;
        let command = command.arg("-spirv_input").arg("-file").arg(file);
        let log = match spirv_meter::run_tool(&command, worker)? {
            ToolExit::Success(output) if output.is_complete => output.text,
            ToolExit::Success(_) => return Ok(Compiled::failed("printed too much to read".into())),
            ToolExit::Failure(why) => return Ok(Compiled::failed(why)),
        };
        let has_wide_registers = self.device.starts_with("pvc") || self.device.starts_with("12.60");
        let binary = worker.product(&worker.scratch.path(OUTPUT)?)?;
        Ok(match zebin::read(&binary, &log, if has_wide_registers { 64 } else { 32 }) {
            Ok(kernels) => Compiled { kernels, failure: None },
            Err(why) => Compiled::failed(format!(
                "wrote what cannot be read ({why}); is `{}` a single GPU?",
                self.device
            )),
        })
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

    fn measure(
        &self,
        Specimen { image, bytes, .. }: Specimen<'_>,
        worker: &Worker<'_>,
    ) -> Result<Measurement> {
        let mut compiled = self.compile(bytes, worker)?;
        // ocloc 22.43 crashes on the way that icpx reads a global id.
        if compiled.failure.is_some()
            && let Ok(Some(plainer)) = with_whole_builtins(bytes)
        {
            let again = self.compile(&plainer, worker)?;
            if again.failure.is_none() {
                compiled = again;
            }
        }

        let Compiled { kernels: measured, mut failure } = compiled;
        let mut kernels = Vec::new();
        for kernel in &image.kernels {
            let figures = measured.get(&kernel.symbol).cloned();
            if figures.is_none() && failure.is_none() {
                failure = Some(format!("gives no figures for `{}`", kernel.display_name()));
            }
            let Kernel { name, symbol, instance_of, location, workgroup_size, .. } =
                kernel.without_figures();
            let figures = figures.unwrap_or_default();
            kernels.push(Kernel { name, symbol, instance_of, location, workgroup_size, ..figures });
        }

        let tool = self.installation.title();
        let mut unread = Vec::new();
        if let Some(why) = failure {
            for figure in [Figure::SpillBytes, Figure::Registers, Figure::StackBytes] {
                unread.push(Unread::new(figure, format!("{tool} {why}")));
            }
        }
        Ok(Measurement { unread, ..Measurement::new(self.device(), tool, kernels) })
    }
}
