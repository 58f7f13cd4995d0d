//! What a SPIR-V module does not say about the language that it was compiled from.

use kernelsmith_inspect::cures;
use spirv::{Op, SourceLanguage};

use crate::module::Module;

/// The conventions of one source language and its compiler.
pub struct Conventions {
    /// What the compiler writes in `OpSource`. Empty if any module is taken to be in this language.
    pub sources: &'static [SourceLanguage],
    /// How to make a generic pointer global, in the language's own syntax.
    pub cure: &'static str,
    /// What the compiler puts before the name of a kernel argument.
    pub argument_prefix: &'static str,
    /// The namespace of the kernels that the language's own library generates. Their generic
    /// accesses are excused.
    pub library_namespace: Option<&'static str>,
    /// A part of the paths of the library's headers. A barrier there is shown at the line that calls it.
    pub library_folder: Option<&'static str>,
    /// WGSL's rules say which values differ between invocations. They count more than really do.
    pub is_webgpu: bool,
}

/// The default. It also serves for shaders, which have no generic pointers and no arguments.
const OPENCL_C: Conventions = Conventions {
    sources: &[],
    cure: cures::OPENCL,
    argument_prefix: "",
    library_namespace: None,
    library_folder: None,
    is_webgpu: false,
};

pub const WGSL: Conventions = Conventions { is_webgpu: true, ..OPENCL_C };

/// The one of `languages` that `module` was written in, or else OpenCL C.
pub(crate) fn of<'a>(module: &Module<'_>, languages: &'a [Conventions]) -> &'a Conventions {
    let declarations = module.all(Op::Source);
    for conventions in languages {
        let is_declared =
            |&source: &SourceLanguage| declarations.iter().any(|it| it.operand(0) == source as u32);
        if conventions.sources.is_empty() || conventions.sources.iter().any(is_declared) {
            return conventions;
        }
    }
    &OPENCL_C
}
