//! Hundreds of findings stay readable.

use std::fmt::Write;

use crate::support::{Project, assert_has};

const TILE: &str = "{ __shared__ int tile[N]; tile[*p] = 1; __syncthreads(); *p = tile[1]; }";

#[test]
fn one_finding_across_targets_and_instances_is_one_message_worst_first() {
    let instances =
        [5000, 9000, 7000].map(|n| format!("template __global__ void tiled<{n}>(int*);")).concat();
    let project = Project::cuda(&format!(
        "template <int N> __global__ void tiled(int* p) {TILE}\n{instances}"
    ));
    let text = project
        .policy("[lints]\nshared-memory = \"deny\"\n[cuda]\ntargets = [\"sm_80\", \"sm_90\"]")
        .fails()
        .to_string();
    assert_eq!(text.matches("error[shared-memory]").count(), 1);
    assert_has(
        text,
        &[
            "`tiled<9000>` uses 36000 bytes",
            "6 in all; also on sm_90 (36000), `tiled<7000>` on sm_80 (28000)",
            "6 findings",
        ],
    );
}

#[test]
fn three_hundred_findings_fit_on_two_screens_with_a_count_and_the_report_s_path() {
    let mut source = String::new();
    for number in 0..300 {
        writeln!(
            source,
            "__global__ void k{number}(int* p) {}",
            TILE.replace('N', &(5000 + number).to_string())
        )
        .unwrap();
    }
    let project = Project::cuda(&source);
    let error = project.policy("[lints]\nshared-memory = \"deny\"").fails();
    assert!(
        error.to_string().starts_with("error[shared-memory]: `k299`")
            && error.to_string().lines().count() < 110,
        "{error}"
    );
    assert_eq!(error.report().unwrap().findings.len(), 300);
    assert_has(&error, &["the policy denies 300 findings (300 shared-memory)"]);
    assert!(error.report_file().unwrap().is_file());
}
