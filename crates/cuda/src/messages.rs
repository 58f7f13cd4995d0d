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
    let mut without_banner = String::new();
    for line in output.split_inclusive('\n') {
        if !BANNER.iter().any(|&start| line.starts_with(start)) {
            without_banner.push_str(line);
        }
    }
    messages::warnings(&without_banner)
}
