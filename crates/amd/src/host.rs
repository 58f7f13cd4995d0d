//! The host objects and archives in which clang puts a bundle.

use elf::ElfBytes;
use elf::endian::AnyEndian;
use kernelsmith_model::{Target, text};

use crate::bundle::{MAGIC, processor};

const SECTION: &str = ".hip_fatbin";

/// The bundle in a host object, if there is one.
pub fn bundle(object: &[u8]) -> Option<&[u8]> {
    let Ok(file) = ElfBytes::<AnyEndian>::minimal_parse(object) else {
        // In COFF it is found by its magic. What follows a bundle does it no harm.
        return text::find(object, MAGIC).map(|at| &object[at..]);
    };
    let section = file.section_header_by_name(SECTION).ok()??;
    let (bytes, _) = file.section_data(&section).ok()?;
    Some(bytes)
}

/// Whether an object hands device code to the runtime. One with host code only does not.
pub fn registers_device_code(object: &[u8]) -> bool {
    const FUNCTION: &[u8] = b"__hipRegisterFatBinary";
    text::find(object, FUNCTION).is_some()
}

/// The members of an `ar` archive, up to the first that is damaged.
pub fn members(archive: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = archive.strip_prefix(b"!<arch>\n").unwrap_or_default();
    std::iter::from_fn(move || {
        let header = rest.split_off(..60)?;
        let size: usize = str::from_utf8(&header[48..58]).ok()?.trim_end().parse().ok()?;
        let member = rest.split_off(..size)?;
        // Members start at even offsets.
        rest = rest.get(size % 2..).unwrap_or_default();
        Some(member)
    })
}

/// The targets for which an object holds device code that is yet to be linked.
pub fn unlinked_targets(object: &[u8]) -> Vec<Target> {
    const PREFIX: &str = "__CLANG_OFFLOAD_BUNDLE__hip";
    let mut targets = Vec::new();
    let Ok(file) = ElfBytes::<AnyEndian>::minimal_parse(object) else { return targets };
    let Ok((Some(sections), Some(names))) = file.section_headers_with_strtab() else {
        return targets;
    };
    for section in sections {
        if let Ok(name) = names.get(section.sh_name as usize)
            && let Some(id) = name.strip_prefix(PREFIX)
            && let Some(Ok(target)) = processor(id).map(str::parse)
        {
            targets.push(target);
        }
    }
    targets
}
