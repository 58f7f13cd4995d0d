//! Reads compiler output into the model, with one reader per format. Readers run no tools and know no policy.

pub(crate) mod amd;
pub(crate) mod call_paths;
pub(crate) mod cubin;
mod cuda_runtime;
mod cures;
pub(crate) mod declarations;
pub(crate) mod demangle;
pub(crate) mod fatbin;
pub(crate) mod host_symbols;
pub(crate) mod imports;
pub(crate) mod includes;
pub(crate) mod lookups;
pub(crate) mod machine;
pub(crate) mod metallib;
#[cfg(test)]
pub(crate) mod nvcc;
pub(crate) mod occupancy;
mod origins;
pub(crate) mod preprocessed;
pub(crate) mod ptx;
pub(crate) mod sass;
pub(crate) mod search;
#[cfg(any(feature = "spirv", feature = "wgsl"))]
mod shader;
#[cfg(any(feature = "spirv", feature = "wgsl"))]
pub(crate) mod spirv;
#[cfg(test)]
pub(crate) mod tolerance;
#[cfg(test)]
pub(crate) mod vendor;
#[cfg(feature = "wgsl")]
pub(crate) mod wgsl;
#[cfg(feature = "spirv")]
pub(crate) mod zebin;

use std::fmt;

/// The source line to which an instruction is attributed. Each reader has its own type of line.
#[derive(Clone, Copy, Debug)]
struct Attribution<Line> {
    /// The innermost line outside the toolkit's headers.
    line: Option<Line>,
    /// The instruction itself was written in a toolkit header.
    in_toolkit: bool,
}

/// A parse error: the bytes do not follow their format. The message is in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Malformed(pub(crate) String);

impl Malformed {
    pub(crate) fn new(what: impl fmt::Display) -> Self {
        Self(what.to_string())
    }
}

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
