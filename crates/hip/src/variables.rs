//! The environment variables that the backend and hipcc read.

use kernelsmith_context::Context;

kernelsmith_clang::declare_variables! {
    HIPCC: Setting = "HIPCC",
    ROCM_PATH: Compiler = "ROCM_PATH",
    HIP_PATH: Compiler = "HIP_PATH",
    CLANG_PATH: Compiler = "HIP_CLANG_PATH",
    DEVICE_LIB_PATH: Compiler = "DEVICE_LIB_PATH",
    HIP_DEVICE_LIB_PATH: Compiler = "HIP_DEVICE_LIB_PATH",
    COMPILE_FLAGS: Flags = "HIPCC_COMPILE_FLAGS_APPEND",
    LINK_FLAGS: Flags = "HIPCC_LINK_FLAGS_APPEND",
}

/// What hipcc adds to every compile.
pub(crate) fn appended_flags(context: &Context) -> String {
    context.env.text(&COMPILE_FLAGS).unwrap_or_default()
}
