//! Paths within the generated code.

use kernelsmith_config::plan::names;
use kernelsmith_model::Backend;

/// `cuda`, `blas` and `saxpy` for the CUDA module `blas/saxpy`.
pub(crate) fn of_module(backend: Backend, name: &str) -> Vec<String> {
    let mut path = vec![backend.to_string()];
    path.append(&mut names::module_path(name));
    path
}

/// The path up to the shared types, from a module that is `depth` levels below them.
pub(crate) fn to_top(depth: usize) -> String {
    vec!["super"; depth].join("::")
}
