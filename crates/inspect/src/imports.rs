//! The symbols that an image uses, and that neither it nor a driver defines.

use elf::ElfBytes;
use elf::abi::STB_GLOBAL;
use elf::endian::LittleEndian;
use kernelsmith_model::SortedSet;

use crate::demangle::demangle;

pub type Elf<'a> = ElfBytes<'a, LittleEndian>;

/// `symbols`, demangled and sorted.
pub fn names(symbols: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
    let names: SortedSet<_> = symbols.map(|symbol| demangle(symbol.as_ref())).collect();
    names.into_iter().collect()
}

/// The index and the name of each undefined symbol.
pub fn undefined<'a>(elf: &Elf<'a>) -> Option<Vec<(u32, &'a str)>> {
    let (symbols, names) =
        elf.dynamic_symbol_table().ok()?.or_else(|| elf.symbol_table().ok()?)?;
    // Dynamic shared memory is an undefined symbol too, and is marked so in `st_other`.
    let imports = (0..).zip(symbols.iter()).filter(|(_, it)| {
        it.is_undefined() && it.st_bind() == STB_GLOBAL && it.st_other & 0x40 == 0
    });
    imports.map(|(index, it)| Some((index, names.get(it.st_name as usize).ok()?))).collect()
}
