//! AMD's HIP runtime, loaded at run time.

#![expect(unsafe_code, reason = "the runtime has a C interface, and no crate loads it lazily")]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr;

use anyhow::{Context, Result, bail};
use kernelsmith::report::{Figure, Image};
use libloading::Library;

use super::{Answer, Device, Driver, Figures};

const LIBRARIES: &[&str] = &[
    "libamdhip64.so",
    "libamdhip64.so.7",
    "libamdhip64.so.6",
    "libamdhip64.so.5",
    "/opt/rocm/lib/libamdhip64.so",
    "amdhip64_7.dll",
    "amdhip64_6.dll",
    "amdhip64.dll",
];

// From hip_runtime_api.h and driver_types.h.
const NO_BINARY_FOR_GPU: c_int = 209;
const SHARED_SIZE_BYTES: c_int = 1;
const LOCAL_SIZE_BYTES: c_int = 3;
const NUM_REGS: c_int = 4;

type Handle = *mut c_void;

pub(super) struct Hip(Library);

/// Calls a function of the runtime, and gives its name with its status.
macro_rules! call {
    ($hip:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        // SAFETY: each use spells out the header's signature, and passes pointers to live values.
        let status = unsafe {
            let function = $hip.0.get::<unsafe extern "C" fn($($type),*) -> c_int>(stringify!($name).as_bytes())?;
            function($($argument),*)
        };
        (stringify!($name), status)
    }};
}

impl Hip {
    pub(super) fn load() -> Result<Self> {
        // SAFETY: this loads AMD's library, whose initialisers have no preconditions.
        let library = LIBRARIES.iter().find_map(|name| unsafe { Library::new(name) }.ok());
        library.map(Self).context("there is no HIP runtime (libamdhip64); it comes with ROCm")
    }

    fn check(&self, (call, status): (&str, c_int)) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let name = self.text("hipGetErrorName", status)?;
        let meaning = self.text("hipGetErrorString", status)?;
        // An older runtime, such as 5.2, returns the error's name as its description too.
        let meaning = match (name == meaning, status) {
            (false, _) => &meaning,
            (true, 100 | 101) => "there is no AMD GPU that the runtime can use",
            (true, 200 | 218) => "the code object is not valid",
            (true, NO_BINARY_FOR_GPU) => "it has no code for this GPU",
            (true, 500) => "the module has no such symbol",
            (true, _) => "this runtime does not say more",
        };
        bail!("{call} gives {name}: {meaning}")
    }

    fn text(&self, function: &str, status: c_int) -> Result<String> {
        // SAFETY: both functions have this signature, and give a static string or null.
        let text = unsafe {
            let describe =
                self.0.get::<unsafe extern "C" fn(c_int) -> *const c_char>(function.as_bytes())?;
            let text = describe(status);
            if text.is_null() {
                return Ok(format!("status {status}"));
            }
            CStr::from_ptr(text)
        };
        Ok(text.to_string_lossy().into_owned())
    }

    fn name(&self, device: c_int) -> Result<String> {
        let mut name = [0_u8; 256];
        self.check(call!(self, hipDeviceGetName(name.as_mut_ptr() => *mut u8, 255 => c_int, device => c_int)))?;
        Ok(CStr::from_bytes_until_nul(&name)?.to_string_lossy().into_owned())
    }

    fn figures(&self, module: Handle, symbol: &str) -> Result<Figures> {
        let symbol = CString::new(symbol)?;
        let mut function = ptr::null_mut();
        self.check(call!(self, hipModuleGetFunction(
            &raw mut function => *mut Handle, module => Handle, symbol.as_ptr() => *const c_char
        )))?;
        let figure = |attribute| {
            let mut value = -1;
            self.check(call!(self, hipFuncGetAttribute(
                &raw mut value => *mut c_int, attribute => c_int, function => Handle
            )))?;
            anyhow::Ok(u32::try_from(value).ok())
        };
        Ok(super::known([
            (Figure::Registers, figure(NUM_REGS)?),
            (Figure::StackBytes, figure(LOCAL_SIZE_BYTES)?),
            (Figure::SharedBytes, figure(SHARED_SIZE_BYTES)?),
        ]))
    }
}

impl Driver for Hip {
    fn devices(&self) -> Result<Vec<(String, Option<&'static str>)>> {
        let mut count = 0;
        self.check(call!(self, hipInit(0 => c_uint)))?;
        self.check(call!(self, hipGetDeviceCount(&raw mut count => *mut c_int)))?;
        (0..count).map(|device| Ok((self.name(device)?, None))).collect()
    }

    fn open(&self, device: usize) -> Result<Box<dyn Device + '_>> {
        let device = c_int::try_from(device)?;
        self.check(call!(self, hipSetDevice(device => c_int)))?;
        Ok(Box::new(self))
    }
}

impl Device for &Hip {
    fn load(&self, image: &Image, bytes: Vec<u8>) -> Result<Answer> {
        let mut module = ptr::null_mut();
        let loaded = call!(self, hipModuleLoadData(&raw mut module => *mut Handle, bytes.as_ptr() => *const u8));
        match self.check(loaded) {
            Err(why) if loaded.1 == NO_BINARY_FOR_GPU => return Ok(Answer::Unfit(why.to_string())),
            other => other?,
        }
        let all = image.kernels.iter().map(|kernel| {
            self.figures(module, &kernel.symbol).with_context(|| kernel.name.clone())
        });
        let all = all.collect::<Result<_>>();
        self.check(call!(self, hipModuleUnload(module => Handle)))?;
        all.map(Answer::Loaded)
    }
}
