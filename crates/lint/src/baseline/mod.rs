//! The figures that a crate has accepted.

mod blessed;
mod file;
mod interfaces;
mod matching;
mod quoted;
mod records;
mod sections;

pub(crate) use blessed::BlessedSetting;
pub use matching::match_kernels;
pub(crate) use records::{Record, RecordedKernel, Records};
pub(crate) use sections::Section;
pub use sections::{Accepted, Baseline};
