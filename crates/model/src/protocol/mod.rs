//! The messages between a tool and a build. Each side ignores the fields that it does not know.

mod event;
mod request;
mod timings;

pub use event::Event;
pub use request::{Request, Task, Trial};
pub use timings::{CommandTiming, JobTiming, Timings};
