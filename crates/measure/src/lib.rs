//! Adds figures to finished images, for devices that need not be present. See `docs/measuring.md`.
//!
//! A compiler gives the figures of its own output. An image that a driver compiles further, as it
//! does PTX, has other figures on each device, and a [`Meter`](kernelsmith_backend::Meter) finds those.

mod measuring;
#[cfg(feature = "ocloc")]
mod ocloc;
#[cfg(feature = "radv")]
mod radv;
#[cfg(any(feature = "ocloc", feature = "radv"))]
mod spirv_meter;
#[cfg(feature = "radv")]
pub mod vulkan_driver;
#[cfg(feature = "ocloc")]
pub mod zebin;

pub use measuring::{Finished, Measuring};
