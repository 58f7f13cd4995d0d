//! The rules about lines on the command line.

use serde_json::Value;

use crate::support::{Project, assert_has};

const SOURCE: &str = "template <int N> __global__ void sum(float* p) {
    if (threadIdx.x < N) {
        __syncthreads();
        p[threadIdx.x * 8] = N;
    }
    __syncthreads();
    p[1024] = N;
}
template __global__ void sum<2>(float*);
template __global__ void sum<4>(float*);
";

#[test]
fn every_format_has_one_message_for_a_line_and_shows_the_branch() {
    let project = Project::new();
    project.write("k.cu", SOURCE).policy("");
    let shown = |format| project.cli(&format!("check k.cu --format {format}"), 0).stdout;
    for format in ["table", "markdown", "github", "html"] {
        let text = shown(format);
        assert_eq!(text.matches("only some threads").count(), 1, "{text}");
        assert_has(text, &["(and 1 like it)", "k.cu:2: this depends on the thread"]);
    }
    let log: Value = serde_json::from_str(&shown("sarif")).unwrap();
    let [result] = &log["runs"][0]["results"].as_array().unwrap()[..] else { panic!("{log}") };
    let lines = ["locations", "relatedLocations"]
        .map(|key| &result[key][0]["physicalLocation"]["region"]["startLine"]);
    assert_eq!(lines, [3, 2]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn explain_shows_a_waived_line_and_each_access_and_diff_shows_that_the_line_is_gone() {
    let project = Project::new();
    project.manifest(&[], "").build_script("kernelsmith::Build::new().dir(\"kernels\").run();");
    project.write("src/lib.rs", "").write("kernels/k.cu", SOURCE.replace("<4>", "<32>"));
    project.policy("[lints]\nuncoalesced-access = 'warn'").cli("bless", 0);
    assert_has(
        project.cli("explain sum<32>", 0).stdout,
        &[
            "[divergent-barrier]",
            "waived by the baseline",
            "global store, in sectors",
            "p[threadIdx.x * 8] = N;",
        ],
    );
    project.edit("kernels/k.cu", "        __syncthreads();\n", "");
    assert_has(project.cli("diff", 0).stdout, &["divergent", "1 → 0"]);
}
