//! The ways in which rules are applied. Each check adds its findings to the ledger.

pub(super) mod changes;
pub(super) mod idle;
pub(super) mod known;
pub(super) mod limits;
mod missing;
mod sites;
pub(super) mod sizes;
pub(super) mod whole_image;
