//! Has a Vulkan driver compile shaders, and reads its statistics, through
//! `VK_KHR_pipeline_executable_properties`.
//!
//! A driver may crash or hang on a shader, so all this belongs in a child process. Only pipelines
//! are destroyed: the rest is small, and the process ends when it has answered.

#![expect(unsafe_code, reason = "every call of Vulkan is unsafe")]

mod error;
mod instance;
mod layout;
mod pipeline;
mod specialization;
mod statistics;

pub use self::error::DriverError;
pub use self::instance::{Adapter, Instance};
pub use self::pipeline::Gpu;
pub use self::statistics::Statistics;
