//! The messages between a tool and a build. The two may be different versions of kernelsmith.
//!
//! Each side ignores the fields that it does not know. A change that the other side must not ignore
//! needs a new [`Request::VERSION`].

mod event;
mod request;
mod timings;

pub use event::Event;
pub use request::{Request, Task, Trial};
pub use timings::{CommandTiming, JobTiming, Timings};

/// The version of a message without a version field, as the first release sends them.
pub const fn first_version() -> u32 {
    1
}
