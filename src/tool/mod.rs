//! For programs that read the outputs of a build. A build script does not need this module.

mod newer_report;
mod stored;

pub use stored::read_report;
