//! How a backend reads a binary that something else has compiled.

use std::fmt::Display;

use kernelsmith_config::plan::Unit;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Blob, Error, ErrorCode, Format, Result, impl_binary};

use crate::{Artifact, Probe};

#[derive(Clone, Copy)]
pub enum Import {
    /// The backend has no format that is taken precompiled.
    Nothing,
    /// The bytes alone give the images.
    Plain(fn(Blob) -> Result<Vec<Artifact>, Malformed>),
    /// For code that may also lie in a library, and may be compressed.
    DeviceCode(fn(&Precompiled<'_>, &Probe<'_>) -> Result<Imported>),
}

/// A binary of CUDA or HIP: a file, or a part of one.
pub struct Precompiled<'a> {
    pub unit: &'a Unit,
    pub format: Format,
    pub bytes: Blob,
    /// The file of PTX beside a cubin.
    pub ptx: Option<Blob>,
}

impl Precompiled<'_> {
    /// The error for bytes that do not follow their format.
    pub fn invalid(&self, why: impl Display) -> Error {
        invalid(self.unit, self.format, &why)
    }
}

pub fn invalid(unit: &Unit, format: Format, why: &dyn Display) -> Error {
    let Unit { origin, name, .. } = unit;
    let title = if unit.is_foreign {
        format!("{origin} cannot be read: in the {format} of `{name}`, {why}")
    } else {
        format!("{origin} is no valid {format}: {why}")
    };
    Error::new(ErrorCode::BadSource, title)
}

/// What a [`Precompiled`] holds.
#[derive(Debug, Default)]
pub struct Imported {
    pub parts: Vec<Part>,
    /// The binary's own format, if it holds the parts and is none of them.
    pub container: Option<Format>,
    /// The code still needs a device link, which decides some figures.
    pub is_relocatable: bool,
    pub gaps: Vec<Gap>,
}

impl_binary!(Imported { parts, container, is_relocatable, gaps });

/// The code for one target. It has its bytes only if it is embedded, or may be measured.
#[derive(Debug)]
pub struct Part {
    pub artifact: Artifact,
    /// What is compressed is not embedded a second time.
    pub is_embedded: bool,
}

impl_binary!(Part { artifact, is_embedded });

/// Code that has not been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// Nothing at hand can expand it.
    CompressedCubin,
    CompressedPtx,
    /// It is left for a linker to compile.
    Uncompiled,
}

impl_binary!(
    enum Gap {
        CompressedCubin,
        CompressedPtx,
        Uncompiled,
    }
);
