//! What nvcc and the tools that it runs print.

use kernelsmith_backend::messages;
use kernelsmith_model::CompilerWarning;

/// How the lines of `ptxas --version` start, which the front end asks for.
const BANNER: &[&str] = &[
    "ptxas: NVIDIA (R)",
    "Copyright (c) ",
    "Built on ",
    "Cuda compilation tools, ",
    "Build cuda_",
];

pub(crate) fn warnings(output: &str) -> Vec<CompilerWarning> {
    let lines = output.split_inclusive('\n');
    messages::warnings(
        &lines.filter(|line| !BANNER.iter().any(|it| line.starts_with(it))).collect::<String>(),
    )
}
