mod with_cudarc {
    extern crate std;

    use self::std::string::{String, ToString};
    use self::std::sync::Arc;
    use ::cudarc::driver::{CudaContext, CudaFunction, CudaModule, DriverError};

    use super::{Function, Image};

    /// Why a module or a kernel could not be loaded.
    #[derive(Clone, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct LoadError {
        /// The driver's name for the error, such as `CUDA_ERROR_NO_BINARY_FOR_GPU`.
        pub name: String,
        /// The driver's description of the error.
        pub meaning: String,
        /// The driver's own error, unless the driver was not asked.
        pub driver: Option<DriverError>,
    }

    impl From<DriverError> for LoadError {
        fn from(error: DriverError) -> Self {
            let text = |text: &::core::ffi::CStr| text.to_string_lossy().into_owned();
            Self {
                name: error.error_name().map_or_else(|_| std::format!("{:?}", error.0), text),
                meaning: error.error_string().map(text).unwrap_or_default(),
                driver: Some(error),
            }
        }
    }

    impl ::core::fmt::Display for LoadError {
        fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
            ::core::write!(f, "{}: {}", self.name, self.meaning)
        }
    }

    impl ::core::fmt::Debug for LoadError {
        fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
            ::core::fmt::Display::fmt(self, f)
        }
    }

    impl std::error::Error for LoadError {}

    impl Image {
        /// Hands this fatbin, cubin or PTX to the driver.
        ///
        /// # Errors
        ///
        /// If the driver refuses it, as when it has no code for the GPU, or if it has no bytes.
        pub fn load(&self, context: &Arc<CudaContext>) -> Result<Arc<CudaModule>, LoadError> {
            if self.bytes.is_empty() {
                return Err(LoadError {
                    name: "KERNELSMITH_NO_CODE".to_string(),
                    meaning: "this image is a stub, made without a compiler, or an object that is linked"
                        .to_string(),
                    driver: None,
                });
            }
            Ok(context.load_module(::cudarc::nvrtc::Ptx::from_binary(self.bytes.to_vec()))?)
        }
    }

    impl Function {
        /// Finds this kernel in its loaded module.
        ///
        /// # Errors
        ///
        /// If `module` is another, which does not have it.
        pub fn get(&self, module: &Arc<CudaModule>) -> Result<CudaFunction, LoadError> {
            Ok(module.load_function(self.symbol)?)
        }
    }
}

#[allow(unused_imports)]
pub use self::with_cudarc::LoadError;
