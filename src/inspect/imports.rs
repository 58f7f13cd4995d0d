//! The symbols that an image uses and does not define.

use std::collections::BTreeSet;

use elf::ElfBytes;
use elf::abi::{ET_REL, SHT_RELA, STB_GLOBAL};
use elf::endian::LittleEndian;

use super::demangle::demangle;
use super::search::occurrences;
use crate::model::{Backend, Format};

/// What NVIDIA's driver defines for every module.
const CUDA_RUNTIME: &[&str] = &["vprintf", "malloc", "free", "__assertfail", "__profile"];
const CUDA_RUNTIME_PREFIXES: &[&str] =
    &["__cuda_syscall", "__nv_aligned_device_malloc", "cnp", "cudaGraph"];

/// The demangled names of the imports that no driver defines, sorted. Damage gives none: the
/// format's own reader reports it.
pub(crate) fn undefined(backend: Backend, format: Format, bytes: &[u8]) -> Vec<String> {
    let is_cuda_runtime = |symbol: &String| {
        CUDA_RUNTIME.contains(&symbol.as_str())
            || CUDA_RUNTIME_PREFIXES.iter().any(|it| symbol.starts_with(it))
    };
    let mut symbols = match format {
        // ptxas has checked the imports of a cubin that is not relocatable.
        Format::Cubin if is_relocatable(bytes) => of_elf(bytes).unwrap_or_default(),
        Format::Hsaco => of_elf(bytes).unwrap_or_default(),
        Format::Ptx => of_ptx(&String::from_utf8_lossy(bytes)).map(String::from).collect(),
        Format::Spirv => of_spirv(bytes),
        _ => Vec::new(),
    };
    symbols.retain(|symbol| match backend {
        Backend::Cuda => !is_cuda_runtime(symbol),
        // In OpenCL C only the built-in functions are overloaded, and so mangled.
        Backend::OpenCl if symbol.starts_with("_Z") => false,
        _ => !symbol.contains("__spirv_") && !symbol.starts_with("llvm."),
    });
    let mut names: Vec<_> = symbols.iter().map(|symbol| demangle(symbol)).collect();
    names.sort();
    names.dedup();
    names
}

/// Whether `bytes` are an ELF file that still has to be linked.
pub(crate) fn is_relocatable(bytes: &[u8]) -> bool {
    ElfBytes::<LittleEndian>::minimal_parse(bytes).is_ok_and(|elf| elf.ehdr.e_type == ET_REL)
}

fn of_elf(bytes: &[u8]) -> Option<Vec<String>> {
    let elf = ElfBytes::<LittleEndian>::minimal_parse(bytes).ok()?;
    let (symbols, names) =
        elf.dynamic_symbol_table().ok()?.or_else(|| elf.symbol_table().ok()?)?;
    // A loader resolves only what a relocation names. LLVM leaves some shared arrays undefined.
    let tables = elf.section_headers()?.iter().filter(|section| section.sh_type == SHT_RELA);
    let relocations = tables.filter_map(|table| elf.section_data_as_relas(&table).ok()).flatten();
    let relocated: BTreeSet<_> = relocations.map(|relocation| relocation.r_sym).collect();
    let is_needed = |index| elf.ehdr.e_type == ET_REL || relocated.contains(&index);
    // Dynamic shared memory is an undefined symbol too, and is marked so in `st_other`.
    let is_import = |it: &elf::symbol::Symbol| {
        it.is_undefined() && it.st_bind() == STB_GLOBAL && it.st_other & 0x40 == 0
    };
    (0..)
        .zip(symbols.iter())
        .filter(|(index, symbol)| is_import(symbol) && is_needed(*index))
        .map(|(_, it)| names.get(it.st_name as usize).ok().map(String::from))
        .collect()
}

/// The symbol of each `.extern` function and variable, other than dynamic shared memory.
pub(crate) fn of_ptx(ptx: &str) -> impl Iterator<Item = &str> {
    occurrences(ptx, ".extern", 'x').filter_map(|at| {
        let declaration = ptx[at..].split(';').next()?;
        if ptx[..at].rsplit('\n').next()?.contains("//") || declaration.contains(".shared") {
            return None;
        }
        // A function's result stands in parentheses before its name.
        let rest = match declaration.split_once(".func").map(|(_, rest)| rest.trim_start()) {
            Some(rest) if rest.starts_with('(') => rest.split_once(')')?.1,
            _ => declaration,
        };
        let mut words = rest.split(|c: char| c.is_whitespace() || "([".contains(c));
        words.find(|word| word.starts_with(|c: char| c.is_ascii_alphabetic() || "_$%".contains(c)))
    })
}

/// The functions and variables that are decorated as imports, less the built-in variables.
fn of_spirv(bytes: &[u8]) -> Vec<String> {
    const HEADER_WORDS: usize = 5;
    const OP_DECORATE: u32 = 71;
    const BUILT_IN: u32 = 11;
    const LINKAGE_ATTRIBUTES: u32 = 41;
    const IMPORT: u32 = 1;

    let words: Vec<_> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let (mut rest, mut imports, mut built_in) =
        (words.get(HEADER_WORDS..).unwrap_or_default(), Vec::new(), Vec::new());
    while let Some(instruction) =
        rest.first().and_then(|first| rest.split_off(..(*first as usize >> 16).max(1)))
    {
        match (instruction[0] & 0xffff, &instruction[1..]) {
            (OP_DECORATE, [id, BUILT_IN, ..]) => built_in.push(id),
            (OP_DECORATE, [id, LINKAGE_ATTRIBUTES, name @ .., IMPORT]) => imports.push((id, name)),
            _ => {}
        }
    }
    let text = |name: &[u32]| {
        crate::files::text(
            name.iter().flat_map(|it| it.to_le_bytes()).take_while(|it| *it != 0).collect(),
        )
    };
    imports
        .into_iter()
        .filter(|(id, _)| !built_in.contains(id))
        .map(|(_, name)| text(name))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inspect::vendor;

    #[test]
    fn ptx_imports_are_its_externs_less_shared_memory_and_what_the_driver_defines() {
        let ptx = ".extern .func  (.param .b32 r) vprintf\n(\n.param .b64 a\n);\n\
                   .extern .func _Z4helpv\n()\n;\n.extern .shared .align 16 .b8 tile[];\n\
                   .extern .global .align 4 .b8 table[16];\n// .extern .func old();\n";
        assert_eq!(undefined(Backend::Cuda, Format::Ptx, ptx.as_bytes()), ["help()", "table"]);
    }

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
        let elf = ElfBytes::<LittleEndian>::minimal_parse(&object).unwrap();
        let (symbols, _) = elf.dynamic_symbol_table().unwrap().unwrap();
        assert_eq!(symbols.iter().skip(1).filter(elf::symbol::Symbol::is_undefined).count(), 2);
        assert_eq!(undefined(Backend::Hip, Format::Hsaco, &object), ["elsewhere"]);
    }
}
