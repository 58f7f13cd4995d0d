//! The backends for the languages of Khronos: OpenCL C, SYCL, and Vulkan's GLSL, HLSL and Slang.

mod conventions;
pub mod opencl;
mod spirv_tools;
pub mod sycl;
pub mod vulkan;
