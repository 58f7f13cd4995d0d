//! What a SPIR-V module does not say about the language that it was compiled from.

use spirv::{Op, SourceLanguage};

use super::module::Module;
use crate::inspect::cures;

/// The conventions of one source language and its compiler.
pub(crate) struct Conventions {
    /// What the compiler writes in `OpSource`.
    pub(crate) sources: &'static [SourceLanguage],
    /// How to make a generic pointer global, in the language's own syntax.
    pub(crate) cure: &'static str,
    /// What the compiler puts before the name of a kernel argument.
    pub(crate) argument_prefix: &'static str,
    /// The namespace of the kernels that the language's own library generates. Their generic
    /// accesses are excused.
    pub(crate) library_namespace: Option<&'static str>,
}

/// The default. It also serves for shaders, which have no generic pointers and no arguments.
const OPENCL_C: Conventions =
    Conventions { sources: &[], cure: cures::OPENCL, argument_prefix: "", library_namespace: None };

/// The one of `languages` that `module` was written in, or else OpenCL C.
pub(super) fn of<'a>(module: &Module<'_>, languages: &'a [Conventions]) -> &'a Conventions {
    let is_named = |language: &SourceLanguage| {
        module.all(Op::Source).any(|source| source.operand(0) == *language as u32)
    };
    languages
        .iter()
        .find(|conventions| conventions.sources.iter().any(is_named))
        .unwrap_or(&OPENCL_C)
}
