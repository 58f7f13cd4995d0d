//! The rule `spirv-requirements`.

use kernelsmith::report::ErrorCode;
use kernelsmith::{Level, Lint, Rule};

use super::FILL;
use crate::support::{Project, assert_has};

const POLICY: &str = "[lints.spirv-requirements]\nlevel = \"deny\"\nversion = \"1.4\"\nextensions = []\n\
                      capabilities = [\"Addresses\", \"Int64\", \"Kernel\", \"Linkage\"]\n";

#[test]
fn a_kernel_that_starts_to_need_doubles_fails_until_an_override_allows_them() {
    let project = Project::new();
    project.fixture("opencl/requirements.cl").policy(POLICY);
    assert_eq!(project.passes().findings, []);

    let error = project.edit("kernels/requirements.cl", "0.1f", "0.1").fails();
    assert_eq!(error.report().unwrap().findings.len(), 1);
    assert_has(
        error,
        &[
            "error[spirv-requirements]",
            "needs the capability Float64",
            "`decay` computes in double",
        ],
    );

    let exception = "[[override]]\nsource = \"requirements\"\nreason = \"desktop only\"\nlints.spirv-requirements = \"allow\"";
    assert_eq!(project.policy(&format!("{POLICY}{exception}")).passes().waived.len(), 1);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_version_and_the_extensions_of_a_sycl_module_are_held_to_the_builders_lists() {
    let project = Project::new();
    project.fixture("sycl/usm.sycl.cpp");
    let lint = Lint::new(Level::Deny)
        .version(1, 2)
        .extensions(["SPV_KHR_expect_assume", "SPV_INTEL_fp_fast_math_mod"]);
    let error = project.build().lint(Rule::SpirvRequirements, lint).try_run().unwrap_err();
    assert_has(
        &error,
        &[
            "needs SPIR-V 1.4",
            "extension SPV_INTEL_memory_access_aliasing",
            "has `SPV_INTEL_fp_fast_math_mod`",
        ],
    );
    assert!(!error.to_string().contains("needs the capability"));
}

#[test]
fn a_denial_with_no_lists_says_so_and_a_bad_version_is_a_mistake() {
    let project = super::project(FILL, "[lints]\nspirv-requirements = \"deny\"");
    assert_has(project.passes().notices.join("\n"), &["checks nothing until"]);
    let error = project.policy("[lints]\nspirv-requirements = { version = \"one\" }").fails();
    assert_eq!(error.code(), ErrorCode::InvalidConfig);
    assert_has(error, &["`one` is not a SPIR-V version"]);
}
