//! Rewrites of a module, for a driver or a validator that would refuse or misread it.

mod builtins;
mod listed_constants;
mod specialize;

pub use self::builtins::with_whole_builtins;
pub use self::listed_constants::with_constants_listed;
pub use self::specialize::{specialized, with_workgroup_defaults};
