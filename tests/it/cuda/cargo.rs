//! What a user sees of `cargo build`.

use std::fs;

use super::FILL;
use crate::support::{INCLUDE, Project, Run, assert_has};

#[test]
fn three_lines_embed_every_image_with_its_figures_and_print_nothing() {
    let project = Project::new();
    project.policy("[cuda]\ntargets = [\"sm_80\", \"sm_90\"]").write(
        "kernels/blas/saxpy.cu",
        "__constant__ float table[8];
         template <class T> __global__ void __launch_bounds__(128, 2) scale(char flag, T* x) {
           __shared__ T tile[128];
           tile[threadIdx.x] = table[flag];
           __syncthreads();
           x[threadIdx.x] *= tile[threadIdx.x ^ 1];
         }
         template __global__ void scale<float>(char, float*);",
    );
    project.consumer(
        r#"use kernels::cuda::blas::saxpy;
        assert!(cfg!(kernelsmith = "cuda") && !cfg!(kernelsmith = "hip"));
        for module in kernels::MODULES {
            for image in module.images {
                assert_eq!(image.bytes.as_ptr() as usize % 16, 0);
                println!("{} {} {} {} {}", module.backend, module.name, image.format, image.target, image.kernels[0].name);
            }
        }
        assert_eq!(saxpy::PTX.bytes.strip_suffix(b"\0"), Some(saxpy::PTX_TEXT.as_bytes()));
        assert!(saxpy::PTX_TEXT.contains(saxpy::SCALE_FLOAT.symbol) && !saxpy::PTX_TEXT.contains(".loc"));
        assert!(saxpy::CUBIN_SM_80.bytes.starts_with(b"\x7fELF"));
        println!("{:?}", saxpy::SCALE_FLOAT.on("sm_90").unwrap());"#,
    );
    let run = project.cargo("run").succeeded();
    assert!(!run.text.contains("warning"), "{}", run.text);
    let lines = ["cubin sm_80", "cubin sm_90", "ptx compute_90", "fatbin all"];
    let expected = lines.map(|image| format!("cuda blas/saxpy {image} scale<float>(char, float*)"));
    assert_eq!(run.stdout.lines().take(4).collect::<Vec<_>>(), expected);
    assert_has(
        &run.stdout,
        &[
            " spill_bytes: Some(0)",
            "spill_load_bytes: Some(0)",
            "stack_bytes: Some(0)",
            "shared_bytes: Some(512)",
            "constant_bytes: Some(32)",
            "[Parameter { offset: Some(0), size: Some(1) }, Parameter { offset: Some(8), size: Some(8) }]",
            "LaunchBounds { max_threads: 128, min_blocks: Some(2) }",
            "percent: 100, block_size: 128, block_size_source: LaunchBounds, blocks: 16, limited_by: Warps",
        ],
    );
}

#[test]
fn a_denied_spill_fails_the_build_and_names_every_kernel_at_once() {
    let project = Project::new();
    project.fixture("cuda/spill.cu").consumer("");
    let warned = project.policy("").cargo("build").succeeded();
    assert_has(warned.text, &["warning[register-spill]: `starved` spills"]);

    let refused = project.policy("[lints]\nregister-spill = \"deny\"").cargo("build").failed().text;
    let report = project.cargo_report();
    let bytes = report.findings[0].value.unwrap();
    assert_has(
        &refused,
        &[
            &format!("error[register-spill]: `starved` spills {bytes} bytes per thread on sm_90"),
            "kernels/spill.cu:17",
            "17 │ extern \"C\" __global__ void __launch_bounds__(1024, 2) starved",
            "help: its launch bounds (1024 threads, 2 blocks) cap it at 32 registers",
            "`spills_in_callee` spills",
            "the spill is in `heavy_callee",
            "note: denied by kernelsmith.toml:2",
            "kernelsmith-report.json",
        ],
    );
    assert!(
        !refused.contains("`roomy`")
            && !refused.contains("`stack_only`")
            && !refused.contains("cargo:"),
        "{refused}"
    );
    assert_eq!((report.findings.len(), report.jobs.compiled), (2, 0));
}

#[test]
fn a_crate_with_an_old_rust_version_is_refused_just_as_clearly() {
    let project = Project::cuda("this is not CUDA");
    project.consumer("").edit("Cargo.toml", "edition", "rust-version = \"1.70\"\nedition");
    assert_has(
        project.cargo("build").failed().text,
        &["error[compile-failed]", "kernels/k.cu(1): error"],
    );
}

#[test]
fn verbose_shows_commands_output_and_figures_and_a_cached_build_says_the_same() {
    let project = Project::cuda(FILL);
    project.consumer("");
    let verbose = |value| {
        Run::of(project.cargo_command("build").env("KERNELSMITH_VERBOSE", value)).succeeded().text
    };
    let parts = [
        "nvcc -arch=sm_90 -ptx",
        "fatbinary --create",
        "ptxas info    : Used",
        "cuda::k `fill` on sm_90:",
        "registers, 0 B spilled",
    ];
    assert_has(verbose("1"), &[&parts[..], &["1 jobs compiled"]].concat());
    assert_has(verbose("true"), &[&parts[..], &["[cached]", "0 jobs compiled, 1 cached"]].concat());
}

#[test]
fn compiler_output_and_odd_names_cannot_inject_directives_or_code() {
    let project = Project::cuda(&format!(
        "#pragma message(\"x\\ncargo:rustc-cfg=injected\\rcargo::error=no\\n\\x1b[2J\")\n\
         #warning cargo:rustc-link-lib=nothing\n{FILL}"
    ));
    let odd = "extern \"C\" __global__ void type() {}\nextern \"C\" __global__ void fatbin() {}\n\
               __global__ void twice(int) {}\n__global__ void twice(int*) {}\n\
               template <char C> __global__ void quote() {}\ntemplate __global__ void quote<'\"'>();";
    for file in ["type.cu", "2d.cu", "a/k.cu", "b/k.cu", "a.cu", "self.cu", "caf\u{e9} {x}'s.cu"] {
        project.write(&format!("kernels/{file}"), odd);
    }
    project.consumer(
        "#[allow(unexpected_cfgs)] { assert!(!cfg!(injected)); }
         use kernels::cuda::{_2d, a, b, r#type, self_};
         let symbols = [r#type::TYPE, _2d::FATBIN_KERNEL, a::k::TYPE, b::k::TYPE, a::TYPE, self_::TYPE].map(|kernel| kernel.symbol);
         println!(\"{symbols:?} {:?}\", kernels::MODULES.iter().map(|module| module.name).collect::<Vec<_>>());",
    );
    let run = Run::of(project.cargo_command("run").env("KERNELSMITH_VERBOSE", "1")).succeeded();
    assert_has(
        &run.text,
        &[
            "[\"type\", \"fatbin\"",
            "caf\u{e9} {x}'s\"",
            "cargo:rustc-cfg=injected",
            "cargo:rustc-link-lib=nothing",
        ],
    );
    assert!(!run.text.contains('\x1b'));
}

#[test]
fn the_generated_code_is_no_std_and_clean_under_pedantic_clippy() {
    let project = Project::cuda(
        "template <class T> __global__ void big(T* p) { __shared__ T t[12000]; t[*p] = 1; *p = t[N]; }\ntemplate __global__ void big<int>(int*);",
    );
    project
        .policy("[[source]]\nfiles = [\"kernels/k.cu\"]\nvariants = { N = [1, 2], M = [\"a\"] }")
        .fixture("cuda/spill.cu");
    project.consumer("").write("src/lib.rs", format!("//! Docs.\n#![no_std]\n#![forbid(unsafe_code)]\n#![deny(warnings, missing_docs, clippy::pedantic)]\n/// Docs.\npub {INCLUDE}"));
    fs::write(
        project.root.join("src/main.rs"),
        format!("#![deny(warnings, clippy::pedantic)]\n{INCLUDE}fn main() {{}}\n"),
    )
    .unwrap();
    let run = project.cargo("clippy").succeeded();
    assert!(!run.text.contains("kernels.rs"), "{}", run.text);
}

#[test]
fn only_the_images_that_are_named_are_in_the_binary() {
    let project = Project::cuda(&FILL.replace("fill", "wanted_kernel"));
    project.write("kernels/other.cu", FILL.replace("fill", "unwanted_kernel"));
    project.consumer("println!(\"{:?} {}\", kernels::cuda::k::CUBIN.bytes, kernels::cuda::other::UNWANTED_KERNEL.symbol);");
    project.cargo("build").succeeded();
    let binary = String::from_utf8_lossy(&fs::read(project.binary()).unwrap()).into_owned();
    assert!(binary.contains(".text.wanted_kernel"));
    assert!(!binary.contains(".text.unwanted_kernel") && !binary.contains(".visible .entry"));
}
