//! What nvcc and the tools that it runs print.

pub(super) use crate::backend::shared::messages::warnings;
use crate::error::Error;

/// Adds help to an nvcc error that is about the host compiler and not about the source.
pub(super) fn with_advice(error: Error) -> Error {
    const SIGNS: &[&str] = &[
        "unsupported GNU version",
        "unsupported clang version",
        "unsupported Microsoft Visual Studio",
        "host compiler properties",
        "Cannot find compiler",
    ];
    let outputs = error.diagnostics().iter().filter_map(|diagnostic| diagnostic.output.as_deref());
    if outputs.into_iter().any(|output| SIGNS.iter().any(|sign| output.contains(sign))) {
        return error.help(
            "nvcc needs a host C++ compiler of a version that it supports: name one in NVCC_CCBIN",
        );
    }
    error
}
