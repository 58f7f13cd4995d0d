//! Asks nvcc's front end for what PTX lacks: kernels' signatures, and the symbols of instances.

mod empty_bodies;
mod types;

use kernelsmith_backend::{Outline, Reads};
use kernelsmith_declarations::cudafe;
use kernelsmith_exec::Worker;
use kernelsmith_model::{Interface, Kernel, Result};

use crate::cicc::Cicc;
use crate::nvcc::Nvcc;

pub(crate) struct Describer<'a> {
    pub nvcc: &'a Nvcc<'a>,
    /// The module, preprocessed.
    pub text: &'a str,
    pub worker: &'a Worker<'a>,
}

impl Describer<'_> {
    /// Names the instances among `kernels`, and the parameters that a finding may blame. Returns the
    /// interface if the unit has one. `device_code` is from the run of cicc that gave the kernels.
    pub(crate) fn describe(
        &self,
        device_code: &str,
        kernels: &mut [Kernel],
    ) -> Result<Option<Interface>> {
        let Self { nvcc, text, worker } = *self;
        if !nvcc.needs_declarations() && !kernels.iter().any(blames_an_argument) {
            return Ok(None);
        }
        let aliases = nvcc.aliases(&worker.context().workspace);
        let is_toolkit = |file: &str| nvcc.toolkit.installation.owns(&aliases.reveal(file));
        let code = cudafe::read(device_code, &is_toolkit);
        let declared = if nvcc.has_interface() {
            types::of(&code, text, nvcc, worker)?
        } else {
            code.untyped()
        };

        declared.name_instances(&nvcc.unit.origin, &nvcc.unit.options.instantiate, kernels)?;
        for kernel in kernels.iter_mut() {
            if blames_an_argument(kernel) {
                declared.describe(kernel);
            }
        }
        if !nvcc.has_interface() {
            return Ok(None);
        }
        declared.device_interface(kernels).map(Some).map_err(|why| worker.bad_output(why))
    }

    /// The kernels and the interface, from the front end alone. The preprocessor made `reads`.
    pub(crate) fn outline(&self, reads: Reads) -> Result<Outline> {
        let Self { nvcc, text, worker } = *self;
        let file = worker.scratch.write("declarations.cup", text.as_bytes())?;
        let mut cicc = Cicc::through_nvcc(nvcc, &file).with_device_code();
        if nvcc.toolkit.release >= (12, 4) {
            cicc.command = cicc.command.arg("--fdevice-syntax-only");
        }
        cicc.command = cicc.command.arg("-w").at_stage("declarations");
        let device_code = cicc.run(nvcc, worker)?.device_code;
        let mut kernels = cudafe::kernels(&device_code);
        let interface = self.describe(&device_code, &mut kernels)?;
        Ok(Outline { kernels, interface, reads })
    }
}

fn blames_an_argument(kernel: &Kernel) -> bool {
    kernel.unexcused_sites().any(|site| site.argument.is_some())
}
