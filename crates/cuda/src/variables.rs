//! The environment variables that the backend and nvcc read.

kernelsmith_context::declare_variables! {
    NVCC: Setting = "NVCC",
    CUDA_HOME: Setting = "CUDA_HOME",
    CUDA_PATH: Setting = "CUDA_PATH",
    CUDA_ROOT: Setting = "CUDA_ROOT",
    CONDA_PREFIX: Ambient = "CONDA_PREFIX",
    COMPUTE_CAP: Setting = "CUDA_COMPUTE_CAP",
    CUDAARCHS: Setting = "CUDAARCHS",
    TARGET_CXX: Setting = "TARGET_CXX",
    CCBIN: Compiler = "NVCC_CCBIN",
    PREPEND_FLAGS: Flags = "NVCC_PREPEND_FLAGS",
    APPEND_FLAGS: Flags = "NVCC_APPEND_FLAGS",
    // nvcc.profile appends to these variables, and nvcc passes them to its tools.
    INCLUDES: Tuning = "INCLUDES",
    SYSTEM_INCLUDES: Tuning = "SYSTEM_INCLUDES",
    CUDAFE_FLAGS: Tuning = "CUDAFE_FLAGS",
    PTXAS_FLAGS: Tuning = "PTXAS_FLAGS",
    // The host compiler reads these variables.
    CPATH: IncludePath = "CPATH",
    CPLUS_INCLUDE_PATH: IncludePath = "CPLUS_INCLUDE_PATH",
    MSVC_INCLUDE: IncludePath = "INCLUDE",
    MSVC_FLAGS: Tuning = "CL",
    COMPILER_PATH: Compiler = "COMPILER_PATH",
    GCC_EXEC_PREFIX: Compiler = "GCC_EXEC_PREFIX",
    SOURCE_DATE_EPOCH: Compiler = "SOURCE_DATE_EPOCH",
}
