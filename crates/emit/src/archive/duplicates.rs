//! Refuses a symbol that two modules or two crates define.
//!
//! A linker takes the first definition that it finds in an archive, and never looks at the others. So
//! the modules of one build are compared here. For other crates, a small object with a *claim* for each
//! symbol is always linked, and the linker refuses two claims of one name.

use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{Error, ErrorCode, Result, SortedMap};

use super::HostObject;
use super::private_symbols::ONE_PER_BUILD;
use crate::archive::host_symbols::{self, ObjectFormat};

/// Starts a claim's name, which is all that the linker's error shows.
const PREFIX: &str = "kernelsmith.defined_in_two_crates.";
const HELP: &str = "the linker would take one for both: give each its own name, with a macro in the \
                    case of variants, or make it `static` if no other file uses it";

/// An absolute symbol. Linkers take two of one name and value for one, as when a crate is linked twice.
struct Claim {
    name: String,
    /// From the digest of the object that has the definition.
    value: u32,
}

/// The object with the claims of `objects`. `None` if they define nothing that can be read.
pub(super) fn claims(objects: &[HostObject<'_>]) -> Result<Option<Vec<u8>>> {
    let mut format = None;
    let mut claims = Vec::new();
    let mut definers = SortedMap::new();
    let mut errors = Vec::new();
    for object in objects {
        let Some(definitions) = host_symbols::read(object.bytes) else { continue };
        format = Some(definitions.format);
        let value = object.digest.short();
        for symbol in definitions.symbols {
            if ONE_PER_BUILD.contains(&symbol.as_str()) {
                continue;
            }
            claims.push(Claim { name: format!("{PREFIX}{symbol}"), value });
            if let Some(first) = definers.insert(symbol.clone(), &object.title) {
                let title = format!(
                    "`{}` is defined by {first} and by {}",
                    demangle(&symbol),
                    object.title
                );
                errors.push(Error::new(ErrorCode::BadSource, title).help(HELP));
            }
        }
    }
    Error::all(errors)?;
    Ok(match format {
        _ if claims.is_empty() => None,
        Some(ObjectFormat::Elf { machine, flags }) => Some(elf_object(machine, flags, &claims)),
        Some(ObjectFormat::Coff { machine }) => Some(coff_object(machine, &claims)),
        None => None,
    })
}

fn offset(bytes: &[u8]) -> [u8; 4] {
    u32::try_from(bytes.len()).unwrap_or(u32::MAX).to_le_bytes()
}

fn elf_object(machine: u16, flags: u32, claims: &[Claim]) -> Vec<u8> {
    use elf::abi::{
        ET_REL, SHN_ABS, SHT_NULL, SHT_PROGBITS, SHT_STRTAB, SHT_SYMTAB, STB_GLOBAL, STV_HIDDEN,
    };
    const HEADER_SIZE: u16 = 64;
    const SYMBOL_SIZE: usize = 24;
    const STRINGS_INDEX: u16 = 2;

    // Without the empty note, a linker would make the program's stack executable.
    let mut strings = b"\0.symtab\0.strtab\0.note.GNU-stack\0".to_vec();
    let mut symbols = vec![0; SYMBOL_SIZE];
    for claim in claims {
        symbols.extend(offset(&strings));
        symbols.extend([STB_GLOBAL << 4, STV_HIDDEN]);
        symbols.extend(SHN_ABS.to_le_bytes());
        symbols.extend(u64::from(claim.value).to_le_bytes());
        symbols.extend(0_u64.to_le_bytes());
        strings.extend(claim.name.bytes().chain([0]));
    }
    let sections: [(u32, u32, &[u8]); 4] = [
        (0, SHT_NULL, &[]),
        (1, SHT_SYMTAB, &symbols),
        (9, SHT_STRTAB, &strings),
        (17, SHT_PROGBITS, &[]),
    ];

    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file.extend(ET_REL.to_le_bytes());
    file.extend(machine.to_le_bytes());
    file.extend(1_u32.to_le_bytes());
    // There is no entry point and no program header, and the sections' headers follow this one.
    file.extend([0, 0, u64::from(HEADER_SIZE)].map(u64::to_le_bytes).concat());
    file.extend(flags.to_le_bytes());
    file.extend([HEADER_SIZE, 0, 0, HEADER_SIZE, 4, STRINGS_INDEX].map(u16::to_le_bytes).concat());

    let mut start = usize::from(HEADER_SIZE) * (1 + sections.len());
    for (name, kind, contents) in sections {
        let place = if kind == SHT_NULL { 0 } else { start };
        file.extend([name, kind].map(u32::to_le_bytes).concat());
        file.extend([0, 0, place as u64, contents.len() as u64].map(u64::to_le_bytes).concat());
        if kind == SHT_SYMTAB {
            // The table of its names, its first global symbol, its alignment and an entry's size.
            file.extend([u32::from(STRINGS_INDEX), 1].map(u32::to_le_bytes).concat());
            file.extend([8, SYMBOL_SIZE as u64].map(u64::to_le_bytes).concat());
        } else {
            file.extend([0; 24]);
        }
        start += contents.len();
    }
    file.extend(symbols);
    file.extend(strings);
    file
}

fn coff_object(machine: u16, claims: &[Claim]) -> Vec<u8> {
    const HEADER_SIZE: u32 = 20;
    const ABSOLUTE: i16 = -1;
    const EXTERNAL: u8 = 2;

    // There are no sections, no date and no optional header.
    let mut file = machine.to_le_bytes().to_vec();
    file.extend([0; 6]);
    file.extend(HEADER_SIZE.to_le_bytes());
    file.extend(u32::try_from(claims.len()).unwrap_or(u32::MAX).to_le_bytes());
    file.extend([0; 4]);

    // The table of names starts with its own size.
    let mut strings = vec![0; 4];
    for claim in claims {
        file.extend([0; 4]);
        file.extend(offset(&strings));
        file.extend(claim.value.to_le_bytes());
        file.extend(ABSOLUTE.to_le_bytes());
        file.extend([0, 0, EXTERNAL, 0]);
        strings.extend(claim.name.bytes().chain([0]));
    }
    file.extend(offset(&strings));
    file.extend(&strings[4..]);
    file
}

#[cfg(test)]
mod tests {
    use kernelsmith_testing::vendor;

    use super::*;

    #[test]
    fn llvm_reads_the_claims_for_windows_as_absolute_symbols() {
        let claims = [Claim { name: format!("{PREFIX}launch"), value: 0x1234 }];
        let table = vendor::run("llvm-objdump --syms IN", coff_object(0x8664, &claims)).log;
        let symbol = table.lines().find(|line| line.ends_with(&claims[0].name)).expect(&table);
        assert!(symbol.contains("(sec -1)") && symbol.contains("0x00001234"), "{symbol}");
    }
}
