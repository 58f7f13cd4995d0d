//! The ways in which rules are applied. Each check adds what it finds to the ledger.

pub(super) mod changes;
pub(super) mod limits;
mod missing;
pub(super) mod whole_image;
