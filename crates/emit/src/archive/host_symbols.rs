//! The symbols that an object for the host defines, and that no other object may define.

use std::collections::HashSet;

use elf::ElfBytes;
use elf::abi::{SHN_COMMON, SHN_UNDEF, STB_GLOBAL};
use elf::endian::AnyEndian;

/// The format of an object, with what a linker needs to be equal among all its inputs.
pub(super) enum ObjectFormat {
    /// For a 64-bit processor that is little-endian.
    Elf {
        machine: u16,
        flags: u32,
    },
    Coff {
        machine: u16,
    },
}

pub(super) struct Definitions {
    pub format: ObjectFormat,
    /// Without weak symbols and inline functions, of which the linker keeps any one.
    pub symbols: Vec<String>,
}

/// `None` for an object in another format, such as LLVM's bitcode.
pub(super) fn read(object: &[u8]) -> Option<Definitions> {
    if object.starts_with(b"\x7fELF\x02\x01") { of_elf(object) } else { of_coff(object) }
}

fn of_elf(object: &[u8]) -> Option<Definitions> {
    let elf = ElfBytes::<AnyEndian>::minimal_parse(object).ok()?;
    let (table, names) = elf.symbol_table().ok()??;
    let mut symbols = Vec::new();
    for symbol in table {
        if symbol.st_bind() == STB_GLOBAL && !matches!(symbol.st_shndx, SHN_UNDEF | SHN_COMMON) {
            symbols.push(names.get(symbol.st_name as usize).ok()?.to_owned());
        }
    }
    let format = ObjectFormat::Elf { machine: elf.ehdr.e_machine, flags: elf.ehdr.e_flags };
    Some(Definitions { format, symbols })
}

const AMD64: u16 = 0x8664;
const ARM64: u16 = 0xaa64;
const EXTERNAL: u8 = 2;
const STATIC: u8 = 3;
/// The kinds of COMDAT section from this one on may be in several objects.
const SELECT_ANY: u8 = 2;

/// Where the fields of a COFF file are. `/bigobj` widens a symbol's section number by two bytes.
struct CoffLayout {
    machine: usize,
    symbol_table: usize,
    symbol_size: usize,
}

fn of_coff(object: &[u8]) -> Option<Definitions> {
    let layout = match object {
        [0, 0, 0xff, 0xff, ..] => CoffLayout { machine: 6, symbol_table: 48, symbol_size: 20 },
        _ => CoffLayout { machine: 0, symbol_table: 8, symbol_size: 18 },
    };
    let machine = u16::from_le_bytes(*object.get(layout.machine..)?.first_chunk()?);
    if !matches!(machine, AMD64 | ARM64) {
        return None;
    }
    let count = word(object, layout.symbol_table + 4)?;
    let (table, strings) = object
        .get(word(object, layout.symbol_table)?..)?
        .split_at_checked(count.checked_mul(layout.symbol_size)?)?;

    let mut symbols = Vec::new();
    let mut shared_sections = HashSet::new();
    let record =
        |index: usize| table.get(index * layout.symbol_size..(index + 1) * layout.symbol_size);
    let mut index = 0;
    while let Some([head @ .., _, _, class, auxiliary_count]) = record(index) {
        let section = &head[12..];
        // A section's own symbol comes before those in it, and its auxiliary record has the kind.
        if *class == STATIC
            && *auxiliary_count > 0
            && record(index + 1).is_some_and(|auxiliary| auxiliary[14] >= SELECT_ANY)
        {
            shared_sections.insert(section);
        }
        let is_defined = section.iter().any(|byte| *byte != 0);
        if *class == EXTERNAL && is_defined && !shared_sections.contains(section) {
            symbols.push(coff_name(head, strings)?);
        }
        index += 1 + usize::from(*auxiliary_count);
    }
    Some(Definitions { format: ObjectFormat::Coff { machine }, symbols })
}

/// A name of up to eight bytes is in the symbol's record. For a longer one, that has a zero and an
/// offset into `strings`.
fn coff_name(record: &[u8], strings: &[u8]) -> Option<String> {
    let name = if word(record, 0)? == 0 { strings.get(word(record, 4)?..)? } else { &record[..8] };
    let end = name.iter().position(|byte| *byte == 0).unwrap_or(name.len());
    Some(String::from_utf8_lossy(&name[..end]).into_owned())
}

fn word(bytes: &[u8], at: usize) -> Option<usize> {
    u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?).try_into().ok()
}

#[cfg(test)]
mod tests {
    use kernelsmith_testing::samples::host_object;

    use super::*;

    #[test]
    fn only_what_one_object_alone_may_define_is_listed() {
        for target in ["x86_64-linux-gnu", "x86_64-pc-windows-msvc"] {
            let mut symbols = read(&host_object(target)).unwrap().symbols;
            symbols.sort();
            assert_eq!(symbols, ["a_launcher", "count"], "{target}");
        }
    }
}
