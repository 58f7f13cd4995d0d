//! What a file holds, whichever kind of file it is.

use std::io;
use std::ops::Range;

use kernelsmith_model::{Backend, Format, text};

use crate::window::{Window, damaged};
use crate::{archive, coff, elf_file, names, section};

const BITCODE: &[u8] = b"BC\xc0\xde";

#[derive(Debug, Default)]
pub struct Contents {
    /// In the order of the file.
    pub code: Vec<DeviceCode>,
    /// The objects whose device code only a linker compiles. The file itself has an empty name.
    pub uncompiled: Vec<String>,
    /// The members of a thin archive, as paths from its folder.
    pub elsewhere: Vec<String>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Object,
    Archive,
    /// A shared library or a program.
    Linked,
}

/// A fatbin, a bundle, or the one cubin or code object that a file is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceCode {
    pub backend: Backend,
    pub format: Format,
    /// Where it is in the file.
    pub range: Range<u64>,
    /// The name of its source file, without folders and extensions, if the file records that.
    pub source: Option<String>,
}

impl DeviceCode {
    pub(crate) fn new(backend: Backend, format: Format, bytes: Window<'_>) -> Self {
        Self { backend, format, range: bytes.range(), source: None }
    }
}

/// Lists the device code of an object, an archive, a shared library or a program.
pub fn list(file: Window<'_>) -> io::Result<Contents> {
    let head = file.head(coff::HEAD_BYTES)?;
    if archive::is_archive(&head) {
        return of_archive(file);
    }
    if let Some(contents) = of_object(file)? {
        return Ok(contents);
    }
    Err(damaged(match head[..] {
        [] => "it is empty",
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => {
            "it is a Mach-O file, and only ELF and COFF are read"
        }
        _ if !head.contains(&0) && head.is_ascii() => {
            "it is text, such as a linker script or a Git LFS pointer"
        }
        _ => "it is neither ELF, COFF nor an archive",
    }))
}

/// `None` if the file has none of the formats of an object.
fn of_object(file: Window<'_>) -> io::Result<Option<Contents>> {
    let head = file.head(coff::HEAD_BYTES)?;
    if head.starts_with(&elf::abi::ELFMAGIC) {
        return elf_file::list(file).map(Some);
    }
    let mut contents = Contents::default();
    if section::starts_device_code(&head) {
        contents.code = section::split(file)?;
    } else if head.starts_with(BITCODE) {
        // The names of its symbols are plain text.
        if text::find(&file.read(0, file.size)?, b"RegisterFatBinary").is_some() {
            contents.uncompiled.push(String::new());
        }
    } else {
        return coff::list(file, &head);
    }
    Ok(Some(contents))
}

fn of_archive(archive: Window<'_>) -> io::Result<Contents> {
    let mut all = Contents { kind: Kind::Archive, ..Contents::default() };
    for archive::Member { name, bytes } in archive::members(archive)? {
        let Some(bytes) = bytes else {
            all.elsewhere.push(name);
            continue;
        };
        let in_member = |why: io::Error| {
            io::Error::new(why.kind(), format!("in its member {}, {why}", name.escape_debug()))
        };
        // An archive may hold any file, as an rlib holds its metadata.
        if let Some(mut member) = of_object(bytes).map_err(in_member)? {
            member.name_after(&name);
            all.code.append(&mut member.code);
            all.uncompiled.append(&mut member.uncompiled);
        }
    }
    Ok(all)
}

impl Contents {
    /// Takes the name of an archive's `member` wherever the member itself has given none.
    pub fn name_after(&mut self, member: &str) {
        for code in &mut self.code {
            if code.source.is_none() {
                code.source = names::of_member(member);
            }
        }
        for name in &mut self.uncompiled {
            *name = member.escape_debug().to_string();
        }
    }
}
