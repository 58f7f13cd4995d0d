//! What can be learnt of Cargo and of the crate that it builds, beyond its variables.

pub mod caller;
pub(crate) mod features;
pub(crate) mod manifest;
mod process;
