//! The symbols that an image uses, and that neither it nor a driver defines.

use elf::ElfBytes;
use elf::abi::STB_GLOBAL;
use elf::endian::LittleEndian;
use kernelsmith_model::SortedSet;

use crate::demangle::demangle;

pub type Elf<'a> = ElfBytes<'a, LittleEndian>;

/// `symbols`, demangled and sorted.
pub fn names(symbols: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut names = Vec::new();
    for symbol in symbols {
        names.push(demangle(symbol.as_ref()));
    }
    SortedSet::from_iter(names).into_vec()
}

/// A symbol that an ELF file leaves undefined.
pub struct Undefined<'a> {
    /// In the symbol table.
    pub index: usize,
    pub symbol: &'a str,
}

/// `None` if the file has no symbol table, or a damaged one.
pub fn undefined<'a>(elf: &Elf<'a>) -> Option<Vec<Undefined<'a>>> {
    /// Dynamic shared memory is an undefined symbol too, and has this bit in `st_other`.
    const SHARED: u8 = 0x40;
    let (entries, names) = match elf.dynamic_symbol_table().ok()? {
        Some(table) => table,
        None => elf.symbol_table().ok()??,
    };
    let mut undefined = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        if entry.is_undefined() && entry.st_bind() == STB_GLOBAL && entry.st_other & SHARED == 0 {
            undefined.push(Undefined { index, symbol: names.get(entry.st_name as usize).ok()? });
        }
    }
    Some(undefined)
}
