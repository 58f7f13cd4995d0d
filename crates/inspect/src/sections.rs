//! Gives a section of a 64-bit little-endian ELF object other contents.

use elf::ElfBytes;
use elf::endian::LittleEndian;
use elf::file::{Class, FileHeader};

const SECTION_HEADER_SIZE: usize = 64;

/// Appends `contents` to `file`, whose `header` this is, and points the section there. Nothing else moves.
pub fn replace(
    file: &mut Vec<u8>,
    header: &FileHeader<LittleEndian>,
    section: usize,
    contents: &[u8],
) -> Option<()> {
    file.resize(file.len().next_multiple_of(8), 0);
    let offset = file.len() as u64;
    let size = contents.len() as u64;
    let entry = usize::try_from(header.e_shoff).ok()? + section * SECTION_HEADER_SIZE;
    file.get_mut(entry + 24..entry + 32)?.copy_from_slice(&offset.to_le_bytes());
    file.get_mut(entry + 32..entry + 40)?.copy_from_slice(&size.to_le_bytes());
    file.extend_from_slice(contents);
    Some(())
}

/// `object` with `contents` in the section `name`. `None` unless that holds just the `placeholder`.
pub fn filled(object: &[u8], name: &str, placeholder: &[u8], contents: &[u8]) -> Option<Vec<u8>> {
    let elf = ElfBytes::<LittleEndian>::minimal_parse(object).ok()?;
    let section = elf.section_header_by_name(name).ok()??;
    if elf.ehdr.class != Class::ELF64 || elf.section_data(&section).ok()?.0 != placeholder {
        return None;
    }
    let index = elf.section_headers()?.iter().position(|other| other == section)?;
    let mut file = object.to_vec();
    // A tool that searches the file by magic numbers must not find the placeholder.
    let start = usize::try_from(section.sh_offset).ok()?;
    file.get_mut(start..start + placeholder.len())?.fill(0);
    replace(&mut file, &elf.ehdr, index, contents)?;
    Some(file)
}
