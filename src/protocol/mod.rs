//! The messages between a tool and a build. The two may be different versions of kernelsmith.
//!
//! Each side ignores the fields that it does not know. A change that the other side must not ignore
//! takes a new [`Request::VERSION`].

mod event;
mod request;

pub use event::Event;
pub use request::{Request, Task, Trial};

/// The version of a message that states none, as those of the first release do.
pub(crate) const fn first_version() -> u32 {
    1
}
