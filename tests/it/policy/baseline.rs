//! The baseline: known findings pass, and only new or worse ones fail.

use std::fs;

use kernelsmith::report::{ErrorCode, Waiver};
use kernelsmith::{Level, Report, Rule};

use super::{DENY_SPILLS, spilling};
use crate::support::{Project, assert_has, flagged, kernel};

const FILE: &str = "kernelsmith-baseline.toml";

fn bless(project: &Project) -> Report {
    project.build().env("KERNELSMITH_BLESS", "1").try_run().unwrap()
}

#[test]
fn known_findings_pass_and_a_worse_or_a_new_one_fails() {
    let project = spilling(DENY_SPILLS);
    project.fails();
    assert!(!project.root.join(FILE).exists());
    let before = kernel(&bless(&project), "starved").spill_bytes.unwrap();
    let known = project.passes();
    assert!(known.findings.is_empty() && known.notices.is_empty());
    assert_eq!(
        known.waived.iter().map(|waived| waived.by).collect::<Vec<_>>(),
        [Waiver::Baseline; 2]
    );

    let error = project
        .edit(
            "kernels/spill.cu",
            "starved(float* data, int rounds) { mix<64>",
            "starved(float* data, int rounds) { mix<80>",
        )
        .fails();
    let now = kernel(error.report().unwrap(), "starved").spill_bytes.unwrap();
    assert_eq!(flagged(error.report().unwrap(), Rule::RegisterSpill), ["starved"]);
    assert_has(error, &[&format!("{before} → {now}")]);

    bless(&project);
    let error = project.edit("kernels/spill.cu", " starved(", " renamed(").fails();
    assert_eq!(flagged(error.report().unwrap(), Rule::RegisterSpill), ["renamed"]);
}

#[test]
fn a_regression_within_every_limit_is_its_own_finding_and_an_improvement_is_pointed_out() {
    let project = spilling("");
    bless(&project);
    project.edit(
        "kernels/spill.cu",
        "roomy(float* data, int rounds) { mix<64>",
        "roomy(float* data, int rounds) { mix<72>",
    );
    let report = project.passes();
    assert_eq!(
        (report.findings.len(), report.findings[0].rule, report.findings[0].level),
        (1, Rule::Regression, Level::Warn)
    );
    assert_has(
        &report.findings[0].message,
        &["`roomy` is worse than its baseline on sm_90: registers ", " → "],
    );
    assert_eq!(
        project.policy("[lints]\nregression = \"deny\"").fails().code(),
        ErrorCode::PolicyDenied
    );
    assert_eq!(
        project.policy("[lints]\nregression = { level = \"deny\", limit = 50 }").passes().findings,
        []
    );

    let better = project.edit("kernels/spill.cu", "mix<72>", "mix<16>").passes();
    assert_has(
        &better.notices[0],
        &["better than the baseline: `roomy` on sm_90: registers", "KERNELSMITH_BLESS=1"],
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn blessing_one_target_keeps_the_others_and_drops_a_deleted_source() {
    let project = spilling(DENY_SPILLS);
    project.fixture("rules/registers.cu");
    bless(&project);
    let first = project.read(FILE);
    assert_eq!(first.lines().filter(|line| line.contains("registers =")).count(), 6);
    project
        .build()
        .env("KERNELSMITH_BLESS", "1")
        .env("KERNELSMITH_CUDA_TARGETS", "sm_80")
        .try_run()
        .unwrap();
    assert!(first.lines().all(|line| project.read(FILE).contains(line)));
    assert_has(project.read(FILE), &["target = \"sm_80\""]);
    assert_eq!(project.passes().findings, []);

    fs::remove_file(project.root.join("kernels/registers.cu")).unwrap();
    bless(&project);
    assert!(!project.read(FILE).contains("name = \"registers\""));
}

#[test]
fn with_another_compiler_the_user_is_told_and_not_failed() {
    let project = spilling("[lints]\nregister-spill = \"deny\"\nregression = \"deny\"");
    let compiler = bless(&project).compilers[0].to_string();
    project.edit(FILE, &compiler, "nvcc 12.4.1").edit("kernels/spill.cu", "mix<64>", "mix<80>");
    let report = project.passes();
    assert_has(&report.notices[0], &["nvcc 12.4.1", &compiler]);
    assert!(
        !report.findings.is_empty()
            && report.findings.iter().all(|finding| finding.capped.is_some())
    );

    bless(&project);
    assert_has(project.read(FILE), &["nvcc 12.4.1", &compiler]);
}

#[test]
fn a_known_warning_passes_wherever_it_moves_and_a_second_like_it_fails() {
    let project = Project::cuda("__global__ void a() { int unused; }\n");
    project.policy("[lints]\ncompiler-warning = \"deny\"");
    bless(&project);
    assert_eq!(project.edit("kernels/k.cu", "__global__", "\n\n__global__").passes().findings, []);
    assert_eq!(
        project
            .edit("kernels/k.cu", "}\n", "}\n__global__ void b() { int unused; }")
            .fails()
            .code(),
        ErrorCode::PolicyDenied
    );
}

#[test]
fn a_baseline_that_cannot_be_read_never_passes_and_is_never_overwritten() {
    let project = spilling(DENY_SPILLS);
    bless(&project);
    let sound = project.read(FILE);
    assert_eq!(
        project.write(FILE, format!("\u{feff}{}", sound.replace('\n', "\r\n"))).passes().findings,
        []
    );
    for (damaged, part) in [
        (
            sound.replace("version = 1", "version = 2\nnew = true"),
            "has format 2, and this kernelsmith reads format 1",
        ),
        (sound.replace("spill_bytes", "spil_bytes"), "did you mean `spill_bytes`?"),
        (format!("<<<<<<< HEAD\n{sound}"), "kernelsmith-baseline.toml:1"),
        (String::new(), "no `version`"),
    ] {
        let error = project
            .write(FILE, &damaged)
            .build()
            .env("KERNELSMITH_BLESS", "1")
            .try_run()
            .unwrap_err();
        assert_eq!((error.code(), project.read(FILE)), (ErrorCode::BadBaseline, damaged));
        assert_has(error, &[part]);
    }
}

#[test]
fn a_denied_regression_with_no_baseline_says_so_and_a_named_baseline_must_exist() {
    let project = spilling("[lints]\nregression = \"deny\"\nregister-spill = \"allow\"");
    assert_has(&project.passes().notices[0], &["`regression` is denied, but cannot be checked"]);
    assert_eq!(project.policy("baseline = \"typo.toml\"").fails().code(), ErrorCode::BadBaseline);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_target_with_no_baseline_is_said_to_be_unchecked_and_named_builds_keep_their_own() {
    let project = spilling("baseline = 'known.toml'\n[lints]\nregression = 'deny'");
    project.write("more/k.cu", crate::cuda::FILL);
    bless(&project);
    project.builder().name("more").dir("more").env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    assert!(project.root.join("known-more.toml").exists() && project.passes().findings.is_empty());
    let report = project.build().env("KERNELSMITH_CUDA_TARGETS", "sm_80").try_run().unwrap();
    assert_has(
        &report.notices[0],
        &["`regression` is denied, but cannot be checked for cuda (sm_80)"],
    );
}
