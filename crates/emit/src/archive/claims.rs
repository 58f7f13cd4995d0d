//! Writes an object that has nothing but absolute symbols.

use elf::abi::{
    ET_REL, SHN_ABS, SHT_NULL, SHT_PROGBITS, SHT_STRTAB, SHT_SYMTAB, STB_GLOBAL, STV_HIDDEN,
};

/// An absolute symbol. Linkers take two of one name and value for one, as when a crate is linked twice.
pub(super) struct Claim {
    pub name: String,
    /// From the digest of the object that has the definition.
    pub value: u32,
}

/// Bytes that grow by little-endian fields.
struct Fields(Vec<u8>);

impl Fields {
    fn bytes(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn u16(&mut self, value: u16) {
        self.bytes(&value.to_le_bytes());
    }

    fn u32(&mut self, value: u32) {
        self.bytes(&value.to_le_bytes());
    }

    fn u64(&mut self, value: u64) {
        self.bytes(&value.to_le_bytes());
    }

    fn c_string(&mut self, text: &str) {
        self.bytes(text.as_bytes());
        self.0.push(0);
    }

    /// The offset of the next field.
    fn offset(&self) -> u32 {
        u32::try_from(self.0.len()).unwrap_or(u32::MAX)
    }
}

struct Section<'a> {
    /// The offset of its name in the table of strings.
    name: u32,
    kind: u32,
    contents: &'a [u8],
}

pub(super) fn elf_object(machine: u16, flags: u32, claims: &[Claim]) -> Vec<u8> {
    /// Of the file's header, and of a section's.
    const HEADER_SIZE: u16 = 64;
    const SYMBOL_SIZE: usize = 24;
    const SECTION_COUNT: u16 = 4;
    const STRINGS_INDEX: u16 = 2;

    // Without the empty note, a linker would make the program's stack executable.
    let mut strings = Fields(b"\0.symtab\0.strtab\0.note.GNU-stack\0".to_vec());
    let mut symbols = Fields(vec![0; SYMBOL_SIZE]);
    for claim in claims {
        symbols.u32(strings.offset());
        symbols.bytes(&[STB_GLOBAL << 4, STV_HIDDEN]);
        symbols.u16(SHN_ABS);
        symbols.u64(claim.value.into());
        symbols.u64(0); // st_size
        strings.c_string(&claim.name);
    }
    let sections: [Section<'_>; SECTION_COUNT as usize] = [
        Section { name: 0, kind: SHT_NULL, contents: &[] },
        Section { name: 1, kind: SHT_SYMTAB, contents: &symbols.0 },
        Section { name: 9, kind: SHT_STRTAB, contents: &strings.0 },
        Section { name: 17, kind: SHT_PROGBITS, contents: &[] },
    ];

    let mut file = Fields(b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec());
    file.u16(ET_REL);
    file.u16(machine);
    file.u32(1); // e_version
    file.u64(0); // e_entry
    file.u64(0); // e_phoff
    file.u64(HEADER_SIZE.into()); // e_shoff
    file.u32(flags);
    file.u16(HEADER_SIZE); // e_ehsize
    file.u16(0); // e_phentsize
    file.u16(0); // e_phnum
    file.u16(HEADER_SIZE); // e_shentsize
    file.u16(SECTION_COUNT);
    file.u16(STRINGS_INDEX);

    let mut start = u64::from(HEADER_SIZE * (1 + SECTION_COUNT));
    for section in &sections {
        let size = section.contents.len() as u64;
        file.u32(section.name);
        file.u32(section.kind);
        file.u64(0); // sh_flags
        file.u64(0); // sh_addr
        file.u64(if section.kind == SHT_NULL { 0 } else { start });
        file.u64(size);
        if section.kind == SHT_SYMTAB {
            file.u32(STRINGS_INDEX.into()); // sh_link
            file.u32(1); // sh_info: the first global symbol
            file.u64(8); // sh_addralign
            file.u64(SYMBOL_SIZE as u64);
        } else {
            file.bytes(&[0; 24]);
        }
        start += size;
    }
    file.bytes(&symbols.0);
    file.bytes(&strings.0);
    file.0
}

pub(super) fn coff_object(machine: u16, claims: &[Claim]) -> Vec<u8> {
    const HEADER_SIZE: u32 = 20;
    const ABSOLUTE: u16 = 0xffff;
    const EXTERNAL: u8 = 2;

    let mut file = Fields(Vec::new());
    file.u16(machine);
    file.u16(0); // NumberOfSections
    file.u32(0); // TimeDateStamp
    file.u32(HEADER_SIZE); // PointerToSymbolTable
    file.u32(u32::try_from(claims.len()).unwrap_or(u32::MAX));
    file.u16(0); // SizeOfOptionalHeader
    file.u16(0); // Characteristics

    // The table of names starts with its own size.
    let mut strings = Fields(vec![0; 4]);
    for claim in claims {
        file.u32(0); // The name is in that table.
        file.u32(strings.offset());
        file.u32(claim.value);
        file.u16(ABSOLUTE);
        file.u16(0); // Type
        file.bytes(&[EXTERNAL, 0]);
        strings.c_string(&claim.name);
    }
    file.u32(strings.offset());
    file.bytes(&strings.0[4..]);
    file.0
}

#[cfg(test)]
mod tests {
    use kernelsmith_testing::vendor;

    use super::*;

    #[test]
    fn llvm_reads_the_claims_for_windows_as_absolute_symbols() {
        let claims =
            [Claim { name: "kernelsmith.defined_in_two_crates.launch".into(), value: 0x1234 }];
        let table = vendor::run("llvm-objdump --syms IN", coff_object(0x8664, &claims)).log;
        let symbol = table.lines().find(|line| line.ends_with(&claims[0].name)).expect(&table);
        assert!(symbol.contains("(sec -1)") && symbol.contains("0x00001234"), "{symbol}");
    }
}
