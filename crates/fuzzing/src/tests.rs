//! Seeded property tests: real output of the real compilers, damaged in many ways.

use std::path::Path;
use std::{fs, panic};

use kernelsmith_backend::{Artifact, Compiled};
use kernelsmith_exec::Record;
use kernelsmith_model::{Format, Image, Kernel, Target};
use kernelsmith_testing::{declarations, samples, vendor};

use crate::READERS;

const ROUNDS: u64 = 400;

fn recorded(line: &str) -> Vec<u8> {
    vendor::run(line, "").file
}

/// The first block in this language on a page of the manual.
fn from_manual(page: &str, language: &str, nth: usize) -> Vec<u8> {
    let block = page.split(&format!("```{language}\n")).nth(nth + 1).unwrap();
    block.split("```").next().unwrap().into()
}

fn seeds(reader: &str) -> Vec<Vec<u8>> {
    let nvcc = |flags: &str| format!("nvcc -arch=sm_90 -o OUT {flags}");
    let hipcc = |flags: &str| {
        format!("hipcc -O3 --offload-arch=gfx90a -o OUT fixtures/hip/address_space.hip {flags}")
    };
    let settings = include_str!("../../../docs/settings.md");
    let policy = include_str!("../../../docs/policy.md");
    match reader {
        "ptx" => ["cuda/address_space", "cuda/calls", "rules/divergent-barrier", "threads/patterns"].map(|name| recorded(&nvcc(&format!("-ptx -lineinfo fixtures/{name}.cu")))).into(),
        "amd_ir" => ["rules/divergent-barrier", "threads/indices"].map(|name| {
            let flags = "-x hip -include hip/hip_runtime.h --cuda-device-only -S -emit-llvm -gline-tables-only";
            recorded(&format!("hipcc -O3 --offload-arch=gfx90a -o OUT {flags} fixtures/{name}.cu"))
        }).into(),
        "cubin" => vec![recorded(&nvcc("-cubin fixtures/cuda/address_space.cu")), samples::sass_listing("sm_90").0],
        "line_table" => {
            let cubin = samples::sass_listing("sm_90").0;
            let file = kernelsmith_inspect::imports::Elf::minimal_parse(&cubin).unwrap();
            let section = file.section_header_by_name(".debug_line").unwrap().unwrap();
            vec![file.section_data(&section).unwrap().0.to_vec()]
        }
        "host_binary" => {
            let of_windows = samples::host_object("x86_64-pc-windows-msvc");
            let archive = samples::archive(&[("k.o", &samples::cuda_object()), ("a name of some length.obj", &of_windows)]);
            vec![samples::cuda_object(), of_windows, archive, recorded(&hipcc("--genco"))]
        }
        "fatbin" => vec![recorded(&nvcc("-fatbin fixtures/rules/parameter-size.cu"))],
        "bundle" => {
            let plain = recorded(&hipcc("--genco"));
            vec![samples::compressed_bundle(&plain), plain]
        }
        "amd_notes" => vec![recorded(&hipcc("--genco --no-gpu-bundle-output"))],
        "amd_assembly" => vec![recorded(&hipcc("--cuda-device-only -S -gline-tables-only"))],
        "spirv" => vec![
            recorded("clang --target=spirv64 -cl-std=CL2.0 -O2 -c -o OUT fixtures/opencl/origins.cl"),
            recorded("glslc -o OUT fixtures/spirv/interface.comp"),
        ],
        "sass" => vec![samples::sass_listing("sm_90").1.into()],
        "zebin" => vec![samples::zebin("acm-g10").file],
        "metallib" => vec![samples::metallib()],
        "log" => ["-cubin -Xptxas=-v fixtures/cuda/spill.cu", "-ptx fixtures/rules/compiler-warning.cu", "--dryrun -c k.cu"]
            .map(|flags| vendor::run(&nvcc(flags), "").log.into_bytes())
            .into(),
        "depfile" => vec![b"k.o: my\\ k.cl \\\r\n C:\\a.h b$$.h\n\nb.h:\n".into()],
        "source" => vec![b"# 1 \"k.cu\"\n__global__ void k(A<int> a, int *b) { R\"x(a\n\nb)x\"; } // c\n# 3 \"caf\\303\\251.h\" 1 3\n__builtin_LINE ()\n".into()],
        "declarations" => declarations::samples(),
        "header" => vec![b"#pragma once\n#define HAS(x) __has_include(x) /* a\n*/\n#if HAS(<a.h>) || __has_include_next(\"b.h\")\n# include \\\n NAME\n#endif\n#embed \"c\"\nasm(\".incbin \\\"d\\\"\"); __TIME__\n".into()],
        "search_path" => vec![b"ignoring nonexistent directory \"/a\"\n#include \"...\" search starts here:\n q\n#include <...> search starts here:\n /b (framework directory)\nEnd of search list.\nk.cu:1: warning\n".into()],
        // The recording has no toolkit header, so a short one is put in front.
        "shards" => {
            let whole = String::from_utf8(recorded(&nvcc("-E fixtures/cuda/shards.cu"))).unwrap();
            let own = whole.rfind("\n__attribute__((device)) int total").unwrap();
            vec![format!("# 1 \"/toolkit.h\" 3\nstruct A {{ static int f() {{ static int n; }} }};\n# 1 \"k.cu\"{}", &whole[own..]).into()]
        }
        "shard_ptx" => vec![recorded(&nvcc("-ptx -lineinfo fixtures/cuda/strings.cu"))],
        "lowered" => vec![b"# 1 \"k.cu\"\n#pragma pack(1)\nunion __C1 {\nint a;};\nstatic __device__ int (*t)[2] = {1};\n__global__ void _ZN12_INTERNAL_id1kE(\nint *p){\n{ int __T1; __T2:;\n__asm(\"ld %0,\\tt;\" : \"r\" (__T1));\n}}\n".into()],
        "host_object" => ["x86_64-linux-gnu", "x86_64-pc-windows-msvc"]
            .map(samples::host_object)
            .into(),
        "policy" => vec![from_manual(settings, "toml", 0), from_manual(settings, "toml", 1), from_manual(policy, "toml", 0)],
        "baseline" => vec![from_manual(policy, "toml", 1)],
        "manifest" => vec![include_bytes!("../../../fixtures/formats/v1/kernelsmith-export/manifest.json").into()],
        "cache_entry" => {
            let image = Image::new(Target::sm(90), Format::Cubin, vec![Kernel::named("k", "k")]);
            let compiled = Compiled { artifacts: vec![Artifact { image, bytes: vec![7; 40].into() }], ..Compiled::default() };
            vec![kernelsmith_model::binary::encode(&(compiled, Record::default()))]
        }
        _ => panic!("`{reader}` has no seeds"),
    }
}

fn damaged(seed: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    const EXTREMES: &[&[u8]] = &[
        &[0xff; 8],
        &[0; 4],
        &[0xff, 0xff, 0xff, 0x7f],
        b"99999999999999999999",
        "\u{e9}\u{1f600}".as_bytes(),
        b"\n",
        b"\"",
        b"(",
        b"{",
        b"[",
    ];
    let mut bytes = seed.to_vec();
    for _ in 0..random.usize(1..6) {
        let at = random.usize(..=bytes.len());
        let end = bytes.len().min(at + random.usize(1..200));
        let extreme = EXTREMES[random.usize(..EXTREMES.len())];
        match random.u8(..12) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(at..end)),
            2 => drop(bytes.splice(at..at, bytes[at..end].repeat(random.usize(1..4)))),
            3 => drop(bytes.splice(at..at, extreme.iter().copied())),
            4..8 => bytes[at..].iter_mut().zip(extreme).for_each(|(old, new)| *old = *new),
            _ => bytes[at..].iter_mut().take(1).for_each(|byte| *byte = random.u8(..)),
        }
    }
    bytes
}

#[test]
fn no_reader_panics_on_damaged_input() {
    for (name, reader) in READERS {
        let seeds = seeds(name);
        for round in 0..ROUNDS {
            let mut random = fastrand::Rng::with_seed(round);
            let bytes = damaged(&seeds[random.usize(..seeds.len())], &mut random);
            assert!(
                panic::catch_unwind(|| reader(&bytes)).is_ok(),
                "`{name}` panicked in round {round}"
            );
        }
    }
}

#[test]
#[ignore = "only makes the first inputs for scripts/fuzz"]
fn every_reader_has_seeds_for_the_fuzzer() {
    for (name, _) in READERS {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/corpus").join(name);
        fs::create_dir_all(&folder).unwrap();
        for (number, seed) in seeds(name).iter().enumerate() {
            assert!(!seed.is_empty());
            fs::write(folder.join(format!("seed-{number}")), seed).unwrap();
        }
    }
}
