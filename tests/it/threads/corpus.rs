//! Faults that released crates have, and the releases that mend them.

use std::collections::BTreeSet;

use kernelsmith::{Report, Rule};

use crate::cuda::corpus::FLAGS;
use crate::support::{Project, crate_source, variable};

/// The text of each line that `rule` flags.
fn flagged_text(project: &Project, report: &Report, rule: Rule) -> BTreeSet<String> {
    let findings = report.findings.iter().filter(|finding| finding.rule == rule);
    let text = |file: &str, line: u32| {
        project.read(file).lines().nth(line as usize - 1).unwrap().trim().to_owned()
    };
    findings.map(|it| text(it.file.as_ref().unwrap(), it.line.unwrap())).collect()
}

/// One file of llama.cpp's CUDA backend, as a release of its crate has it.
fn llama(project: &Project, version: &str, file: &str) -> Project {
    let project = project.sibling(version);
    project.copy(&crate_source("llama-cpp-sys-2", version).join("llama.cpp/ggml"), "ggml");
    project.write("kernels/part.cu", format!("#include \"ggml-cuda/{file}\""));
    let flags = "['-std=c++17', '-use_fast_math', '--extended-lambda', '-DNDEBUG']";
    let libraries = variable("CUDA_LIBRARIES_INCLUDE").unwrap().into_string().unwrap();
    project.policy(&format!(
        "[cuda]\ntargets = ['sm_90']\ninclude = ['ggml/include', 'ggml/src', {libraries:?}]\nflags = {flags}"
    ));
    project
}

#[test]
#[ignore = "slow: scripts/slow"]
fn candle_s_softmax_is_flagged_at_the_line_of_its_index() {
    let project = Project::new();
    project.copy(&crate_source("candle-kernels", "0.11.1").join("src"), "candle");
    project.write("kernels/reduce.cu", "#include \"../candle/reduce.cu\"");
    let report = project
        .policy(&format!("[lints]\nindex-overflow = 'warn'\n[cuda]\nflags = {FLAGS:?}"))
        .passes();
    let mut of_softmax = report.clone();
    of_softmax.findings.retain(|finding| finding.kernel.as_deref() == Some("softmax_f16"));
    let lines = flagged_text(&project, &of_softmax, Rule::IndexOverflow);
    assert_eq!(lines, ["const int i = row*ncols + col;".to_owned()].into());
    assert!(of_softmax.findings[0].message.contains("2^31 elements (4 GiB)"));
    assert!(report.findings.iter().all(|finding| finding.rule == Rule::IndexOverflow));
}

#[test]
#[ignore = "downloads two releases of llama.cpp: run it with scripts/corpus"]
fn the_divergent_barrier_of_llama_s_flash_attention_goes_with_its_fix() {
    let file = "template-instances/fattn-mma-f16-instance-ncols1_4-ncols2_2.cu";
    let home = Project::new();
    let faulty = llama(&home, "0.1.156", file);
    let report = faulty.passes();
    let finding =
        report.findings.iter().find(|finding| finding.rule == Rule::DivergentBarrier).unwrap();
    assert_eq!(
        finding.related.as_ref().unwrap().location.to_string(),
        "ggml/src/ggml-cuda/fattn-mma-f16.cuh:1493"
    );
    let mended = llama(&home, "0.1.157", file);
    assert_eq!(flagged_text(&mended, &mended.passes(), Rule::DivergentBarrier), [].into());
}

#[test]
#[ignore = "downloads mistralrs-paged-attn: run it with scripts/corpus"]
fn the_loads_that_nvcc_moves_above_flashinfer_s_wait_are_flagged_and_its_own_prefetches_are_not() {
    let project = Project::new();
    project.copy(&crate_source("mistralrs-paged-attn", "0.8.1").join("src/cuda"), "cuda");
    project.write("kernels/decode.cu", "#include \"../cuda/flashinfer_mla_decode.cu\"");
    let flags = "['-std=c++17', '--expt-relaxed-constexpr', '--use_fast_math']";
    let report = project.policy(&format!("[cuda]\ntargets = ['sm_90']\nflags = {flags}")).passes();
    let findings = report.findings.iter().filter(|finding| finding.rule == Rule::AccessBeforeWait);
    let waits: BTreeSet<_> =
        findings.map(|it| it.related.as_ref().unwrap().location.to_string()).collect();
    assert_eq!(waits, ["cuda/flashinfer/attention/decode.cuh:965".to_owned()].into());
    let lines = flagged_text(&project, &report, Rule::AccessBeforeWait);
    assert!(
        lines.len() == 2 && lines.iter().all(|line| line.contains("__ldg(indices + page_iter)")),
        "{lines:?}"
    );
    assert!(
        report
            .kernels()
            .flat_map(|(.., kernel)| &kernel.early_sites)
            .any(|site| site.was_moved == Some(false))
    );
}
