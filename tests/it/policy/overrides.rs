//! Overrides: what they select, and what becomes of a finding.

use kernelsmith::report::Waiver;
use kernelsmith::{Level, Lint, Override, Rule};

use super::{DENY_SPILLS, spilling};
use crate::support::{Project, assert_has, flagged, kernel};

fn allowing(selectors: &str) -> String {
    format!("[[override]]\n{selectors}\nreason = \"measured\"\nlints.register-spill = \"allow\"\n")
}

#[test]
fn a_waived_kernel_passes_and_its_reason_is_in_the_report() {
    let project =
        spilling(&format!("{DENY_SPILLS}{}", allowing("kernel = [\"starved\", \"*_callee\"]")));
    let report = project.passes();
    assert_eq!((report.findings.len(), report.waived.len()), (0, 2));
    assert_eq!(
        (report.waived[0].by, report.waived[0].finding.reason.as_deref()),
        (Waiver::Override, Some("measured"))
    );
}

#[test]
fn a_budget_passes_up_to_its_limit_and_the_last_match_wins_per_rule() {
    let project = spilling("");
    let bytes = kernel(&project.passes(), "starved").spill_bytes.unwrap();
    let with_budget = |limit| {
        let mut build = project.build();
        build.add_override(Override::new("all").lint(Rule::RegisterSpill, Level::Allow));
        build.add_override(
            Override::new("one budget")
                .kernel("starved")
                .lint(Rule::RegisterSpill, Lint::new(Level::Deny).limit(limit)),
        );
        build
            .add_override(Override::new("another rule").lint(Rule::Registers, Level::Allow))
            .try_run()
    };
    assert_eq!(with_budget(bytes).unwrap().findings, []);
    assert_has(
        with_budget(bytes - 1).unwrap_err(),
        &[&format!("and the limit is {}", bytes - 1), "denied by build.rs (one budget)"],
    );
}

#[test]
fn each_kind_of_selector_narrows() {
    let project = spilling("");
    for (selectors, left) in [
        ("source = \"kernels/spill.cu\"", 0),
        ("source = \"kernels\"\nbackend = \"CUDA\"", 0),
        ("source = \"spill\"\ntarget = \"sm_8*\"", 2),
        ("target = \"9.0\"\nkernel = \"starved\"", 3),
        ("backend = \"hip\"", 4),
        ("build = \"moe\"\nlints.unused-override = \"allow\"", 4),
    ] {
        let report = project
            .policy(&format!("{}[cuda]\ntargets = [\"sm_80\", \"sm_90\"]", allowing(selectors)))
            .passes();
        assert_eq!(report.findings.len(), left, "{selectors}");
    }
}

#[test]
fn a_kernel_is_selected_by_any_of_its_names() {
    let project = Project::cuda(
        "namespace ops { template <class T> __global__ void big(T** p) { __shared__ T t[9000]; t[**p] = 1; **p = t[1]; } }
         template __global__ void ops::big<int>(int**);",
    );
    for name in
        ["ops::big", "ops::big<int>", "ops::big<int>(int**)", "_ZN3ops3bigIiEEvPPT_", "*big<*>"]
    {
        let exception = Override::new("fits").kernel(name).lint(Rule::SharedMemory, Level::Allow);
        let report = project
            .build()
            .lint(Rule::SharedMemory, Level::Deny)
            .add_override(exception)
            .try_run()
            .unwrap();
        assert_eq!((report.findings.len(), report.waived.len()), (0, 1), "{name}");
    }
}

#[test]
fn an_override_that_matches_nothing_is_reported_unless_it_is_for_something_not_built() {
    let project = spilling("");
    let unused = |policy: &str| {
        let report = project.policy(policy).passes();
        report
            .findings
            .into_iter()
            .filter(|finding| finding.rule == Rule::UnusedOverride)
            .collect::<Vec<_>>()
    };
    let found = unused(&allowing("kernel = \"starvd\""));
    assert_eq!(found[0].location().unwrap().to_string(), "kernelsmith.toml:2");
    assert_has(found[0].help.as_ref().unwrap(), &["did you mean `starved`?"]);
    assert_eq!(unused(&allowing("source = \"kernels/gone.cu\"")).len(), 1);

    for selectors in
        ["kernel = \"other\"\nbackend = \"hip\"", "kernel = \"other\"\ntarget = \"sm_80\""]
    {
        assert_eq!(unused(&allowing(selectors)), []);
    }
    project.write("kernels/off.cu", "");
    assert_eq!(
        unused(&format!(
            "[[source]]\nfiles = \"kernels/off.cu\"\nfeature = \"off\"\n{}",
            allowing("kernel = \"other\"")
        )),
        []
    );
}

#[test]
fn a_source_s_compiler_warnings_can_be_waived() {
    let project = Project::new();
    project.fixture("rules/compiler-warning.cu");
    let waiver = "[[override]]\nsource = \"compiler-*\"\nreason = \"vendored\"\nlints.compiler-warning = \"allow\"\n";
    let report =
        project.policy(&format!("[lints]\ncompiler-warning = \"deny\"\n{waiver}")).passes();
    assert_eq!(report.waived[0].finding.reason.as_deref(), Some("vendored"));
    assert_eq!(flagged(&report, Rule::CompilerWarning), [""; 0]);
}
