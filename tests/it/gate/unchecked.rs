//! A denied rule does not pass because nothing was measured.

use kernelsmith::Rule;
use kernelsmith::report::{ErrorCode, Format};

use crate::policy::{DENY_SPILLS, spilling};
use crate::support::{Project, assert_has, flagged};

fn export(project: &Project) {
    project.build().env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
}

#[test]
fn what_an_export_lacks_for_a_denied_rule_is_measured_again() {
    let project = Project::fault("export-skips-rule");
    export(&project);
    project.policy("lints.instructions = { level = 'deny', forbid = ['FCHK'] }");
    let error = project.fails();
    assert_eq!(flagged(error.report().unwrap(), Rule::Instructions), ["k"]);
    assert_has(
        &error.report().unwrap().notices[0],
        &["the export lacks what `instructions` needs"],
    );

    let mut without_nvcc = project.build();
    let report = without_nvcc.env("NVCC", "/no/nvcc").try_run().unwrap();
    assert_has(report.notices.concat(), &["for lack of a compiler", "cannot be checked"]);
    let in_ci = without_nvcc.env("KERNELSMITH_LINTS", "deny").try_run().unwrap_err();
    assert_has(in_ci, &["compiler-not-found", "the export lacks what `instructions` needs"]);

    // An export that has the figures needs no compiler.
    export(project.policy("lints.instructions = { level = 'deny', forbid = ['DADD'] }"));
    assert_eq!(without_nvcc.try_run().unwrap().notices, [""; 0]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_hip_export_is_measured_again_for_bodies_and_loops() {
    let project = Project::new();
    let source = "#include <hip/hip_runtime.h>\nextern \"C\" __global__ void idle() {}\n\
        extern \"C\" __global__ void table(int* p, int n) {\n\
          int t[256] = {}; for (int i = 0; i < n; i++) t[p[i] & 255] += 1; *p = t[n & 255]; }";
    let policy = |lints: &str| project.policy(&format!("{lints}\n[hip]\ntargets = 'gfx90a'"));
    project.write("kernels/k.hip", source);
    export(policy("lints.local-memory-in-loop = 'allow'"));
    for (rule, kernel) in [(Rule::MissingKernel, "idle"), (Rule::LocalMemoryInLoop, "table")] {
        let error = policy(&format!("lints.{rule} = 'deny'")).fails();
        assert_eq!(flagged(error.report().unwrap(), rule), [kernel]);
        assert_has(&error.report().unwrap().notices[0], &[&format!("lacks what `{rule}` needs")]);
    }
}

#[test]
fn a_denied_spill_fails_however_the_build_is_told_to_skip_it() {
    let project = spilling(DENY_SPILLS);
    let refusal = |project: &Project, variables: &[(&str, &str)]| {
        let mut build = project.build();
        for (name, value) in variables {
            build.env(*name, value);
        }
        build.try_run().unwrap_err()
    };
    let strict = ("KERNELSMITH_LINTS", "deny");
    let spills = "error[register-spill]: `starved` spills";
    for (variables, part) in [
        (&[("DOCS_RS", "0")][..], spills),
        (&[("DOCS_RS", "false")], spills),
        (&[strict, ("KERNELSMITH_EDITOR", "1")], spills),
        (&[strict, ("KERNELSMITH_STUB", "1")], "kernels/spill.cu is a stub"),
        (&[strict, ("DOCS_RS", "1")], "kernels/spill.cu is a stub"),
        (&[strict, ("KERNELSMITH_BLESS", "1")], "would check nothing"),
    ] {
        assert_has(refusal(&project, variables), &[part]);
    }
    assert!(!project.root.join("kernelsmith-baseline.toml").exists());

    let prebuilt = project.sibling("prebuilt");
    let ptx = project.image(project.fails().report().unwrap(), Format::Ptx);
    prebuilt.write("kernels/k.ptx", ptx).policy(DENY_SPILLS);
    assert_has(&prebuilt.passes().notices[0], &["cannot be checked"]);
    let error = refusal(&prebuilt, &[strict]);
    assert_eq!(error.code(), ErrorCode::PolicyDenied);
    assert_has(error, &["error[register-spill]: kernels/k.ptx cannot be checked for compute_90"]);

    project.policy(&format!("{DENY_SPILLS}[cuda]\noptional = true"));
    let error = refusal(&project, &[strict, ("NVCC", "/no/nvcc")]);
    assert_has(error, &["the optional cuda backend has no compiler"]);
}
