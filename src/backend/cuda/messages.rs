//! What nvcc and the tools that it runs print.

use crate::backend::shared::messages;
use crate::error::Error;
use crate::model::CompilerWarning;

/// How the lines of `ptxas --version` start, which the front end asks for.
const BANNER: &[&str] = &[
    "ptxas: NVIDIA (R)",
    "Copyright (c) ",
    "Built on ",
    "Cuda compilation tools, ",
    "Build cuda_",
];

pub(super) fn warnings(output: &str) -> Vec<CompilerWarning> {
    let lines = output.split_inclusive('\n');
    messages::warnings(
        &lines.filter(|line| !BANNER.iter().any(|it| line.starts_with(it))).collect::<String>(),
    )
}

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
