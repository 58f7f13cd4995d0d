//! What a SPIR-V module does not say about the language that it was compiled from.

use kernelsmith_inspect::cures;
use spirv::{Op, SourceLanguage};

use crate::module::Module;

/// The conventions of one source language and its compiler.
pub struct Conventions {
    /// What the compiler writes in `OpSource`.
    pub sources: &'static [SourceLanguage],
    /// How to make a generic pointer global, in the language's own syntax.
    pub cure: &'static str,
    /// What the compiler puts before the name of a kernel argument.
    pub argument_prefix: &'static str,
    /// The namespace of the kernels that the language's own library generates. Their generic
    /// accesses are excused.
    pub library_namespace: Option<&'static str>,
}

/// The default. It also serves for shaders, which have no generic pointers and no arguments.
const OPENCL_C: Conventions =
    Conventions { sources: &[], cure: cures::OPENCL, argument_prefix: "", library_namespace: None };

/// The one of `languages` that `module` was written in, or else OpenCL C.
pub(crate) fn of<'a>(module: &Module<'_>, languages: &'a [Conventions]) -> &'a Conventions {
    let declarations = module.all(Op::Source);
    for conventions in languages {
        for &source in conventions.sources {
            if declarations.iter().any(|declaration| declaration.operand(0) == source as u32) {
                return conventions;
            }
        }
    }
    &OPENCL_C
}
