//! Asks nvcc's front end for what PTX lacks: kernels' signatures, and the symbols of instances.

mod empty_bodies;
mod types;

use std::path::Path;

use super::tool_run::{self, ToolRun, Tuning};
use super::{Arguments, Toolkit, front_end};
use crate::backend::shared::instances;
use crate::error::Result;
use crate::exec::Worker;
use crate::inspect::declarations::cudafe;
use crate::model::{Interface, Kernel};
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
        let ptx = if has_files { ptx.to_owned() } else { self.parse()? };
        let aliases = tool_run::aliases(self.toolkit, self.arguments, self.worker);
        let is_toolkit = |file: &str| self.toolkit.installation.owns(&aliases.reveal(file));
        let code = cudafe::read(&self.read(&ptx, "gpu")?, &is_toolkit);
        let declared = if has_interface(unit) { self.types(&code)? } else { code.untyped() };
        instances::rename(unit, &declared, kernels)?;
        kernels.iter_mut().filter(|it| is_blamed(it)).for_each(|it| declared.describe(it));
        let interface = has_interface(unit).then(|| declared.device_interface(kernels));
        interface.transpose().map_err(|why| self.worker.bad_output(why))
    }

    /// The kernels and the interface, from the front end alone.
    pub(super) fn outline(&self) -> Result<(Vec<Kernel>, Option<Interface>)> {
        let cicc = self.parser()?;
        self.run(&cicc)?;
        let ptx = &cicc.outputs[0];
        let mut kernels = cudafe::kernels(&self.read(ptx, "gpu")?);
        let interface = self.describe(ptx, &mut kernels)?;
        Ok((kernels, interface))
    }

    /// Runs the front end alone. Returns the path that its files lie beside.
    fn parse(&self) -> Result<std::path::PathBuf> {
        let mut cicc = self.parser()?;
        cicc.command = cicc.command.quiet();
        self.run(&cicc)?;
        Ok(cicc.outputs.swap_remove(0))
    }

    fn run(&self, cicc: &ToolRun) -> Result<()> {
        cicc.run(self.toolkit, self.arguments, Tuning::default(), self.worker).map(drop)
    }

    fn parser(&self) -> Result<ToolRun> {
        let file = self.worker.scratch.write(&format!("{STEM}.cup"), self.text.as_bytes())?;
        let cicc = with_host_files(front_end::translation(self.arguments, &file));
        let syntax_only = (self.toolkit.release >= (12, 4)).then_some("--fdevice-syntax-only");
        let command = cicc.command.args(syntax_only).arg("-w");
        Ok(ToolRun { stage: "declarations", command, ..cicc })
    }

    fn read(&self, ptx: &Path, extension: &str) -> Result<String> {
        self.worker.text_product(&ptx.with_extension(extension))
    }
}
