//! nvcc 12.4. Its handling of flags and its cubins differ from those of nvcc 13, which other tests run.

use kernelsmith::report::Format;
use kernelsmith::{Build, Rule};

use super::FILL;
use super::link::LINKED;
use crate::support::{Project, assert_has, flagged, kernel, variable};

fn build(project: &Project) -> Build {
    let nvcc = variable("OLDER_NVCC").expect("OLDER_NVCC is set: run the tests with scripts/test");
    let mut build = project.build();
    build.env("NVCC", nvcc);
    build
}

#[test]
fn nvcc_12_builds_with_threads_in_the_flags_and_obeys_nvcc_ccbin() {
    let project = Project::new();
    project.fixture("cuda/spill.cu").write("kernels/linked.cu", FILL).policy(
        "[cuda]\ntargets = ['sm_52']\nflags = ['-t2']\n\
         [[source]]\nfiles = 'kernels/linked.cu'\nlink = true",
    );
    let host = project.script("host/g++", "echo \"$*\" >> ../host.log; exec g++ \"$@\"");
    let report = build(&project).env("NVCC_CCBIN", host).try_run().unwrap();
    assert!(report.compilers[0].version.starts_with("12.4."));
    assert_eq!(flagged(&report, Rule::RegisterSpill), ["spills_in_callee", "starved"]);
    assert_has(project.read("../host.log"), &["kernels/spill.cu", "kernels/linked.cu"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn linked_and_prebuilt_cubins_of_nvcc_12_give_the_same_figures_as_newer_ones() {
    let project = Project::new();
    project.fixture("cuda/linked/callers.cu").fixture("cuda/linked/callees.cu");
    project.policy(&format!("{LINKED}rdc = true\n[cuda]\ntargets = ['sm_90a']"));
    let report = build(&project).try_run().unwrap();
    assert_eq!(flagged(&report, Rule::RegisterSpill), ["calls_heavy"]);
    assert_eq!(kernel(&report, "calls_light").shared_bytes, Some(128));

    let source = project.sibling("source");
    let prebuilt = project.sibling("prebuilt");
    let report = build(source.fixture("cuda/calls.cu").policy("")).try_run().unwrap();
    prebuilt.write("kernels/calls.cubin", source.image(&report, Format::Cubin));
    assert_eq!(kernel(&prebuilt.passes(), "tiled<float>").shared_bytes, Some(400));
}

#[test]
fn without_nvdisasm_a_denied_rule_cannot_be_checked_and_the_default_policy_is_quiet() {
    let project = Project::new();
    let nvcc = crate::support::variable("OLDER_NVCC").unwrap();
    let build = || project.build().env("NVCC", &nvcc).env("PATH", "/usr/bin:/bin").try_run();
    project.fixture("rules/local-memory-in-loop.cu").policy("");
    let quiet = build().unwrap();
    assert_eq!(
        (quiet.findings.len(), crate::support::kernel(&quiet, "fails").loop_accesses),
        (0, None)
    );

    project.policy("[lints]\nlocal-memory-in-loop = 'deny'\ninstructions = { level = 'deny', forbid = ['LDL'] }");
    let parts =
        ["error[local-memory-in-loop]", "error[instructions]", "the toolkit has no nvdisasm"];
    crate::support::assert_has(build().unwrap_err(), &parts);
}

#[test]
fn a_pinned_library_comes_before_the_toolkit_s_own_copy() {
    let project = Project::cuda(&format!("#include <cub/version.cuh>\n{FILL}"));
    project.write("../cub/cub/version.cuh", "#define VALUE 2222\n");
    let commit = "0".repeat(40);
    project.policy(&format!(
        "[dependencies.cub]\ngit = 'file:///cub'\nrev = '{commit}'\ninclude = ['.']"
    ));
    for mut build in [build(&project), project.build()] {
        let report = build.env("KERNELSMITH_DEP_CUB", project.home.join("cub")).try_run().unwrap();
        assert_has(super::ptx(&project, &report), &[", 2222;"]);
    }
}
