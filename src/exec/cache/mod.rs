//! The content-addressed cache that all profiles, target folders and checkouts share.

mod digest;
mod evict;
mod inputs;
mod shadows;
mod store;

pub(crate) use digest::Digest;
pub(crate) use inputs::{Inputs, Snapshot};
pub(crate) use shadows::Listings;
pub(crate) use store::Store;
