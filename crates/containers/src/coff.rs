//! COFF objects, and the PE files that are linked from them.

use std::io;

use crate::contents::{Contents, Kind};
use crate::section;
use crate::window::{Window, damaged, little_endian, until_nul};

/// Enough to tell the kinds of file apart.
pub(crate) const HEAD_BYTES: u64 = 64;
const SECTION_BYTES: usize = 40;
/// How the class id of an object with more than 65,535 sections starts. It is what `/bigobj` makes.
const BIG_OBJECT: &[u8] = b"\xc7\xa1\xba\xd1\xee\xba\xa9\x4b";

struct Header {
    kind: Kind,
    sections_at: u64,
    section_count: u64,
    /// The table of long names follows the symbols.
    names_at: u64,
}

impl Header {
    fn read(file: Window<'_>, head: &[u8]) -> io::Result<Option<Self>> {
        match head {
            [b'M', b'Z', ..] => {
                let signature = file.number(0x3c..0x40)?;
                if file.read(signature, 4)? != b"PE\0\0" {
                    return Err(damaged("it is a DOS program"));
                }
                Self::plain(file, signature + 4, Kind::Linked).map(Some)
            }
            // x86-64, Arm64, Arm64EC and x86.
            [0x64, 0x86 | 0xaa, ..] | [0x41, 0xa6, ..] | [0x4c, 0x01, ..] => {
                Self::plain(file, 0, Kind::Object).map(Some)
            }
            [0, 0, 0xff, 0xff, ..] if head.get(12..20) == Some(BIG_OBJECT) => Ok(Some(Self {
                kind: Kind::Object,
                sections_at: 56,
                section_count: file.number(44..48)?,
                names_at: file.number(48..52)? + 20 * file.number(52..56)?,
            })),
            _ => Ok(None),
        }
    }

    fn plain(file: Window<'_>, offset: u64, kind: Kind) -> io::Result<Self> {
        let header = file.part(offset, 20)?;
        Ok(Self {
            kind,
            sections_at: offset + 20 + header.number(16..18)?,
            section_count: header.number(2..4)?,
            names_at: header.number(8..12)? + 18 * header.number(12..16)?,
        })
    }
}

/// `None` if the file, which starts with `head`, is no COFF.
pub(crate) fn list(file: Window<'_>, head: &[u8]) -> io::Result<Option<Contents>> {
    let Some(header) = Header::read(file, head)? else { return Ok(None) };
    let mut contents = Contents { kind: header.kind, ..Contents::default() };
    let table = file.read(header.sections_at, header.section_count * SECTION_BYTES as u64)?;
    let long_names = file.after(header.names_at)?;
    for entry in table.as_chunks::<SECTION_BYTES>().0 {
        let mut name = until_nul(&entry[..8]);
        if let Some(Ok(offset)) = name.strip_prefix('/').map(str::parse) {
            name = long_names.string(offset)?;
        }
        let offset = little_endian(&entry[20..24]);
        // Such a section is all zeros, and has no bytes in the file.
        if offset == 0 {
            continue;
        }
        let bytes = file.part(offset, little_endian(&entry[16..20]))?;
        if section::has_device_code(&name) {
            contents.code.append(&mut section::split(bytes)?);
        } else if section::has_uncompiled_code(&name) {
            contents.uncompiled = vec![String::new()];
        }
    }
    Ok(Some(contents))
}
