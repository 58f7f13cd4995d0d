//! NVIDIA's driver, through cudarc.

use std::ffi::CStr;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};
use cudarc::nvrtc::Ptx;
use kernelsmith::Target;
use kernelsmith::report::{Figure, Format, Image};

use super::{Answer, Device, Driver};

pub(super) struct Cuda;

struct Gpu {
    context: Arc<CudaContext>,
    /// The compute capability times ten: 90 for 9.0.
    capability: u32,
}

impl Cuda {
    pub(super) fn load() -> Result<Self> {
        #[expect(unsafe_code, reason = "cudarc would panic on a library that is not there")]
        // SAFETY: this loads NVIDIA's library, whose initialisers have no preconditions.
        let is_present = unsafe { sys::is_culib_present() };
        ensure!(
            is_present,
            "there is no NVIDIA driver (libcuda); it comes from nvidia.com/drivers"
        );
        result::init().map_err(failed("cuInit"))?;
        Ok(Self)
    }
}

impl Driver for Cuda {
    fn devices(&self) -> Result<Vec<(String, Option<&'static str>)>> {
        let count = result::device::get_count().map_err(failed("cuDeviceGetCount"))?;
        let name = |ordinal| {
            let device = result::device::get(ordinal).map_err(failed("cuDeviceGet"))?;
            Ok((result::device::get_name(device).map_err(failed("cuDeviceGetName"))?, None))
        };
        (0..count).map(name).collect()
    }

    fn open(&self, device: usize) -> Result<Box<dyn Device + '_>> {
        let context = CudaContext::new(device).map_err(failed("cuDevicePrimaryCtxRetain"))?;
        let (major, minor) =
            context.compute_capability().map_err(failed("cuDeviceGetAttribute"))?;
        Ok(Box::new(Gpu { context, capability: u32::try_from(major * 10 + minor)? }))
    }
}

impl Gpu {
    /// The driver gives the same error for PTX for another GPU as for invalid PTX, so check first.
    fn can_compile(&self, target: &Target) -> bool {
        match target {
            Target::Cuda(target) => target.ptx().runs_on(self.capability),
            _ => true,
        }
    }
}

impl Device for Gpu {
    fn load(&self, image: &Image, mut bytes: Vec<u8>) -> Result<Answer> {
        if image.format == Format::Ptx && !self.can_compile(&image.target) {
            return Ok(Answer::Unfit(format!("this GPU is {}", Target::sm(self.capability))));
        }
        // PTX must end in a NUL, and a binary ignores it.
        bytes.push(0);
        let module = match self.context.load_module(Ptx::from_binary(bytes)) {
            Err(error @ DriverError(CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU)) => {
                return Ok(Answer::Unfit(failed("cuModuleLoadData")(error).to_string()));
            }
            other => other.map_err(failed("cuModuleLoadData"))?,
        };
        let figures = |symbol: &str| {
            let function = module.load_function(symbol).map_err(failed("cuModuleGetFunction"))?;
            let figure = |answer: Result<i32, DriverError>| {
                answer.map(|value| u32::try_from(value).ok()).map_err(failed("cuFuncGetAttribute"))
            };
            anyhow::Ok(super::known([
                (Figure::Registers, figure(function.num_regs())?),
                (Figure::StackBytes, figure(function.local_size_bytes())?),
                (Figure::SharedBytes, figure(function.shared_size_bytes())?),
                (Figure::ConstantBytes, figure(function.const_size_bytes())?),
            ]))
        };
        let all = image
            .kernels
            .iter()
            .map(|kernel| figures(&kernel.symbol).with_context(|| kernel.name.clone()));
        all.collect::<Result<_>>().map(Answer::Loaded)
    }
}

fn failed(call: &'static str) -> impl Fn(DriverError) -> anyhow::Error {
    move |error| {
        let meaning = error
            .error_string()
            .map_or("the driver does not say more".into(), CStr::to_string_lossy);
        anyhow!("{call} gives {:?}: {meaning}", error.0)
    }
}
