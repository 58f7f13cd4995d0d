//! Limits far above real use, beyond which a build fails at once. See `docs/limits.md`.

/// Bytes in one source file or precompiled binary.
pub const SOURCE_BYTES: u64 = 256 << 20;
/// Bytes in an object, an archive, a shared library or a program. It is read in parts.
pub const LIBRARY_BYTES: u64 = 64 << 30;
/// Bytes in a baseline, which may have a line for each kernel of a large library.
pub const BASELINE_BYTES: u64 = 512 << 20;
/// Bytes in a policy file.
pub const SETTINGS_BYTES: u64 = 64 << 20;
/// Bytes in one file that a compiler writes, and in one fatbin or bundle of a library.
pub const PRODUCT_BYTES: u64 = 2 << 30;
/// Bytes kept of what one command prints.
pub const OUTPUT_BYTES: u64 = 16 << 20;
/// Variants of one source.
pub const VARIANTS: usize = 4096;
/// Policy files in a chain of `extends`.
pub const EXTENDS_DEPTH: usize = 8;
/// Fields in a struct that gets a Rust type, with those of its bases.
pub const FIELDS: usize = 1 << 16;
/// Type parameters of one family of kernels.
pub const FAMILY_PARAMETERS: usize = 4;
