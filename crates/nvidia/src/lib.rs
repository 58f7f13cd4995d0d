//! Reads what NVIDIA's compilers write: PTX, SASS, cubins and fatbins.

pub mod cubin;
mod cuda_runtime;
pub mod fatbin;
pub mod imports;
pub mod ptx;
pub mod sass;
#[cfg(test)]
mod tolerance;
