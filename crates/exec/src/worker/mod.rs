//! One thread of work. It runs commands, caches steps and forks, each in a file of its own.

mod commands;
mod launch;
mod parallel;
mod raw_result;
mod reusable;
mod state;
mod steps;
mod supervision;

pub use self::launch::Launch;
pub use self::reusable::{Reusable, Reused};
pub use self::state::Worker;
