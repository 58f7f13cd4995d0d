//! Asks nvcc's front end for what PTX lacks: kernels' signatures, and the symbols of instances.

use std::path::Path;

use super::tool_run::{self, ToolRun, Tuning};
use super::{Arguments, Toolkit, front_end};
use crate::backend::shared::instances;
use crate::error::Result;
use crate::exec::Worker;
use crate::inspect::declarations::cudafe::{self, DeviceCode};
use crate::model::{ErrorCode, Interface, Kernel};
use crate::plan::{Kind, Unit};

/// The name of the scratch files of a run of the front end alone, without their extensions.
pub(super) const STEM: &str = "declarations";

/// Whether a unit needs its declarations, whatever its kernels turn out to be.
pub(super) fn are_wanted(unit: &Unit) -> bool {
    has_interface(unit) || !unit.options.instantiate.is_empty()
}

/// The host cannot launch a linked source's kernels from Rust, so only its host functions are bound.
fn has_interface(unit: &Unit) -> bool {
    unit.options.has_bindings() && unit.kind == Kind::Embedded
}

/// Makes `cicc` also write the files for the host compiler, beside its PTX.
pub(super) fn with_host_files(mut cicc: ToolRun) -> ToolRun {
    for (option, extension) in [("gen_c", "c"), ("stub", "stub.c"), ("gen_device", "gpu")] {
        let file = cicc.outputs[0].with_extension(extension);
        let option = format!("--{option}_file_name,\"{}\"", file.display());
        cicc.command = cicc.command.args(["-Xcicc", &option]);
        cicc.outputs.extend((extension != "c").then_some(file));
    }
    cicc
}

pub(super) struct FrontEnd<'a> {
    pub(super) toolkit: &'a Toolkit,
    pub(super) arguments: &'a Arguments<'a>,
    /// The module, preprocessed.
    pub(super) text: &'a str,
    pub(super) worker: &'a Worker<'a>,
}

impl FrontEnd<'_> {
    /// Names the instances among `kernels`, and the parameters that a finding may blame. Returns the
    /// interface if the unit has one. The files beside `ptx` are used, if its translation left any.
    pub(super) fn describe(&self, ptx: &Path, kernels: &mut [Kernel]) -> Result<Option<Interface>> {
        let unit = self.arguments.unit;
        let is_blamed = |kernel: &Kernel| kernel.unexcused_sites().any(|at| at.argument.is_some());
        if !are_wanted(unit) && !kernels.iter().any(is_blamed) {
            return Ok(None);
        }
        let has_files = ptx.with_extension("gpu").exists();
        let ptx = if has_files { ptx.to_owned() } else { self.parse(STEM, self.text)? };
        let aliases = tool_run::aliases(self.toolkit, self.arguments, self.worker);
        let is_toolkit = |file: &str| self.toolkit.installation.owns(&aliases.reveal(file));
        let mut code = cudafe::read(&self.read(&ptx, "gpu")?, self.is_msvc(), &is_toolkit);
        if has_interface(unit) {
            code.restore_parameters(&self.read(&ptx, "stub.c")?);
            self.restore_members(&mut code)?;
        }
        let declared = code.finish();
        instances::rename(unit, &declared, kernels)?;
        kernels.iter_mut().filter(|it| is_blamed(it)).for_each(|it| declared.describe(it));
        let interface = has_interface(unit).then(|| declared.device_interface(kernels));
        interface.transpose().map_err(|why| self.worker.bad_output(why))
    }

    fn restore_members(&self, code: &mut DeviceCode) -> Result<()> {
        let Some(probe) = code.probe() else { return Ok(()) };
        let device = self.toolkit.device_attribute(self.worker.context());
        match self.parse("probe", &(self.text.to_owned() + &probe.text(device))) {
            Ok(ptx) => code.restore_members(&probe, &self.read(&ptx, "gpu")?),
            // A struct's name may be private, or hidden by a function's.
            Err(error) if error.code() == ErrorCode::CompileFailed && !probe.is_essential => {
                self.worker.log.remark("fields of small enums are bound as integers".to_owned());
            }
            Err(error) => {
                return Err(error.note("this run asks for the types of fields, for `bindings`"));
            }
        }
        Ok(())
    }

    /// The kernels and the interface, from the front end alone.
    pub(super) fn outline(&self) -> Result<(Vec<Kernel>, Option<Interface>)> {
        let cicc = self.parser(STEM, self.text)?;
        cicc.run(self.toolkit, self.arguments, Tuning::default(), self.worker)?;
        let ptx = &cicc.outputs[0];
        let mut kernels = cudafe::kernels(&self.read(ptx, "gpu")?, self.is_msvc());
        let interface = self.describe(ptx, &mut kernels)?;
        Ok((kernels, interface))
    }

    /// Runs the front end alone on `text`. Returns the path that its files lie beside.
    fn parse(&self, name: &str, text: &str) -> Result<std::path::PathBuf> {
        let mut cicc = self.parser(name, text)?;
        cicc.command = cicc.command.quiet();
        cicc.run(self.toolkit, self.arguments, Tuning::default(), self.worker)?;
        Ok(cicc.outputs.swap_remove(0))
    }

    fn parser(&self, name: &str, text: &str) -> Result<ToolRun> {
        let file = self.worker.scratch.write(&format!("{name}.cup"), text.as_bytes())?;
        let cicc = with_host_files(front_end::translation(self.arguments, &file));
        let syntax_only = (self.toolkit.release >= (12, 4)).then_some("--fdevice-syntax-only");
        let command = cicc.command.args(syntax_only).arg("-w");
        Ok(ToolRun { stage: "declarations", command, ..cicc })
    }

    fn read(&self, ptx: &Path, extension: &str) -> Result<String> {
        self.worker.text_product(&ptx.with_extension(extension))
    }

    fn is_msvc(&self) -> bool {
        self.toolkit.has_msvc(self.worker.context())
    }
}
