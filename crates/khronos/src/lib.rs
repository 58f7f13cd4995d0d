//! The backends for the languages of Khronos: OpenCL C, SYCL, and Vulkan's GLSL and HLSL.

pub mod opencl;
pub mod spirv_interface;
mod spirv_tools;
pub mod sycl;
pub mod vulkan;

/// The languages other than OpenCL C whose kernels compile to SPIR-V.
const SPIRV_CONVENTIONS: &[kernelsmith_spirv::Conventions] = &[sycl::CONVENTIONS];
