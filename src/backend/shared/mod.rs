//! What several backends have in common.

pub(crate) mod flags;
