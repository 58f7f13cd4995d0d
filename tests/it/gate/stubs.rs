//! Real code beside stubs is linted like any other.

use kernelsmith::Rule;
use kernelsmith::report::Format;

use crate::policy::{DENY_SPILLS, spilling};
use crate::support::{Project, flagged};

/// The kernels for which `rule` fails the build, under each variable that asks for stubs.
fn assert_denied_beside_stubs(project: &Project, rule: Rule, kernels: &[&str]) {
    project.write("kernels/stubbed.hip", "");
    for variable in ["KERNELSMITH_STUB", "DOCS_RS"] {
        let error =
            project.build().env(variable, "1").env("NVCC", "/no/nvcc").try_run().unwrap_err();
        let report = error.report().unwrap();
        assert_eq!(flagged(report, rule), kernels, "{error}");
        assert!(report.modules.iter().any(|module| module.stub) && report.notices.len() == 1);
    }
}

#[test]
fn an_export_and_a_prebuilt_binary_are_linted_in_a_stub_build() {
    let project = spilling("");
    let report = project.build().env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
    let prebuilt = project.sibling("prebuilt");
    prebuilt.write("kernels/k.cubin", project.image(&report, Format::Cubin));

    project.policy(DENY_SPILLS);
    assert_denied_beside_stubs(&project, Rule::RegisterSpill, &["spills_in_callee", "starved"]);
    prebuilt.policy("lints.registers = { level = 'deny', limit = 64 }");
    assert_denied_beside_stubs(&prebuilt, Rule::Registers, &["roomy"]);
}

#[test]
fn wgsl_is_linted_in_a_stub_build() {
    let project = Project::new();
    let shader = "var<workgroup> tile: array<u32, 8192>;\n\
                  @compute @workgroup_size(1) fn hoard() { tile[0] = 1u; }";
    project.write("kernels/k.wgsl", shader).policy("lints.shared-memory = 'deny'");
    assert_denied_beside_stubs(&project, Rule::SharedMemory, &["hoard"]);
}
