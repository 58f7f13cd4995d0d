//! The symbols that PTX or a cubin uses, and that neither it nor the driver defines.

use elf::abi::ET_REL;
use kernelsmith_inspect::imports::{Elf, names, undefined};

use crate::{cuda_runtime, ptx};

/// The ELF type of a cubin built with `-ewp`, whose calls may be left for the linker.
const ET_EXTENSIBLE: u16 = 0xff00;

pub fn of_ptx(module: &ptx::Module) -> Vec<String> {
    let mut symbols = Vec::new();
    for symbol in &module.imports {
        if !cuda_runtime::is_drivers(symbol) {
            symbols.push(symbol.as_str());
        }
    }
    names(symbols.into_iter())
}

/// Damage gives none: the cubin's reader reports it.
pub fn of_cubin(bytes: &[u8]) -> Vec<String> {
    let Ok(elf) = Elf::minimal_parse(bytes) else { return Vec::new() };
    // ptxas has checked the imports of a cubin that needs no link.
    if !matches!(elf.ehdr.e_type, ET_REL | ET_EXTENSIBLE) {
        return Vec::new();
    }
    let mut symbols = Vec::new();
    for import in &undefined(&elf).unwrap_or_default() {
        if !cuda_runtime::is_drivers(import.symbol) {
            symbols.push(import.symbol);
        }
    }
    names(symbols.into_iter())
}

/// Whether `bytes` are an ELF file that still has to be linked.
pub fn is_relocatable(bytes: &[u8]) -> bool {
    Elf::minimal_parse(bytes).is_ok_and(|elf| elf.ehdr.e_type == ET_REL)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ptx_imports_are_its_externs_less_shared_memory_and_what_the_driver_defines() {
        let ptx = ".version 8.0\n.extern .func  (.param .b32 r) vprintf\n(\n.param .b64 a\n);\n\
                   .extern .func _Z4helpv\n()\n;\n.extern .shared .align 16 .b8 tile[];\n\
                   .extern .global .align 4 .b8 table[16];\n// .extern .func old();\n\
                   .entry k() { .extern .func inner(); call inner; }";
        assert_eq!(of_ptx(&ptx::read(ptx, &|_| false).unwrap()), ["help()", "inner", "table"]);
    }
}
