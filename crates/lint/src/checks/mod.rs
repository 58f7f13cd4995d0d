//! The ways in which rules are applied. Each check adds its findings to the ledger.

pub(crate) mod changes;
pub(crate) mod idle;
pub(crate) mod known;
pub(crate) mod limits;
pub(crate) mod lines;
mod missing;
pub(crate) mod overrides;
mod sites;
pub(crate) mod sizes;
pub(crate) mod whole_image;
