//! Tests of whole builds, with the real compilers. `scripts/test` installs those and runs this.
//!
//! They are one binary, so that they are linked once and run side by side.

mod architecture;
mod bindings;
mod build_systems;
mod cache;
mod cli;
mod compat;
mod cuda;
mod dependencies;
mod dumps;
mod editors;
mod faults;
mod features;
mod foreign;
mod gate;
mod generated;
mod hip;
mod launcher;
mod linking;
mod loading;
mod machine_code;
mod manual;
mod measuring;
mod memory;
mod metal;
mod opencl;
mod policy;
mod prebuilt;
mod secrets;
mod shaders;
mod shipping;
mod sources;
mod stale;
mod support;
mod threads;
mod trace;
mod vulkan;
mod wgsl;
