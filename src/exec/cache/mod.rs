//! The content-addressed cache that all profiles, target folders and checkouts share.

mod digest;
mod evict;
mod inputs;
mod shadows;
mod store;

pub(crate) use digest::Digest;
pub(crate) use inputs::{Inputs, Snapshot, is_older};
pub(crate) use shadows::Listings;
pub(crate) use store::Store;
#[cfg(all(any(test, fuzzing), feature = "spirv"))]
pub(crate) use store::decode;
