//! What surrounds a build: its variables, folders, files and threads. Only this crate reads variables.

mod context;
mod env;
mod execution;
pub mod files;
mod platform;
pub mod sync;
pub mod variables;
mod workspace;

pub use context::{CAN_WATCH_LISTINGS, Context, Watched};
pub use env::Env;
pub use execution::{CacheConfig, Execution};
pub use platform::{Platform, Triple};
pub use variables::{Role, Variable};
pub use workspace::Workspace;
