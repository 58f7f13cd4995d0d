//! Reads LLVM's IR of HIP and OpenCL kernels, for the rules about threads. In AMD's assembly, control flow that
//! depends on the thread has already become arithmetic on masks.

mod intrinsics;
mod lower;
mod module;
mod syntax;
mod types;

use kernelsmith_clang::{Clang, Invocation};
use kernelsmith_inspect::call_paths::CallPaths;
use kernelsmith_model::{AccessScrutiny, Kernel, Result, text};
use kernelsmith_threads::code::Program;
use kernelsmith_threads::{Launch, Platform};

use self::module::Module;
use crate::amdgpu::try_to_make;
use crate::language::Language;

/// Compiles the module again, to IR with lines, and [reads](read) that. Returns whether the compiler did.
pub fn compile_and_read(
    kernels: &mut [Kernel],
    clang: &Clang,
    invocation: &Invocation<'_>,
    language: Language,
) -> Result<bool> {
    // The vectoriser would pack values that differ between threads with ones that do not.
    const IR: &[&str] = &[
        "-S",
        "-emit-llvm",
        "-fno-slp-vectorize",
        "-gline-tables-only",
        "-fdebug-compilation-dir=.",
    ];
    let Some(ir) = try_to_make(invocation, IR, "lines.ll")? else { return Ok(false) };
    let none = AccessScrutiny::default();
    let accesses =
        if language == Language::Hip { &invocation.unit.scrutiny.accesses } else { &none };
    read(kernels, &text::lossy(ir), language, accesses, &|file| clang.installation.owns(file));
    Ok(true)
}

/// Sets the divergent barriers of each of `kernels` that `ir` defines, and what is wanted of its `accesses`.
pub fn read(
    kernels: &mut [Kernel],
    ir: &str,
    language: Language,
    accesses: &AccessScrutiny,
    is_toolkit: &dyn Fn(&str) -> bool,
) {
    let module = Module::read(ir);
    let platform = if language == Language::Hip { Platform::Hip } else { Platform::Khronos };
    for kernel in kernels {
        let Some(index) = module.function(&kernel.symbol) else { continue };
        let paths = CallPaths::from(index, |caller| module.callees(caller));
        let launch =
            Launch::of(kernel, platform, if kernel.wavefront_size == Some(32) { 32 } else { 64 });
        let mut program = Program::default();
        for function in paths.functions() {
            program.functions.push(lower::function(
                &module,
                function,
                paths.as_slice(),
                launch.warp_size,
            ));
        }
        let locate = |line| module.location(line, is_toolkit);
        kernelsmith_threads::find_barriers(kernel, &program, &launch, &locate);
        if accesses.wants_any() {
            kernelsmith_threads::find_accesses(kernel, &program, &launch, accesses, &locate);
        }
    }
}
