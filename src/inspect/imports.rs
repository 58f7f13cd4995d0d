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

/// How the families of OpenCL's built-in functions start, the vendors' included.
const OPENCL_PREFIXES: &str = "__ amd_ arm_ async_work_group_ atom_ atomic_ bitfield_ clock_read_ \
    convert_ dot_4x8 dot_acc_ get_enqueued_ get_global_ get_image_ get_kernel_ get_local_ \
    get_max_sub_group_ get_num_ get_pipe_ get_sub_group_ half_ img_ intel_ native_ ndrange_ qcom_ \
    read_image sub_group_ vload vstore work_group_ write_image";
/// OpenCL's other built-in functions.
const OPENCL_FUNCTIONS: &str = "abs abs_diff acos acosh acospi add_sat all any asin asinh asinpi \
    atan atan2 atan2pi atanh atanpi barrier bit_reverse bitselect capture_event_profiling_info cbrt \
    ceil clamp clz copysign cos cosh cospi create_user_event cross ctz degrees distance dot \
    enqueue_marker erf erfc exp exp10 exp2 expm1 fabs fast_distance fast_length fast_normalize fdim \
    floor fma fmax fmin fmod fract frexp get_default_queue get_fence get_group_id get_work_dim hadd \
    hypot ilogb is_valid_event is_valid_reserve_id isequal isfinite isgreater isgreaterequal isinf \
    isless islessequal islessgreater isnan isnormal isnotequal isordered isunordered ldexp length \
    lgamma lgamma_r log log10 log1p log2 logb mad mad24 mad_hi mad_sat max maxmag mem_fence min \
    minmag mix modf mul24 mul_hi nan nextafter normalize popcount pow pown powr prefetch printf \
    radians read_mem_fence release_event remainder remquo retain_event rhadd rint rootn rotate round \
    rsqrt select set_user_event_status shuffle shuffle2 sign signbit sin sincos sinh sinpi \
    smoothstep sqrt step sub_sat tan tanh tanpi tgamma trunc upsample wait_group_events \
    write_mem_fence";

/// The ELF type of a cubin built with `-ewp`, whose calls may be left for the linker.
const ET_EXTENSIBLE: u16 = 0xff00;

/// The demangled names of the imports that no driver defines, sorted. Damage gives none: the
/// format's own reader reports it.
pub(crate) fn undefined(backend: Backend, format: Format, bytes: &[u8]) -> Vec<String> {
    let is_cuda_runtime = |symbol: &String| {
        CUDA_RUNTIME.contains(&symbol.as_str())
            || CUDA_RUNTIME_PREFIXES.iter().any(|it| symbol.starts_with(it))
    };
    let mut symbols = match format {
        // ptxas has checked the imports of a cubin that needs no link.
        Format::Cubin if matches!(elf_type(bytes), Some(ET_REL | ET_EXTENSIBLE)) => {
            of_elf(bytes).unwrap_or_default()
        }
        Format::Hsaco => of_elf(bytes).unwrap_or_default(),
        Format::Ptx => of_ptx(&String::from_utf8_lossy(bytes)).map(String::from).collect(),
        Format::Spirv => of_spirv(bytes),
        _ => Vec::new(),
    };
    symbols.retain(|symbol| match backend {
        Backend::Cuda => !is_cuda_runtime(symbol),
        Backend::OpenCl if is_opencl_built_in(symbol) => false,
        _ => !symbol.contains("__spirv_") && !symbol.starts_with("llvm."),
    });
    let mut names: Vec<_> = symbols.iter().map(|symbol| demangle(symbol)).collect();
    names.sort();
    names.dedup();
    names
}

/// The built-in functions are overloaded, and so mangled, and are in no namespace.
fn is_opencl_built_in(symbol: &str) -> bool {
    // The demangler does not know all of OpenCL's parameter types, so read only the name.
    let name = symbol.strip_prefix("_Z").and_then(|rest| {
        let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        rest.get(..length.parse().ok()?)
    });
    name.is_some_and(|name| {
        OPENCL_FUNCTIONS.split(' ').any(|it| it == name)
            || OPENCL_PREFIXES.split(' ').any(|it| name.starts_with(it))
    })
}

/// Whether `bytes` are an ELF file that still has to be linked.
pub(crate) fn is_relocatable(bytes: &[u8]) -> bool {
    elf_type(bytes) == Some(ET_REL)
}

fn elf_type(bytes: &[u8]) -> Option<u16> {
    Some(ElfBytes::<LittleEndian>::minimal_parse(bytes).ok()?.ehdr.e_type)
}

fn of_elf(bytes: &[u8]) -> Option<Vec<String>> {
    let elf = ElfBytes::<LittleEndian>::minimal_parse(bytes).ok()?;
    let (symbols, names) =
        elf.dynamic_symbol_table().ok()?.or_else(|| elf.symbol_table().ok()?)?;
    // A loader resolves only what a relocation names. LLVM leaves some shared arrays undefined.
    let tables = elf.section_headers()?.iter().filter(|section| section.sh_type == SHT_RELA);
    let relocations = tables.filter_map(|table| elf.section_data_as_relas(&table).ok()).flatten();
    let relocated: BTreeSet<_> = relocations.map(|relocation| relocation.r_sym).collect();
    let is_needed =
        |index| matches!(elf.ehdr.e_type, ET_REL | ET_EXTENSIBLE) || relocated.contains(&index);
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

    #[test]
    fn a_mangled_name_is_built_into_opencl_only_if_the_language_or_a_vendor_has_it() {
        for symbol in
            ["_Z3dotDv4_fS_", "_Z20sub_group_reduce_addDh", "_Z26qcom_sub_group_shuffle_xorfj"]
        {
            assert!(is_opencl_built_in(symbol), "{symbol}");
        }
        for symbol in ["_Z6helperf", "_Z10get_weighti", "_ZN2ns3dotEf", "_Z4dotsf", "dot", "_Z9dot"]
        {
            assert!(!is_opencl_built_in(symbol), "{symbol}");
        }
    }
}
