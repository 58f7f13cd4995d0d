//! The names of the functions in a Metal library.
//!
//! Apple does not document the format. The layout here is the one that the `MetalLibraryArchive`
//! project describes, so a library that does not follow it is unknown, and not malformed.

use std::collections::BTreeSet;

use crate::model::{ApplePlatform, Format, Image, Kernel, Target};

const SYSTEM_AT: usize = 11;
/// Where the header has the offset of the list of functions.
const LIST_AT: usize = 24;

/// Whether `bytes` start as a library does, or as a file that holds several.
pub(crate) fn is_library(bytes: &[u8]) -> bool {
    matches!(bytes, [b'M', b'T', b'L', b'B', ..] | [0xca | 0xcb, 0xfe, 0xba, 0xbe, ..])
}

/// The library holds portable code, so its kernels have no figures.
pub(crate) fn read(bytes: &[u8], target: Target) -> Image {
    let names = function_names(bytes);
    let kernels = names.iter().flatten().map(|name| Kernel::named(*name, *name));
    Image {
        kernels_unknown: names.is_none(),
        ..Image::new(target, Format::Metallib, kernels.collect())
    }
}

/// The system that the header names. Old libraries name none.
pub(crate) fn platform(bytes: &[u8]) -> Option<ApplePlatform> {
    match bytes.get(SYSTEM_AT).filter(|_| bytes.starts_with(b"MTLB"))? {
        0x81 => Some(ApplePlatform::MacOs),
        0x82 => Some(ApplePlatform::Ios),
        0x83 => Some(ApplePlatform::TvOs),
        0x87 => Some(ApplePlatform::IosSimulator),
        0x88 => Some(ApplePlatform::TvOsSimulator),
        _ => None,
    }
}

/// The list is a count, and then per function a size and tags up to `ENDT`.
fn function_names(bytes: &[u8]) -> Option<BTreeSet<&str>> {
    let mut header = bytes.get(LIST_AT..).filter(|_| bytes.starts_with(b"MTLB"))?;
    let mut list = bytes.get(usize::try_from(u64::from_le_bytes(take(&mut header)?)).ok()?..)?;
    (0..u32::from_le_bytes(take(&mut list)?)).map(|_| function_name(&mut list)).collect()
}

fn function_name<'a>(list: &mut &'a [u8]) -> Option<&'a str> {
    let (_size, mut name) = (take::<4>(list)?, None);
    loop {
        let tag = take(list)?;
        if tag == *b"ENDT" {
            return name;
        }
        let length = usize::from(u16::from_le_bytes(take(list)?));
        let contents = list.split_off(..length)?;
        if tag == *b"NAME" {
            name = str::from_utf8(contents.strip_suffix(b"\0")?).ok();
        }
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_that_is_cut_short_anywhere_has_unknown_kernels() {
        let list: &[u8] = b"\x01\0\0\0\x19\0\0\0NAME\x04\0sum\0TYPE\x01\0\x02ENDT";
        let bytes = [b"MTLB", &[0; 20][..], &32_u64.to_le_bytes(), list].concat();
        assert_eq!(read(&bytes, Target::All).kernels, [Kernel::named("sum", "sum")]);
        assert!((0..bytes.len()).all(|end| read(&bytes[..end], Target::All).kernels_unknown));
    }
}
