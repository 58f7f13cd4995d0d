//! `divergent-barrier`, on every backend that has it.

use kernelsmith::report::OtherThreads;
use kernelsmith::{Report, Rule};

use super::{flagged_lines, marked, project_of};
use crate::support::{assert_has, kernel};

#[track_caller]
fn flags_the_faults(fixture: &str, copy: &str, policy: &str) -> Report {
    let (project, source) = project_of(fixture, copy);
    let report = project.policy(policy).passes();
    let expected = marked(&source, &["// fault"], copy == "barriers.hip");
    assert_eq!(flagged_lines(&report, Rule::DivergentBarrier), expected);
    report
}

#[test]
fn in_cuda_the_faults_are_flagged_by_default_and_the_sound_idioms_are_not() {
    flags_the_faults("barriers.cu", "barriers.cu", "[cuda]\ntargets = ['sm_80', 'sm_120']");
}

#[test]
fn in_hip_the_faults_are_flagged_by_default_and_the_sound_idioms_are_not() {
    flags_the_faults("barriers.cu", "barriers.hip", "[hip]\ntargets = ['gfx90a', 'gfx1030']");
}

#[test]
fn a_debug_build_has_the_findings_of_an_optimised_one() {
    let source = "struct Place { int own, rounds; };
        __device__ void run(const Place& place, int* p) {
            auto wait = [&](int count) { for (int i = 0; i < count; i++) __syncthreads(); };
            wait(place.rounds);
            if (p[0] > place.own)
                __syncthreads();
            __syncthreads();
        }
        extern \"C\" __global__ void k(int* p, int n) { run(Place{(int)threadIdx.x, n}, p); }";
    let project = crate::support::Project::cuda(source);
    let report = project.policy("[cuda]\nflags = ['-G']").passes();
    assert_eq!(flagged_lines(&report, Rule::DivergentBarrier), [6].into());
}

#[test]
fn in_glsl_an_early_return_is_a_fault_too_with_and_without_optimisation() {
    for policy in ["", "[vulkan]\noptimize = true"] {
        let report = flags_the_faults("barriers.comp", "barriers.comp", policy);
        let last = kernel(&report, "main").barrier_sites.last().unwrap();
        assert!(last.others == OtherThreads::Leave || !policy.is_empty());
    }
}

#[test]
fn in_wgsl_what_browsers_refuse_is_flagged_for_every_target() {
    for target in ["vulkan1.1", "msl", "source"] {
        let report = flags_the_faults(
            "barriers.wgsl",
            "barriers.wgsl",
            &format!("[wgsl]\ntargets = ['{target}']"),
        );
        assert_has(report.findings[0].help.as_ref().unwrap(), &["workgroupUniformLoad"]);
    }
}

#[test]
fn in_opencl_an_early_return_is_a_fault_in_spirv_and_on_amd() {
    for target in ["spirv64", "gfx90a"] {
        flags_the_faults(
            "barriers.cl",
            "barriers.cl",
            &format!("[opencl]\ntargets = ['{target}']"),
        );
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn in_sycl_an_early_return_is_a_fault() {
    flags_the_faults("barriers.sycl.cpp", "barriers.sycl.cpp", "");
}

#[test]
fn the_message_shows_the_barrier_and_the_branch() {
    let project = crate::support::Project::new();
    let error = project
        .fixture("rules/divergent-barrier.cu")
        .policy("[lints]\ndivergent-barrier = 'deny'")
        .fails();
    assert_has(
        error,
        &[
            "error[divergent-barrier]: `fails` has a barrier that only some threads of a block may reach on sm_90",
            "17 │ __syncthreads();",
            "16 │ if (threadIdx.x < half) {",
            "this depends on the thread",
        ],
    );
}
