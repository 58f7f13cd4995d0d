//! The host's compiler: nvcc's preprocessor, the source of host functions' types, and the compiler of
//! the files with `host = true`.

mod choice;
mod compiler;
mod describe;
mod functions;
mod preprocess;

pub use self::compiler::{HostCompiler, shapes};
pub use self::describe::{HostDescription, describe};
pub use self::functions::HostCompile;
pub use self::preprocess::{PreprocessedSource, Preprocessor};

/// GCC and clang can say where they look for headers, and GCC's assembler what it reads.
#[derive(Clone, Copy, PartialEq)]
pub enum HostFamily {
    Gcc,
    Clang,
    Other,
}
