//! clang, and the compilers that are clang underneath: hipcc, amdclang++ and icpx.

mod compiler;
mod declarations;
mod dialect;
mod dry_run;
mod early_stop;
pub mod flatten;
mod invocation;
mod reuse;
pub mod stages;

pub use self::compiler::Clang;
pub use self::dialect::Dialect;
pub use self::dry_run::DryRun;
pub use self::invocation::{CompilerOutput, Invocation, asks_for_lines};

/// Declares a backend's variables, together with those that every clang reads.
#[macro_export]
macro_rules! declare_variables {
    ($($own:tt)*) => {
        kernelsmith_context::declare_variables! {
            $($own)*
            CPATH: IncludePath = "CPATH",
            C_INCLUDE_PATH: IncludePath = "C_INCLUDE_PATH",
            CPLUS_INCLUDE_PATH: IncludePath = "CPLUS_INCLUDE_PATH",
            OVERRIDE_OPTIONS: Tuning = "CCC_OVERRIDE_OPTIONS",
            NO_DEFAULT_CONFIG: Compiler = "CLANG_NO_DEFAULT_CONFIG",
            COMPILER_PATH: Compiler = "COMPILER_PATH",
            SOURCE_DATE_EPOCH: Compiler = "SOURCE_DATE_EPOCH",
        }
    };
}
