//! Finds the fatbins and bundles in what a host's toolchain makes: objects, archives, shared
//! libraries and programs, in ELF and COFF.
//!
//! A library can have gigabytes, so only headers are read, and the result says where the code is.

pub mod archive;
mod coff;
pub mod compression;
mod contents;
mod elf_file;
mod names;
mod section;
#[cfg(test)]
mod tests;
mod window;

pub use contents::{Contents, DeviceCode, Kind, list};
pub use window::{Source, Window};
