//! The symbols that a code object uses and does not define.

use elf::abi::SHT_RELA;
use kernelsmith_inspect::imports::{Elf, names, undefined};
use kernelsmith_model::SortedSet;

/// Damage gives none: the code object's reader reports it.
pub(crate) fn of_code_object(bytes: &[u8]) -> Vec<String> {
    let Ok(elf) = Elf::minimal_parse(bytes) else { return Vec::new() };
    // A loader resolves only what a relocation names. LLVM leaves some shared arrays undefined.
    let relocated = relocated_symbols(&elf);
    let mut symbols = Vec::new();
    for import in &undefined(&elf).unwrap_or_default() {
        if relocated.contains(&import.index) {
            symbols.push(import.symbol);
        }
    }
    names(symbols.into_iter())
}

/// The index of each symbol that a relocation names.
fn relocated_symbols(elf: &Elf<'_>) -> SortedSet<usize> {
    let Some(sections) = elf.section_headers() else { return SortedSet::new() };
    let mut indices = Vec::new();
    for section in sections {
        if section.sh_type == SHT_RELA
            && let Ok(relocations) = elf.section_data_as_relas(&section)
        {
            for relocation in relocations {
                indices.push(relocation.r_sym as usize);
            }
        }
    }
    SortedSet::from_iter(indices)
}

#[cfg(test)]
mod tests {
    use kernelsmith_testing::vendor;

    use super::*;

    #[test]
    fn an_amd_code_object_imports_only_what_a_relocation_names() {
        let source = r#"
            extern "C" __attribute__((device, visibility("default"))) int elsewhere(int);
            extern "C" __attribute__((global)) void k(int k) {
                __attribute__((shared)) int tile[64];
                volatile unsigned long at = (unsigned long)tile >> 2;
                unsigned long all[4];
                for (int i = 0; i < 4; i++) all[i] = (unsigned long)(tile + i * i);
                *(int*)all[k & 3] = elsewhere(k);
                *(int*)(at << 2) = 2;
            }"#;
        let line = "hipcc -O3 --offload-arch=gfx90a --genco --no-gpu-bundle-output -x hip IN -o OUT \
                    -Xoffload-linker --unresolved-symbols=ignore-all";
        let object = vendor::run(line, source).file;
        let elf = Elf::minimal_parse(&object).unwrap();
        let (symbols, _) = elf.dynamic_symbol_table().unwrap().unwrap();
        assert_eq!(symbols.iter().skip(1).filter(elf::symbol::Symbol::is_undefined).count(), 2);
        assert_eq!(of_code_object(&object), ["elsewhere"]);
    }
}
