//! CUDA C++, through nvcc.

pub(crate) mod measure;
mod ptxas_log;
pub(crate) mod signature;
