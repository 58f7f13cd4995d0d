//! The languages that are compiled to AMD code objects.

use kernelsmith_inspect::cures::{self, Cause};

/// The language of the source, which decides how a cure is spelt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Hip,
    OpenCl,
}

impl Language {
    pub const fn cure(self, cause: Cause) -> &'static str {
        match self {
            Self::Hip if matches!(cause, Cause::Volatile) => cures::HIP_VOLATILE,
            Self::Hip => cures::HIP,
            Self::OpenCl => cures::OPENCL,
        }
    }
}
