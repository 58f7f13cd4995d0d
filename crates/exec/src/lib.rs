//! Processes, the scheduler and the cache. Nothing here knows a backend.

mod account;
mod aliases;
pub mod cache;
mod capture;
mod command;
mod executor;
pub mod launcher;
mod log;
mod memory;
mod process;
mod record;
mod scratch;
mod slots;
#[cfg_attr(unix, path = "tree/unix.rs")]
#[cfg_attr(windows, path = "tree/windows.rs")]
mod tree;
mod worker;

pub use account::{Cost, Costs};
pub use aliases::Aliases;
pub use command::Command;
pub use executor::Executor;
pub use process::Output;
pub use record::{Record, Stage, Transcript};
pub use worker::{Launch, Reusable, Reused, Worker};
