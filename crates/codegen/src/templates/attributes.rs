/// A `LaunchConfig` with attributes. Every method that launches takes either.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Launch {
    config: LaunchConfig,
    cooperative: Option<bool>,
    cluster: Option<(u32, u32, u32)>,
    dependent: bool,
}

impl From<LaunchConfig> for Launch {
    #[inline]
    fn from(config: LaunchConfig) -> Self {
        Self { config, cooperative: None, cluster: None, dependent: false }
    }
}

#[allow(unsafe_code)]
impl Launch {
    /// Whether all blocks run at once, so that the grid can synchronise. By default they do for a
    /// kernel that calls `grid.sync()`.
    pub const fn cooperative(self, cooperative: bool) -> Self {
        Self { cooperative: Some(cooperative), ..self }
    }

    /// Groups the blocks into clusters of this shape, from `sm_90` on.
    pub const fn cluster(self, blocks: (u32, u32, u32)) -> Self {
        Self { cluster: Some(blocks), ..self }
    }

    /// Whether the kernel may start before the stream's previous one has ended, from `sm_90` on. It
    /// must then call `cudaGridDependencySynchronize()` before it uses that one's results.
    pub const fn dependent(self, dependent: bool) -> Self {
        Self { dependent, ..self }
    }

    /// # Safety
    ///
    /// As for `cuLaunchKernel`.
    #[inline]
    unsafe fn submit(
        &self,
        found: &Found,
        stream: &CudaStream,
        arguments: &mut [*mut c_void],
    ) -> Result<(), DriverError> {
        let LaunchConfig { grid_dim, block_dim, shared_mem_bytes } = self.config;
        let function = found.function.cu_function();
        let stream = stream.cu_stream();
        let is_cooperative = self.cooperative.unwrap_or(found.is_cooperative);
        if !is_cooperative && self.cluster.is_none() && !self.dependent {
            // SAFETY: the caller answers for it.
            return unsafe {
                result::launch_kernel(function, grid_dim, block_dim, shared_mem_bytes, stream, arguments)
            };
        }
        let (mut attributes, count) = self.attributes(is_cooperative);
        let config = ::cudarc::driver::sys::CUlaunchConfig {
            gridDimX: grid_dim.0,
            gridDimY: grid_dim.1,
            gridDimZ: grid_dim.2,
            blockDimX: block_dim.0,
            blockDimY: block_dim.1,
            blockDimZ: block_dim.2,
            sharedMemBytes: shared_mem_bytes,
            hStream: stream,
            attrs: attributes.as_mut_ptr(),
            numAttrs: count.into(),
        };
        let config = ::core::ptr::from_ref(&config);
        let no_extra = ::core::ptr::null_mut();
        // SAFETY: the attributes outlive the call, and the caller answers for the rest.
        unsafe { ::cudarc::driver::sys::cuLaunchKernelEx(config, function, arguments.as_mut_ptr(), no_extra) }.result()
    }

    /// The driver's attributes, and how many of them are set.
    fn attributes(&self, is_cooperative: bool) -> ([::cudarc::driver::sys::CUlaunchAttribute; 3], u8) {
        use ::cudarc::driver::sys::{CUlaunchAttribute, CUlaunchAttributeID as Id};
        // SAFETY: zeros are the attribute that the driver ignores.
        let mut attributes: [CUlaunchAttribute; 3] = unsafe { ::core::mem::zeroed() };
        let mut count = 0;
        if is_cooperative {
            let attribute = &mut attributes[usize::from(count)];
            attribute.id = Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
            attribute.value.cooperative = 1;
            count += 1;
        }
        if let Some((x, y, z)) = self.cluster {
            let attribute = &mut attributes[usize::from(count)];
            attribute.id = Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            attribute.value.clusterDim.x = x;
            attribute.value.clusterDim.y = y;
            attribute.value.clusterDim.z = z;
            count += 1;
        }
        if self.dependent {
            let attribute = &mut attributes[usize::from(count)];
            attribute.id = Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
            attribute.value.programmaticStreamSerializationAllowed = 1;
            count += 1;
        }
        (attributes, count)
    }

    /// After the driver has refused a launch's clusters. A kernel gets more than 8 blocks in one only
    /// if it is opted in.
    #[cold]
    fn allow_clusters(&self, kernel: &'static str, function: &CudaFunction) -> Result<(), LaunchError> {
        let width = function.get_attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)?;
        if self.cluster.is_none() && width == 0 {
            return Err(LaunchError::NeedsCluster { kernel });
        }
        Ok(function.set_attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)?)
    }
}
