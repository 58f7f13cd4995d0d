//! Reads the C that nvcc's front end writes for the device, as a `.gpu` file.
//!
//! It lists the kernels and variables, and has the full names of types, which the debug information
//! lacks. No size or offset is read from it.

mod abridged;
mod device_code;
mod names;
mod naming;
mod reader;
mod syntax;

pub use self::abridged::{ABRIDGED, abridge, statements, variables};
pub use self::device_code::DeviceCode;
pub use self::reader::{kernels, read};
