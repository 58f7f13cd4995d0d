//! Reads parts of a file, and checks each length against the file before it allocates.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use kernelsmith_model::limits;

/// A file, or bytes in memory.
pub trait Source {
    /// Fills `buffer` with the bytes from `offset` on.
    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
}

impl Source for File {
    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut file = self;
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(buffer)
    }
}

impl Source for &[u8] {
    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let rest = usize::try_from(offset).ok().and_then(|offset| self.get(offset..));
        rest.unwrap_or_default().read_exact(buffer)
    }
}

/// A range of a [`Source`]. Offsets count from the start of that range.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    source: &'a dyn Source,
    start: u64,
    pub(crate) size: u64,
}

impl<'a> Window<'a> {
    /// All of `source`, which has `size` bytes.
    pub fn new(source: &'a dyn Source, size: u64) -> Self {
        Self { source, start: 0, size }
    }

    /// Where the window is in its source.
    pub fn range(self) -> Range<u64> {
        self.start..self.start + self.size
    }

    pub(crate) fn part(self, offset: u64, size: u64) -> io::Result<Self> {
        match offset.checked_add(size) {
            Some(end) if end <= self.size => Ok(Self { start: self.start + offset, size, ..self }),
            _ => Err(damaged("it is cut short")),
        }
    }

    pub(crate) fn after(self, offset: u64) -> io::Result<Self> {
        self.part(offset, self.size.saturating_sub(offset))
    }

    pub fn read(self, offset: u64, size: u64) -> io::Result<Vec<u8>> {
        let part = self.part(offset, size)?;
        if size > limits::PRODUCT_BYTES {
            return Err(too_large());
        }
        let mut bytes = vec![0; usize::try_from(size).map_err(|_| too_large())?];
        self.source.fill(part.start, &mut bytes)?;
        Ok(bytes)
    }

    /// The first `most` bytes, or all if there are fewer.
    pub(crate) fn head(self, most: u64) -> io::Result<Vec<u8>> {
        self.read(0, most.min(self.size))
    }

    /// The little-endian number in a field of up to eight bytes.
    pub(crate) fn number(self, field: Range<u64>) -> io::Result<u64> {
        Ok(little_endian(&self.read(field.start, field.end - field.start)?))
    }

    /// The name at `offset` in a table of strings that end in NUL.
    pub(crate) fn string(self, offset: u64) -> io::Result<String> {
        const LONGEST: u64 = 1024;
        Ok(until_nul(&self.after(offset)?.head(LONGEST)?))
    }
}

pub(crate) fn little_endian(field: &[u8]) -> u64 {
    let mut padded = [0; 8];
    padded[..field.len()].copy_from_slice(field);
    u64::from_le_bytes(padded)
}

pub(crate) fn until_nul(bytes: &[u8]) -> String {
    let length = bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len());
    String::from_utf8_lossy(&bytes[..length]).into_owned()
}

/// The error for bytes that do not follow their format.
pub(crate) fn damaged(why: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.to_string())
}

pub(crate) fn too_large() -> io::Error {
    let why = format!("a part of it is beyond the limit of {} MiB", limits::PRODUCT_BYTES >> 20);
    io::Error::new(io::ErrorKind::FileTooLarge, why)
}
