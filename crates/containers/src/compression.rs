//! Compressed device code. The crates that expand it are only there with the feature `decompress`.

use std::io;

use kernelsmith_model::limits;

use crate::window::{Window, damaged, too_large};

/// How a compressed bundle starts.
pub const BUNDLE_MAGIC: &[u8] = b"CCOB";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Lz4,
    Zlib,
    Zstd,
    /// One that only the vendor's tools know.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compressed<'a> {
    pub method: Method,
    pub bytes: &'a [u8],
    /// How many bytes they expand to.
    pub size: u64,
}

impl<'a> Compressed<'a> {
    /// What a compressed bundle holds, which is a plain bundle.
    pub fn of_bundle(bundle: &'a [u8]) -> io::Result<Self> {
        let BundleHeader { method, size, header_bytes, .. } = BundleHeader::read(bundle)?;
        Ok(Self { method, bytes: &bundle[header_bytes..], size })
    }

    /// Replaces the contents of `buffer` with the plain bytes. `false` if this build lacks the method.
    ///
    /// A cubin expands to megabytes, and fresh memory costs as much as expanding it. Hence the buffer.
    pub fn expand_into(self, buffer: &mut Vec<u8>) -> io::Result<bool> {
        let size = match usize::try_from(self.size) {
            Ok(size) if self.size <= limits::PRODUCT_BYTES => size,
            _ => return Err(too_large()),
        };
        buffer.clear();
        match self.expand(buffer, size) {
            None => Ok(false),
            Some(true) if buffer.len() == size => Ok(true),
            Some(_) => Err(damaged("its compressed code is damaged")),
        }
    }

    /// Whether that has worked, if this build has the method.
    #[cfg(feature = "decompress")]
    fn expand(self, buffer: &mut Vec<u8>, size: usize) -> Option<bool> {
        use std::io::Read;

        use zstd::zstd_safe;

        /// One byte of LZ4 gives this many at most.
        const LZ4_RATIO: usize = 255;
        let Self { bytes, .. } = self;
        Some(match self.method {
            Method::Lz4 if size / LZ4_RATIO > bytes.len() => false,
            Method::Lz4 => {
                buffer.resize(size, 0);
                lz4_flex::block::decompress_into(bytes, buffer).is_ok_and(|made| made == size)
            }
            Method::Zlib => {
                flate2::bufread::ZlibDecoder::new(bytes).take(self.size).read_to_end(buffer).is_ok()
            }
            Method::Zstd => {
                // Padding may follow the frame.
                let Ok(length) = zstd_safe::find_frame_compressed_size(bytes) else {
                    return Some(false);
                };
                buffer.try_reserve_exact(size).is_ok()
                    && zstd_safe::decompress(buffer, &bytes[..length]).is_ok()
            }
            Method::Other => return None,
        })
    }

    #[cfg(not(feature = "decompress"))]
    #[expect(clippy::unused_self, reason = "it stands for the one above")]
    fn expand(self, _: &mut Vec<u8>, _: usize) -> Option<bool> {
        None
    }
}

/// The header of a compressed bundle: the magic, a version, the method, sizes and a hash.
pub(crate) struct BundleHeader {
    method: Method,
    /// With the header. The first version lacks it.
    pub(crate) file_size: Option<u64>,
    size: u64,
    header_bytes: usize,
}

impl BundleHeader {
    pub(crate) const MOST_BYTES: u64 = 32;

    pub(crate) fn read(bytes: &[u8]) -> io::Result<Self> {
        let header = Window::new(&bytes, bytes.len() as u64);
        let (file_size, size, header_bytes) = match header.number(4..6)? {
            1 => (None, header.number(8..12)?, 20),
            2 => (Some(header.number(8..12)?), header.number(12..16)?, 24),
            3 => (Some(header.number(8..16)?), header.number(16..24)?, 32),
            version => {
                return Err(damaged(format!(
                    "its compressed bundle has the unknown version {version}"
                )));
            }
        };
        header.part(0, header_bytes as u64)?;
        let method = match header.number(6..8)? {
            0 => Method::Zlib,
            1 => Method::Zstd,
            other => {
                return Err(damaged(format!("its bundle has the unknown compression {other}")));
            }
        };
        Ok(Self { method, file_size, size, header_bytes })
    }
}
