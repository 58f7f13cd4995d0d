//! Helpers for the compilers of the C family: their flags, defines, depfiles and search paths.

pub mod compiler_proper;
pub mod defines;
pub mod depfile;
pub mod flags;
pub mod instances;
pub mod search_path;
