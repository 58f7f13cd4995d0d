//! Backends, image formats and OpenCL language versions.

use crate::named_enum;

named_enum! {
    /// A kernel language together with its compiler.
    pub enum Backend as "backend" {
        /// CUDA C++.
        Cuda = "cuda",
        /// HIP C++, for AMD GPUs.
        Hip = "hip",
        /// OpenCL C.
        OpenCl = "opencl",
        /// The device side of SYCL.
        Sycl = "sycl",
        /// GLSL, HLSL, Slang and SPIR-V assembly, for Vulkan.
        Vulkan = "vulkan",
        /// The WebGPU shading language.
        Wgsl = "wgsl",
        /// The Metal shading language.
        Metal = "metal",
    }
}

named_enum! {
    /// The file format of an [`Image`](crate::Image).
    #[non_exhaustive]
    pub enum Format as "format" {
        /// NVIDIA machine code for one GPU.
        Cubin = "cubin",
        /// NVIDIA's portable assembly, which the driver compiles when it is loaded.
        Ptx = "ptx",
        /// Cubins and PTX in one file, from which the driver picks.
        Fatbin = "fatbin",
        /// An AMD code object for one GPU.
        Hsaco = "hsaco",
        /// AMD code objects in one file, from which the runtime picks.
        Bundle = "bundle",
        /// A SPIR-V module.
        Spirv = "spirv",
        /// WGSL source.
        Wgsl = "wgsl",
        /// Metal source.
        Msl = "msl",
        /// A compiled Metal library.
        Metallib = "metallib",
        /// OpenCL C source.
        OpenCl = "opencl",
        /// A host object file with its device code inside, which is linked and not embedded.
        Object = "object",
    }
}

named_enum! {
    /// A version of OpenCL's kernel language.
    #[non_exhaustive]
    pub enum OpenClVersion as "version of OpenCL" {
        /// OpenCL C 1.0.
        V1_0 = "1.0",
        /// OpenCL C 1.1.
        V1_1 = "1.1",
        /// OpenCL C 1.2, which has no generic address space.
        V1_2 = "1.2",
        /// OpenCL C 2.0.
        V2_0 = "2.0",
        /// OpenCL C 3.0.
        V3_0 = "3.0",
        /// C++ for OpenCL 1.0.
        Cpp1_0 = "c++1.0",
        /// C++ for OpenCL 2021.
        Cpp2021 = "c++2021",
    }
}

impl Format {
    /// Whether the bytes are UTF-8 text.
    pub const fn is_text(self) -> bool {
        matches!(self, Self::Ptx | Self::Wgsl | Self::Msl | Self::OpenCl)
    }

    /// The customary file extension.
    pub const fn extension(self) -> &'static str {
        match self {
            Self::Bundle => "hipfb",
            Self::Spirv => "spv",
            Self::Msl => "metal",
            Self::OpenCl => "cl",
            Self::Object => "o",
            _ => self.as_str(),
        }
    }
}
