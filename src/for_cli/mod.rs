//! What `cargo kernelsmith` needs of this crate beyond its public API. Any release may change it.

mod baseline;
mod cache;
mod launcher;

pub use baseline::read_baseline;
pub use cache::{CacheUsage, cache_usage, clear_cache};
pub use launcher::{Launcher, launcher};

/// The manual's page on the rules.
pub const RULES_PAGE: &str = include_str!("../../docs/rules.md");
/// The manual's page on the error codes.
pub const ERRORS_PAGE: &str = include_str!("../../docs/errors.md");
