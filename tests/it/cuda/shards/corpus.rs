//! Other people's kernels have the same machine code in shards as whole. Run these with scripts/corpus,
//! and with `CORPUS_TARGET` for another target than `sm_90`.

use std::path::{Path, PathBuf};

use super::compare;
use crate::support::{Project, crate_source, variable};

const CANDLE: &str = "-std=c++17 -O3 --expt-relaxed-constexpr";
const MISTRALRS: &str = "-std=c++17 -O3 --expt-relaxed-constexpr --expt-extended-lambda --use_fast_math \
    -U__CUDA_NO_HALF_OPERATORS__ -U__CUDA_NO_HALF_CONVERSIONS__ -U__CUDA_NO_BFLOAT16_CONVERSIONS__";

fn libraries() -> PathBuf {
    variable("CUDA_LIBRARIES_INCLUDE").expect("it is set: run this with scripts/corpus").into()
}

/// Builds the `files` of `folder`, given without `.cu`, of which at least `sharded` must be sharded.
fn check(folder: &Path, files: &str, flags: &str, include: &[PathBuf], sharded: usize) {
    check_with("", folder, files, flags, include, sharded);
}

/// The same, with `more` at the end of the policy.
fn check_with(
    more: &str,
    folder: &Path,
    files: &str,
    flags: &str,
    include: &[PathBuf],
    sharded: usize,
) {
    let project = Project::new();
    project.write("kernels/.keep", "");
    let sources = files.split_whitespace().map(|name| {
        let file = folder.join(name).with_extension("cu");
        let wrapper = format!("kernels/{}.cu", name.replace(['/', '-'], "_"));
        project.write(&wrapper, format!("#include \"{}\"\n", file.display()));
    });
    assert!(sources.count() >= sharded);
    let flags: Vec<_> = flags.split_whitespace().collect();
    let target = variable("CORPUS_TARGET").unwrap_or_else(|| "sm_90".into());
    project.policy(&format!(
        "[cuda]\ntargets = ['{}']\ninclude = {include:?}\nflags = {flags:?}{more}",
        target.display()
    ));
    let compared = compare::both_ways(&project);
    assert_eq!(compared.differing, [""; 0]);
    assert!(compared.modules >= sharded, "only {} files were sharded", compared.modules);
}

#[test]
#[ignore = "compiles a corpus twice"]
fn candle_kernels() {
    let files = "binary quantized reduce unary mmvq_gguf moe/moe_gguf mmq_gguf/mmq_instance_q4_k";
    check(&crate_source("candle-kernels", "0.11.1").join("src"), files, CANDLE, &[], 4);
}

#[test]
#[ignore = "compiles a corpus twice"]
fn candle_s_linked_files() {
    let instances = "q2_k q3_k q4_0 q4_1 q4_k q5_0 q5_1 q5_k q6_k q8_0".split(' ');
    let files = instances.map(|name| format!(" mmq_gguf/mmq_instance_{name}")).collect::<Vec<_>>();
    let others = "mmvq_gguf mmq_gguf/mmq_quantize moe/moe_gguf moe/moe_wmma moe/moe_wmma_gguf";
    let folder = crate_source("candle-kernels", "0.11.1").join("src");
    check_with(compare::LINKED, &folder, &(others.to_owned() + &files.concat()), CANDLE, &[], 11);
}

fn check_llama_cpp(more: &str, files: &str, sharded: usize) {
    let ggml = crate_source("llama-cpp-sys-2", "0.1.161").join("llama.cpp/ggml");
    let include = [ggml.join("include"), ggml.join("src"), libraries()];
    let flags = "-std=c++17 -O3 -use_fast_math --extended-lambda";
    check_with(more, &ggml.join("src/ggml-cuda"), files, flags, &include, sharded);
}

#[test]
#[ignore = "compiles a corpus twice"]
fn llama_cpp() {
    let files = "binbcast mmvf mmvq template-instances/mmf-instance-ncols_4 \
        template-instances/fattn-vec-instance-f16-f16";
    check_llama_cpp("", files, 2);
}

#[test]
#[ignore = "compiles a corpus twice"]
fn llama_cpp_s_linked_files() {
    let files = "mmvf template-instances/fattn-mma-f16-instance-ncols1_4-ncols2_4";
    check_llama_cpp(compare::LINKED, files, 2);
}

#[test]
#[ignore = "compiles a corpus twice"]
fn mistralrs_quant() {
    let files = "afq/afq_gemm gemv/gemv gptq/q_gemm";
    check(&crate_source("mistralrs-quant", "0.8.1").join("kernels"), files, MISTRALRS, &[], 1);
}

#[test]
#[ignore = "compiles a corpus twice"]
fn mistralrs_paged_attn() {
    let folder = crate_source("mistralrs-paged-attn", "0.8.1").join("src/cuda");
    check(&folder, "flash_attn_sinks pagedattention_v1_f16", MISTRALRS, &[], 2);
}

#[test]
#[ignore = "compiles a corpus twice"]
fn tract_cuda() {
    let folder = crate_source("tract-cuda", "0.23.10").join("src/kernels/cu");
    check(&folder, "binary flash_attn mm_mv nn", CANDLE, &[], 4);
}

#[test]
#[ignore = "compiles a corpus twice"]
fn hpt_cudakernels() {
    // Most of its other files compile only with MSVC.
    let flags = "-std=c++17 -O3 --diag-suppress=20054 --extended-lambda";
    check(&crate_source("hpt-cudakernels", "0.1.3").join("src"), "reduce/argmax", flags, &[], 1);
}
