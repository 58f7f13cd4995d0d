//! The environment variables that the backend and Apple's tools read.

kernelsmith_context::declare_variables! {
    DEVELOPER_DIR: Compiler = "DEVELOPER_DIR",
    TOOLCHAINS: Compiler = "TOOLCHAINS",
    SDKROOT: Compiler = "SDKROOT",
    MACOS: Tuning = "MACOSX_DEPLOYMENT_TARGET",
    IOS: Tuning = "IPHONEOS_DEPLOYMENT_TARGET",
    TVOS: Tuning = "TVOS_DEPLOYMENT_TARGET",
    CPATH: IncludePath = "CPATH",
}
