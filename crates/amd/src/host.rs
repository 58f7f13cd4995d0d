//! The host objects and archives in which clang puts a bundle.

use std::ops::Range;

use elf::ElfBytes;
use elf::endian::AnyEndian;
use kernelsmith_containers::{Window, archive};
use kernelsmith_model::{Format, Target, text};

use crate::bundle::processor;

/// The bundle in a host object, if there is one.
pub fn bundle(object: &[u8]) -> Option<&[u8]> {
    let contents = kernelsmith_containers::list(Window::new(&object, object.len() as u64)).ok()?;
    part(object, &contents.code.iter().find(|code| code.format == Format::Bundle)?.range)
}

/// Whether an object hands device code to the runtime. One with host code only does not.
pub fn registers_device_code(object: &[u8]) -> bool {
    const FUNCTION: &[u8] = b"__hipRegisterFatBinary";
    text::find(object, FUNCTION).is_some()
}

/// The members of an `ar` archive. One that is damaged has none.
pub fn members(bytes: &[u8]) -> Vec<&[u8]> {
    let mut members = Vec::new();
    for member in archive::members(Window::new(&bytes, bytes.len() as u64)).unwrap_or_default() {
        members.extend(member.bytes.and_then(|window| part(bytes, &window.range())));
    }
    members
}

fn part<'a>(bytes: &'a [u8], range: &Range<u64>) -> Option<&'a [u8]> {
    bytes.get(range.start.try_into().ok()?..range.end.try_into().ok()?)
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
