//! The functions that CUDA's device code calls and does not define.

/// `printf`, `assert`, `malloc` or `free`.
pub(crate) fn is_c_library(symbol: &str) -> bool {
    matches!(symbol, "vprintf" | "__assertfail" | "malloc" | "free")
}

/// Whether the function returns new memory: from the heap, or the buffer in which the compiler puts
/// the arguments of a `<<<…>>>` launch from the device.
pub(crate) fn allocates(symbol: &str) -> bool {
    matches!(symbol, "malloc" | "__nv_aligned_device_malloc")
        || symbol.trim_start_matches('_').starts_with("cuda")
            && symbol.contains("GetParameterBuffer")
}

/// Whether NVIDIA's driver defines the symbol for every module.
pub(crate) fn is_drivers(symbol: &str) -> bool {
    const PREFIXES: &[&str] = &["__cuda_syscall", "__nv_aligned_device_malloc", "cnp", "cudaGraph"];
    is_c_library(symbol)
        || symbol == "__profile"
        || PREFIXES.iter().any(|prefix| symbol.starts_with(prefix))
}

/// Whether the driver or a library of the toolkit defines the symbol, and so no file of the user's.
pub(crate) fn is_toolkits(symbol: &str) -> bool {
    is_c_library(symbol) || symbol.starts_with("__") || symbol.starts_with("cuda")
}
