//! The content-addressed cache that all profiles, target folders and checkouts share.

mod evict;
mod inputs;
mod shadows;
mod snapshot;
mod store;
mod watch;

pub use inputs::{Inputs, Lookups};
pub use shadows::Listings;
pub use snapshot::Snapshot;
pub(crate) use snapshot::is_older;
pub use store::{Store, decode};
pub use watch::Watcher;
