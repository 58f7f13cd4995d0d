//! The functions in a Metal library.
//!
//! Apple does not document the format. The layout here is the one that the `MetalLibraryArchive`
//! project describes, so a library that does not follow it is unknown, and not malformed.

mod air;
mod bitcode;
mod bitstream;

use kernelsmith_model::{ApplePlatform, Figure, Format, Image, Kernel, SortedMap, Target, Unread};

const MAGIC: &[u8] = b"MTLB";
/// Where the header names the system.
const SYSTEM_AT: usize = 11;
/// Where the header has the offset of the list of functions.
const LIST_AT: usize = 24;
/// Where it has the offset of their bitcode.
const BITCODE_AT: usize = 72;

/// Whether `bytes` start as a library does, or as a file that holds several.
pub(crate) fn is_library(bytes: &[u8]) -> bool {
    matches!(bytes, [b'M', b'T', b'L', b'B', ..] | [0xca | 0xcb, 0xfe, 0xba, 0xbe, ..])
}

/// The library holds portable code, so its kernels have no registers and no spills.
pub fn read(bytes: &[u8], target: Target) -> Image {
    let mut image = Image::new(target, Format::Metallib, Vec::new());
    let Some(functions) = functions(bytes) else {
        image.kernels_unknown = true;
        return image;
    };
    for (&name, &bitcode) in &functions {
        if let Some(bitcode) = bitcode
            && let Some(kernel) = air::kernel(name, bitcode)
        {
            image.kernels.push(kernel);
            continue;
        }
        if image.unread.is_empty() {
            let reason = format!("the bitcode of `{name}` cannot be read");
            image.unread.push(Unread::new(Figure::SharedBytes, reason.clone()));
            image.unread.push(Unread::new(Figure::ParameterBytes, reason));
        }
        image.kernels.push(Kernel::named(name, name));
    }
    image
}

/// The system that the header names. Old libraries name none.
pub fn platform(bytes: &[u8]) -> Option<ApplePlatform> {
    if !bytes.starts_with(MAGIC) {
        return None;
    }
    match bytes.get(SYSTEM_AT)? {
        0x81 => Some(ApplePlatform::MacOs),
        0x82 => Some(ApplePlatform::Ios),
        0x83 => Some(ApplePlatform::TvOs),
        0x87 => Some(ApplePlatform::IosSimulator),
        0x88 => Some(ApplePlatform::TvOsSimulator),
        _ => None,
    }
}

/// Each function's bitcode, by name. The list is a count, and then per function a size and tags up
/// to `ENDT`.
fn functions(bytes: &[u8]) -> Option<SortedMap<&str, Option<&[u8]>>> {
    if !bytes.starts_with(MAGIC) {
        return None;
    }
    let mut list = bytes.get(number_at(bytes, LIST_AT)?..)?;
    let count = u32::from_le_bytes(take(&mut list)?);
    let mut functions = Vec::new();
    for _ in 0..count {
        let tags = Tags::read(&mut list)?;
        let name = str::from_utf8(tags.name?.strip_suffix(b"\0")?).ok()?;
        functions.push((name, tags.bitcode(bytes)));
    }
    Some(SortedMap::from_iter(functions))
}

/// The values of those of a function's tags that are read.
#[derive(Default)]
struct Tags<'a> {
    name: Option<&'a [u8]>,
    /// Three offsets, of which the bitcode's is the last.
    offsets: Option<&'a [u8]>,
    /// Old libraries give none.
    bitcode_size: Option<&'a [u8]>,
}

impl<'a> Tags<'a> {
    fn read(list: &mut &'a [u8]) -> Option<Self> {
        let _size = take::<4>(list)?;
        let mut tags = Self::default();
        loop {
            let tag = take(list)?;
            if tag == *b"ENDT" {
                return Some(tags);
            }
            let length = usize::from(u16::from_le_bytes(take(list)?));
            let value = list.split_off(..length)?;
            match &tag {
                b"NAME" => tags.name = Some(value),
                b"OFFT" => tags.offsets = Some(value),
                b"MDSZ" => tags.bitcode_size = Some(value),
                _ => {}
            }
        }
    }

    fn bitcode(&self, library: &'a [u8]) -> Option<&'a [u8]> {
        let all = library.get(number_at(library, BITCODE_AT)?..)?;
        let own = all.get(number_at(self.offsets?, 16)?..)?;
        match self.bitcode_size {
            Some(size) => own.get(..number_at(size, 0)?),
            None => Some(own),
        }
    }
}

fn number_at(bytes: &[u8], at: usize) -> Option<usize> {
    u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?).try_into().ok()
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use kernelsmith_model::ParameterKind;
    use kernelsmith_testing::samples::metallib;

    use super::*;

    #[test]
    fn arguments_threadgroup_memory_and_the_largest_group_come_from_the_bitcode() {
        use ParameterKind::{Constant, Global, Handle, Local};

        let library = metallib();
        let [sum] = &read(&library, Target::All).kernels[..] else { panic!() };
        let parameters = sum.parameters.iter().flatten();
        let parameters = parameters
            .map(|it| (it.name.as_deref().unwrap(), it.kind.unwrap(), it.index.unwrap(), it.size));
        let expected = [
            ("values", Global, 0, Some(4)),
            ("shape", Constant, 3, Some(24)),
            ("partial", Local, 0, Some(2)),
            ("image", Handle, 1, None),
        ];
        assert_eq!(parameters.collect::<Vec<_>>(), expected);
        let figures =
            (sum.shared_bytes, sum.parameter_bytes, sum.launch_bounds.unwrap().max_threads);
        assert_eq!(figures, (Some(16 + 10 * 32), Some(48), 128));

        let cut = read(&library[..library.len() - 1], Target::All);
        assert_eq!((cut.kernels[0].shared_bytes, cut.unread.len()), (None, 2));
    }

    #[test]
    fn a_library_that_is_cut_short_anywhere_has_unknown_kernels() {
        let list: &[u8] = b"\x01\0\0\0\x19\0\0\0NAME\x04\0sum\0TYPE\x01\0\x02ENDT";
        let bytes = [b"MTLB", &[0; 20][..], &32_u64.to_le_bytes(), list].concat();
        assert_eq!(read(&bytes, Target::All).kernels, [Kernel::named("sum", "sum")]);
        assert!((0..bytes.len()).all(|end| read(&bytes[..end], Target::All).kernels_unknown));
    }
}
