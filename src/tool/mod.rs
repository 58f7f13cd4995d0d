//! For programs that drive a build and read its outputs.
//!
//! A build script does not need this module. Settings may come from build.rs, where no other
//! program can see them, so a tool does not repeat a build: it sends the build a [`Request`].

mod newer_report;
mod stored;

pub use kernelsmith_model::json::JsonError;
pub use kernelsmith_model::protocol::{Event, Request, Task, Trial};
pub use stored::read_report;
