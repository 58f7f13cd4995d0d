//! Measures embedded PTX for a GPU that has no machine code in the module. The driver of that GPU
//! compiles the PTX with its own copy of ptxas, so this toolkit's ptxas gives an estimate.

use super::measure::measure;
use super::sass::MachineCode;
use super::{Arguments, Toolkit, cuda_target, ptxas, targets};
use crate::backend::{Installation, Meter, Probe, Specimen};
use crate::config::{self, Written};
use crate::error::Result;
use crate::exec::Worker;
use crate::inspect::ptx;
use crate::model::{CudaTarget, ErrorCode, Format, Image, Kernel, Measurement, Target};

struct Jit {
    toolkit: Toolkit,
    gpu: CudaTarget,
}

pub(super) fn find(probe: &Probe<'_>, device: &Written<String>) -> Result<Box<dyn Meter>> {
    let toolkit = Toolkit::find(probe)?;
    match config::targets::parse(device)? {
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
        let fitting = |format| {
            let all = images.iter().enumerate().filter(move |(_, image)| image.format == format);
            all.filter_map(|(at, image)| Some((cuda_target(&image.target)?, at)))
                .filter(|(target, _)| target.runs_on(self.gpu.capability))
        };
        let ptx = fitting(Format::Ptx).max().map(|(_, at)| at);
        ptx.filter(|_| fitting(Format::Cubin).next().is_none()).into_iter().collect()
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
        let arguments = Arguments::new(&self.toolkit, unit, target, worker.context())?;
        let assembled = ptxas::assemble(&self.toolkit, &arguments, bytes, &facts, worker)?;
        let mut measured = measure(&facts, &assembled.cubin, &assembled.log)
            .map_err(|why| worker.bad_output(why))?;
        let (toolkit, cubin) = (&self.toolkit, &*assembled.cubin);
        MachineCode { toolkit, arguments: &arguments, facts: &facts, cubin, located: &[], worker }
            .scrutinise(&mut measured)?;
        let kernels = measured.kernels.into_iter().map(without_figures_of_the_ptx).collect();
        let tool = format!("ptxas {}", self.toolkit.installation.version);
        Ok(Measurement {
            unread: measured.unread,
            ..Measurement::new(self.device(), tool, kernels)
        })
    }
}

/// Figures read from the PTX are the same on every GPU, and the image already has them, with lines.
fn without_figures_of_the_ptx(kernel: Kernel) -> Kernel {
    Kernel {
        generic_accesses: None,
        generic_sites: Vec::new(),
        double_operations: None,
        double_sites: Vec::new(),
        parameter_bytes: None,
        parameters: None,
        body: None,
        ..kernel
    }
}
