//! Asks clang for what its binaries lack: the types of kernels, variables and host functions.

use super::{Clang, Invocation};
use crate::backend::shared::instances;
use crate::backend::{Artifact, Outline};
use crate::error::Result;
use crate::files;
use crate::inspect::declarations::llvm::{self, Side};
use crate::inspect::declarations::{Declarations, LocalSymbols, verify};
use crate::model::{Backend, Format, Interface};

/// The front end alone, with every type in full. Only optimised code lists its parameters' names.
const DESCRIBE: [&str; 11] = [
    "-S",
    "-emit-llvm",
    "-g",
    "-fstandalone-debug",
    "-O2",
    "-Xclang",
    "-disable-llvm-passes",
    "-Xclang",
    "-fdump-record-layouts-simple",
    "-nogpulib",
    "-w",
];

impl Invocation<'_> {
    /// Names the instances in `artifact`, and the parameters of SPIR-V's kernels, which has neither
    /// their names nor lines. Returns the interface if the unit has one.
    pub(crate) fn describe(
        &self,
        clang: &Clang,
        artifact: &mut Artifact,
    ) -> Result<Option<Interface>> {
        let (Artifact { image, bytes }, options) = (artifact, &self.unit.options);
        let lacks_names = image.format == Format::Spirv;
        if !options.has_bindings() && options.instantiate.is_empty() && !lacks_names {
            return Ok(None);
        }
        let declared = self.declarations(clang, Side::Device)?;
        instances::rename(self.unit, &declared, &mut image.kernels)?;
        image.kernels.iter_mut().filter(|_| lacks_names).for_each(|it| declared.describe(it));
        let interface = options.has_bindings().then(|| {
            let mut interface = declared.device_interface(&image.kernels)?;
            // OpenCL has no way to reach a variable from the host.
            let binary =
                (self.unit.backend == Backend::Hip).then_some((&**bytes, LocalSymbols::Hidden));
            verify(&mut interface, &image.kernels, binary).map(|()| interface)
        });
        interface.transpose().map_err(|why| self.worker.bad_output(why))
    }

    /// The kernels, and with `bindings` their interface, from the front end alone.
    pub(crate) fn outline(&self, clang: &Clang) -> Result<Outline> {
        let reads = self.make(&["-E", "-w"], "module.ii")?.reads;
        let declared = self.declarations(clang, Side::Device)?;
        let mut kernels = declared.kernels();
        instances::rename(self.unit, &declared, &mut kernels)?;
        let is_bound = self.unit.options.has_bindings();
        let interface = is_bound.then(|| declared.device_interface(&kernels)).transpose();
        let interface = interface.map_err(|why| self.worker.bad_output(why))?;
        Ok(Outline { kernels, interface, reads })
    }

    /// The `extern "C"` functions of a linked unit, if it has `bindings`.
    pub(crate) fn host_interface(&self, clang: &Clang) -> Result<Option<Interface>> {
        let declared =
            self.unit.options.has_bindings().then(|| self.declarations(clang, Side::Host));
        Ok(declared.transpose()?.map(|it| it.host_interface()))
    }

    fn declarations(&self, clang: &Clang, side: Side) -> Result<Declarations> {
        let ir = self.worker.scratch.path("declarations.ll")?;
        let listing = ir.with_extension("txt");
        let command =
            self.command.clone().args(DESCRIBE).arg(format!("-D{}", instances::DESCRIBING));
        let command = command.args((side == Side::Host).then_some("--cuda-host-only"));
        self.worker
            .run(&self.writing(command, &ir).stdout_to(&listing).at_stage("declarations"))?;
        // The listing is empty if the module has no struct.
        let listing = files::text(files::read(&listing, crate::limits::PRODUCT_BYTES)?);
        let ir = self.worker.text_product(&ir)?;
        Ok(llvm::read(&ir, &listing, side, &|file| clang.installation.owns(file)))
    }
}
