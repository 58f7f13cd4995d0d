//! What nvcc and the tools that it runs print.

use crate::backend::shared::messages;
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
