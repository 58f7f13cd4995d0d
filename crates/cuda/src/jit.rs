//! Measures embedded PTX for a GPU that has no machine code in the module. The driver of that GPU
//! compiles the PTX with its own copy of ptxas, so this toolkit's ptxas gives an estimate.

use kernelsmith_backend::{Installation, Meter, Probe, Specimen};
use kernelsmith_config::Written;
use kernelsmith_config::targets::parse;
use kernelsmith_exec::Worker;
use kernelsmith_model::{
    CudaTarget, ErrorCode, Format, Image, Kernel, Measurement, Result, Target,
};
use kernelsmith_nvidia::ptx;

use crate::measure::measure;
use crate::nvcc::Nvcc;
use crate::ptxas;
use crate::sass::MachineCode;
use crate::targets::{self, cuda_target};
use crate::toolkit::Toolkit;

struct Jit {
    toolkit: Toolkit,
    gpu: CudaTarget,
}

pub(crate) fn find(probe: &Probe<'_>, device: &Written<String>) -> Result<Box<dyn Meter>> {
    let toolkit = Toolkit::find(probe)?;
    match parse(device)? {
        // A suffix says which PTX a GPU runs, and makes no other GPU of it.
        Target::Cuda(gpu) if !gpu.ptx_only && targets::knows(&toolkit, gpu) => {
            Ok(Box::new(Jit { toolkit, gpu: CudaTarget::sm(gpu.capability) }))
        }
        other => {
            let title =
                format!("`{other}` is not a GPU that nvcc {} knows", toolkit.installation.version);
            Err(device.origin.error(ErrorCode::BadTarget, title).help("name one as `sm_90`"))
        }
    }
}

impl Meter for Jit {
    fn installation(&self) -> &Installation {
        &self.toolkit.installation
    }

    fn device(&self) -> String {
        self.gpu.to_string()
    }

    /// Chooses as the driver does: compatible machine code if there is any, or else the newest
    /// compatible PTX.
    fn choose(&self, images: &[Image]) -> Vec<usize> {
        let mut newest_ptx = None;
        for (at, image) in images.iter().enumerate() {
            let Some(target) = cuda_target(&image.target) else { continue };
            if !target.runs_on(self.gpu.capability) {
                continue;
            }
            match image.format {
                Format::Cubin => return Vec::new(),
                Format::Ptx => newest_ptx = newest_ptx.max(Some((target, at))),
                _ => {}
            }
        }
        match newest_ptx {
            Some((_, at)) => vec![at],
            None => Vec::new(),
        }
    }

    fn out_of_reach(&self, images: &[Image]) -> Option<String> {
        let runs_as_it_is = |image: &Image| {
            cuda_target(&image.target)
                .is_some_and(|target| !target.ptx_only && target.runs_on(self.gpu.capability))
        };
        let is_linked = images.iter().any(|image| image.format == Format::Object);
        if !is_linked || images.iter().any(runs_as_it_is) {
            return None;
        }
        Some(format!(
            "it is linked, with no machine code for that; add {} to its `targets`",
            self.gpu
        ))
    }

    fn measure(
        &self,
        Specimen { unit, bytes, .. }: Specimen<'_>,
        worker: &Worker<'_>,
    ) -> Result<Measurement> {
        let facts = ptx::read(&String::from_utf8_lossy(bytes), &|_| false)
            .map_err(|why| worker.bad_output(why))?;
        // PTX for `sm_90a` is only assembled for a target with the same suffix.
        let features = facts.target.map_or(self.gpu.features, |target| target.features);
        let target = CudaTarget { features, ..self.gpu };
        let nvcc = Nvcc::new(&self.toolkit, unit, target, worker.context())?;
        let assembled = ptxas::assemble(&nvcc, bytes, &facts, worker)?;
        let mut measured = measure(&facts, &assembled.cubin, &assembled.log)
            .map_err(|why| worker.bad_output(why))?;
        MachineCode { nvcc: &nvcc, facts: &facts, cubin: &assembled.cubin, located: &[], worker }
            .scrutinise(&mut measured)?;
        let mut kernels = measured.kernels;
        for kernel in &mut kernels {
            remove_figures_of_the_ptx(kernel);
        }
        let tool = format!("ptxas {}", self.toolkit.installation.version);
        Ok(Measurement {
            unread: measured.unread,
            ..Measurement::new(self.device(), tool, kernels)
        })
    }
}

/// Figures read from the PTX are the same on every GPU, and the image already has them, with lines.
fn remove_figures_of_the_ptx(kernel: &mut Kernel) {
    kernel.generic_accesses = None;
    kernel.generic_sites.clear();
    kernel.double_operations = None;
    kernel.double_sites.clear();
    kernel.divergent_barriers = None;
    kernel.barrier_sites.clear();
    kernel.parameter_bytes = None;
    kernel.parameters = None;
    kernel.body = None;
}
