//! Tests of whole builds, with the real compilers. `scripts/test` installs those and runs this.
//!
//! They are one binary, so that they are linked once and run side by side.

mod architecture;
mod bindings;
mod build_systems;
mod cache;
#[cfg(feature = "cli")]
mod cli;
mod compat;
mod cuda;
mod dependencies;
mod dumps;
mod editors;
mod faults;
mod gate;
mod generated;
mod hip;
mod launcher;
mod loading;
mod machine_code;
mod manual;
mod measuring;
mod memory;
mod metal;
#[cfg(feature = "spirv")]
mod opencl;
mod policy;
mod prebuilt;
mod secrets;
#[cfg(all(feature = "spirv", feature = "wgsl"))]
mod shaders;
mod shipping;
mod sources;
mod stale;
mod support;
mod trace;
#[cfg(feature = "spirv")]
mod vulkan;
#[cfg(feature = "wgsl")]
mod wgsl;
