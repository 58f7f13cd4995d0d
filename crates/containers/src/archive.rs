//! `ar` archives, as GNU, BSD and Microsoft write them.
//!
//! After the magic, each member has a header of text with its name and its size. A longer name is in
//! the member `//`, or for BSD before the member's bytes.

use std::io;

use crate::window::{Window, damaged, until_nul};

const MAGIC: &[u8] = b"!<arch>\n";
/// A thin archive has only the paths of its members.
const THIN_MAGIC: &[u8] = b"!<thin>\n";
const HEADER_BYTES: u64 = 60;

pub struct Member<'a> {
    pub name: String,
    /// `None` in a thin archive, where `name` is a path from the archive's folder.
    pub bytes: Option<Window<'a>>,
}

pub(crate) fn is_archive(head: &[u8]) -> bool {
    head.starts_with(MAGIC) || head.starts_with(THIN_MAGIC)
}

/// The members, without the archive's own tables.
pub fn members(archive: Window<'_>) -> io::Result<Vec<Member<'_>>> {
    let magic = archive.head(MAGIC.len() as u64)?;
    if !is_archive(&magic) {
        return Err(damaged("it is no archive"));
    }
    let mut members = Vec::new();
    let mut long_names = Vec::new();
    let mut offset = MAGIC.len() as u64;
    while offset < archive.size {
        let header = archive.read(offset, HEADER_BYTES)?;
        offset += HEADER_BYTES;
        let name = String::from_utf8_lossy(header[..16].trim_ascii_end());
        let size = match decimal(&String::from_utf8_lossy(&header[48..58])) {
            Some(size) if header.ends_with(b"`\n") => size,
            _ => return Err(damaged("the header of a member is garbled")),
        };
        let long_name = name.strip_prefix('/').and_then(decimal);
        let is_table = name.starts_with('/') && long_name.is_none();
        let mut bytes = None;
        if is_table || magic == MAGIC {
            bytes = Some(archive.part(offset, size)?);
            offset += size.next_multiple_of(2);
        }

        match (bytes, long_name, name.strip_prefix("#1/").and_then(decimal)) {
            (Some(table), ..) if name == "//" => long_names = table.read(0, size)?,
            _ if is_table => {}
            (_, Some(at), _) => members.push(Member { name: name_at(&long_names, at)?, bytes }),
            (Some(bytes), _, Some(length)) => {
                let name = until_nul(&bytes.read(0, length)?);
                members.push(Member { name, bytes: Some(bytes.after(length)?) });
            }
            _ => members.push(Member { name: name.trim_end_matches('/').to_owned(), bytes }),
        }
    }
    Ok(members)
}

fn decimal(field: &str) -> Option<u64> {
    field.trim_end().parse().ok()
}

/// GNU ends a name with `/` and a line feed, and Microsoft with a NUL.
fn name_at(long_names: &[u8], offset: u64) -> io::Result<String> {
    const LONGEST: usize = 4096;
    let Some(rest) = usize::try_from(offset).ok().and_then(|at| long_names.get(at..)) else {
        return Err(damaged("the name of a member is missing"));
    };
    let rest = &rest[..rest.len().min(LONGEST)];
    let line = rest.split(|&byte| byte == b'\n').next().unwrap_or_default();
    Ok(until_nul(line).trim_end_matches('/').to_owned())
}
