//! The content-addressed cache that all profiles, target folders and checkouts share.

mod digest;
mod evict;
mod inputs;
mod shadows;
mod snapshot;
mod store;
mod watch;

pub(crate) use digest::Digest;
pub(crate) use inputs::{Inputs, Lookups};
pub(crate) use shadows::Listings;
pub(crate) use snapshot::{Snapshot, is_older};
pub(crate) use store::Store;
#[cfg(all(any(test, fuzzing), feature = "spirv"))]
pub(crate) use store::decode;
pub(crate) use watch::Watcher;
