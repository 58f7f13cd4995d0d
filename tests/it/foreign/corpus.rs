//! Other people's builds, against the figures of NVIDIA's own tools.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use kernelsmith::Report;
use kernelsmith::report::Figure;
use serde_json::Value;

use super::{listing, logged, sizes};
use crate::support::{Project, crate_source, variable};

fn from_scripts(name: &str) -> String {
    variable(name).expect("it is set: run this with scripts/corpus").into_string().unwrap()
}

#[test]
#[ignore = "reads 456 MB: run it with scripts/corpus"]
fn every_kernel_of_pytorch_has_cuobjdump_s_registers_stack_and_shared_memory() {
    let project = Project::new();
    let library = from_scripts("LIBTORCH_CUDA");
    let usage = project.shell(&format!("cuobjdump -res-usage '{library}'"));
    let mut theirs = Vec::new();
    for part in usage.split("\narch = ").skip(1) {
        let target = part.lines().next().unwrap();
        // From sm_90 on, cuobjdump also counts the shared memory that the system reserves.
        let is_reserved =
            target.trim_matches(|c: char| !c.is_ascii_digit()).parse::<u32>().unwrap() >= 90;
        for function in part.split(" Function ").skip(1) {
            let (symbol, figures) = function.split_once(":\n").unwrap();
            let figure = |name: &str| -> u32 {
                figures
                    .split_whitespace()
                    .find_map(|it| it.strip_prefix(name))
                    .unwrap()
                    .parse()
                    .unwrap()
            };
            let shared = figure("SHARED:").saturating_sub(if is_reserved { 1024 } else { 0 });
            theirs.push((
                target.to_owned(),
                symbol,
                [figure("REG:"), figure("STACK:"), shared].map(Some),
            ));
        }
    }
    let report = project.gate(&library).cache(false).quiet(true).try_run().unwrap();
    let mut ours: Vec<_> = report
        .kernels()
        .map(|(_, image, it)| {
            (image.target.to_string(), &*it.symbol, [it.registers, it.stack_bytes, it.shared_bytes])
        })
        .collect();
    ours.sort();
    theirs.sort();
    println!("{} kernels in {} modules", ours.len(), report.modules.len());
    assert!(ours.len() > 100_000 && ours == theirs);
    assert!(report.kernels().all(|(.., kernel)| kernel.spill_bytes.is_some()));
}

#[test]
#[ignore = "compiles candle's launchers: run it with scripts/corpus"]
fn the_spills_of_candle_s_linked_kernels_are_those_in_ptxas_s_log() {
    let project = Project::new();
    project.copy(&crate_source("candle-kernels", "0.11.1").join("src"), "src");
    project.shell(
        "ls -S src/moe/*.cu src/mmq_gguf/*.cu src/mmvq_gguf.cu | xargs -P $(nproc) -I {} sh -c \
             'nvcc -c -arch=sm_90 --expt-relaxed-constexpr -std=c++17 -O3 -Xptxas -v {} -o {}.o 2> {}.log'
         find src -name '*.o' | xargs ar rcs libcandle.a",
    );
    let report = project.gate("libcandle.a").quiet(true).try_run().unwrap();
    let mut theirs = BTreeMap::new();
    for file in project.shell("find src -name '*.log'").lines() {
        let module =
            format!("candle/{}", file.rsplit('/').next().unwrap().trim_end_matches(".cu.log"));
        // The entries of a kernel's callees follow its own.
        for part in project.read(file).split("Compiling entry function '").skip(1) {
            let sum =
                |unit| part.lines().filter(|it| it.contains(unit)).map(|it| logged(it, unit)).sum();
            let symbol = part.split('\'').next().unwrap().to_owned();
            theirs.insert(
                (module.clone(), symbol),
                ["bytes spill stores", "bytes spill loads"].map(sum).map(Some),
            );
        }
    }
    let ours: BTreeMap<_, _> = report
        .kernels()
        .map(|(module, _, it)| {
            ((module.name.clone(), it.symbol.clone()), [it.spill_bytes, it.spill_load_bytes])
        })
        .collect();
    let spilling = ours.values().filter(|[stores, _]| *stores > Some(0)).count();
    println!(
        "{} kernels in {} modules, of which {spilling} spill",
        ours.len(),
        report.modules.len()
    );
    assert!(spilling > 0);
    assert_eq!(ours, theirs);
}

#[test]
#[ignore = "compiles a part of llama.cpp twice: run it with scripts/corpus"]
fn llama_cpp_configured_by_its_cmake_has_the_same_figures_by_its_commands_and_in_its_archive() {
    const FILES: &[&str] = &["softmax", "norm", "rope", "sum", "im2col", "ssm-scan", "wkv", "gla"];
    let project = Project::new();
    let source = crate_source("llama-cpp-sys-2", "0.1.161").join("llama.cpp");
    let headers = from_scripts("CUDA_LIBRARIES_INCLUDE");
    let stubs = Path::new(&headers).with_file_name("lib/stubs");
    project.shell(&format!(
        "cmake -S '{}' -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DGGML_CUDA=ON -DGGML_CCACHE=OFF \
             -DCMAKE_CUDA_ARCHITECTURES='80;90' -DCMAKE_CUDA_FLAGS='-lineinfo -I{headers}' -DCMAKE_LIBRARY_PATH='{}' \
             $(for part in COMMON TESTS TOOLS EXAMPLES SERVER APP; do echo -DLLAMA_BUILD_$part=OFF; done)",
        source.display(),
        stubs.display(),
    ));
    let mut entries: Vec<Value> =
        serde_json::from_str(&project.read("build/compile_commands.json")).unwrap();
    let text = |entry: &Value, key: &str| entry[key].as_str().unwrap().to_owned();
    entries
        .retain(|entry| FILES.iter().any(|it| text(entry, "file").ends_with(&format!("/{it}.cu"))));
    assert_eq!(entries.len(), FILES.len());
    project.write("part.json", Value::from(entries.clone()).to_string());
    let commands = entries
        .iter()
        .map(|it| format!("(cd '{}' && {}) &\n", text(it, "directory"), text(it, "command")));
    project.shell(&format!(
        "{}wait\nfind build -name '*.cu.o' | xargs ar rcs libggml.a",
        commands.collect::<Vec<_>>().concat()
    ));

    // A binary is only disassembled for the rules that the policy sets.
    project.policy("lints = { local-memory-in-loop = 'warn', access-before-wait = 'warn' }");
    let figures = |report: &Report| -> BTreeMap<_, _> {
        let kernels = report.kernels().map(|(module, image, kernel)| {
            let source = module.name.rsplit('/').next().unwrap().to_owned();
            let all: Vec<_> =
                Figure::tracked().map(|figure| (figure, kernel.figure(figure))).collect();
            ((source, image.target.to_string(), kernel.name.clone()), (sizes(kernel), all))
        });
        kernels.collect()
    };
    let [compiled, built] =
        ["part.json", "libggml.a"].map(|file| figures(&project.checked(file, 0)));
    println!("{} kernels", built.len());
    assert_eq!(built.keys().map(|(source, ..)| source).collect::<BTreeSet<_>>().len(), FILES.len());
    assert_eq!(compiled.keys().collect::<Vec<_>>(), built.keys().collect::<Vec<_>>());
    let differences: Vec<_> = compiled.iter().zip(&built).filter(|(a, b)| a != b).collect();
    assert!(differences.is_empty(), "{differences:?}");
}

#[test]
#[ignore = "installs Triton: run it with scripts/corpus"]
fn the_cache_that_triton_writes_is_checked_as_it_is() {
    let project = Project::new();
    project.write(
        "add.py",
        "import triton, triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def cumulate(x, BLOCK: tl.constexpr):
    at = x + tl.arange(0, BLOCK)
    tl.store(at, tl.cumsum(tl.load(at)))

for block, target in [(128, ('cuda', 90, 32)), (8192, ('cuda', 90, 32)), (128, ('hip', 'gfx942', 64))]:
    source = triton.compiler.ASTSource(cumulate, {'x': '*fp32', 'BLOCK': 'constexpr'}, {'BLOCK': block})
    triton.compile(source, target=GPUTarget(*target), options={'num_warps': 1})
",
    );
    let packages = from_scripts("TRITON_PACKAGES");
    project.shell(&format!("TRITON_CACHE_DIR=$PWD/cache PYTHONPATH='{packages}' python3 add.py"));
    let report = project.checked("cache", 0);
    let mut kernels: Vec<_> =
        listing(&report).iter().map(|it| it.split_once('/').unwrap().1.to_owned()).collect();
    kernels.sort();
    assert_eq!(
        kernels,
        ["cumulate gfx942 cumulate", "cumulate sm_90a cumulate", "cumulate sm_90a cumulate"]
    );
    let spills: Vec<_> = report
        .findings
        .iter()
        .map(|it| (it.rule.as_str(), it.location().unwrap().to_string()))
        .collect();
    assert_eq!(spills, [("register-spill", "add.py:5".to_owned())]);
}
