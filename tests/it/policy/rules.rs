//! Each rule, on a kernel that breaks it and one that does not.

use std::path::Path;

use kernelsmith::report::{BlockSizeSource, ErrorCode, Limiter};
use kernelsmith::{Level, Rule};

use super::{DENY_SPILLS, spilling};
use crate::cuda::nvcc_except;
use crate::support::{Project, REPOSITORY, assert_has, flagged, kernel};

#[test]
fn each_rule_refuses_the_failing_kernel_of_its_fixture_at_its_line_and_no_other() {
    let home = Project::new();
    // These rules need more than one CUDA source as input, and have tests of their own.
    let elsewhere = [
        Rule::Regression,
        Rule::UnusedOverride,
        Rule::SpirvRequirements,
        Rule::UndefinedSymbol,
        Rule::DeviceLimits,
        Rule::BinarySize,
    ];
    for rule in Rule::ALL.iter().filter(|rule| !elsewhere.contains(rule)) {
        let project = home.sibling(rule.as_str());
        project.fixture(&format!("rules/{rule}.cu"));
        let is_on_by_default = matches!(
            rule,
            Rule::RegisterSpill
                | Rule::GlobalAddressSpace
                | Rule::CompilerWarning
                | Rule::LocalMemoryInLoop
                | Rule::DivergentBarrier
                | Rule::AccessBeforeWait
        );
        let by_default = project.policy("").passes();
        assert_eq!(
            by_default.findings.iter().any(|finding| finding.rule == *rule),
            is_on_by_default,
            "{rule}"
        );

        let keys = if *rule == Rule::Instructions { ", require = ['LDG.E.128']" } else { "" };
        let error =
            project.policy(&format!("[lints]\n{rule} = {{ level = 'deny'{keys} }}")).fails();
        let denied: Vec<_> = error
            .report()
            .unwrap()
            .findings
            .iter()
            .filter(|finding| finding.level == Level::Deny)
            .collect();
        let source = project.read(&format!("kernels/{rule}.cu"));
        let first_line = 1 + source.lines().position(|line| line.contains(" fails(")).unwrap();
        assert_eq!(denied.len(), 1, "{error}");
        assert!(
            denied[0].rule == *rule && denied[0].line.unwrap() as usize >= first_line,
            "{error}"
        );
        assert!(denied[0].kernel.as_deref().is_none_or(|name| name == "fails"), "{error}");
    }
}

#[test]
fn every_rule_and_every_error_code_has_its_section_in_the_docs() {
    let doc =
        |name| std::fs::read_to_string(Path::new(REPOSITORY).join("docs").join(name)).unwrap();
    let rules = doc("rules.md");
    let errors = doc("errors.md");
    for rule in Rule::ALL {
        assert!(rules.contains(&format!("\n## `{rule}`\n")), "{rule}");
    }
    for code in ErrorCode::ALL {
        assert!(errors.contains(&format!("\n## `{code}`\n")), "{code}");
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn generic_accesses_are_the_known_ones_and_point_at_the_access_the_argument_and_the_fix() {
    let project = Project::new();
    project.fixture("cuda/address_space.cu").fixture("cuda/library_calls.cu");
    let report = project.policy("[lints]\ndouble-precision = \"warn\"\n[cuda]\ntargets = [\"sm_80\", \"sm_90\", \"sm_120\"]").passes();
    assert_eq!(
        flagged(&report, Rule::GlobalAddressSpace),
        ["shared_or_global", "wrapped_atomic", "wrapped_indexed"]
    );
    assert_eq!(flagged(&report, Rule::DoublePrecision), ["stray_double"]);
    assert_eq!(kernel(&report, "half_atomic").generic_accesses, Some(1));

    let finding = |name| {
        report.findings.iter().find(|finding| finding.kernel.as_deref() == Some(name)).unwrap()
    };
    assert_eq!(finding("shared_or_global").line, Some(19));
    assert_has(
        &finding("wrapped_indexed").message,
        &["2 generic accesses through its argument `v`"],
    );
    assert_has(finding("wrapped_indexed").help.as_ref().unwrap(), &["const __grid_constant__"]);
}

#[test]
fn a_limit_is_the_most_that_passes_and_turns_its_rule_on() {
    let project = spilling("[lints]\nregister-spill = \"allow\"");
    let registers = kernel(&project.passes(), "roomy").registers.unwrap();
    for (limit, expected) in [(registers, &[][..]), (registers - 1, &["roomy"])] {
        let report =
            project.policy(&format!("[lints]\nregisters = {{ limit = {limit} }}")).passes();
        assert_eq!(flagged(&report, Rule::Registers), expected);
    }
}

#[test]
fn occupancy_says_where_its_block_size_came_from() {
    let project = spilling(
        "[[override]]\nkernel = \"starved\"\nreason = \"launched small\"\nlints.occupancy = { block_size = 32 }\n",
    );
    let report = project.passes();
    let occupancy = |name| {
        let occupancy = kernel(&report, name).occupancy.unwrap();
        (occupancy.block_size_source, occupancy.limited_by)
    };
    assert_eq!(occupancy("starved"), (BlockSizeSource::Policy, Limiter::Blocks));
    assert_eq!(occupancy("roomy"), (BlockSizeSource::LaunchBounds, Limiter::Registers));
    assert_eq!(occupancy("stack_only").0, BlockSizeSource::BestCase);
}

#[test]
fn a_header_s_warning_is_shown_once_for_all_files_and_targets() {
    let project = Project::new();
    project.write("kernels/common.cuh", "\n__device__ inline void helper() { int unused; }");
    project
        .write("kernels/a.cu", "#include \"common.cuh\"")
        .write("kernels/sub/b.cu", "#include \"../common.cuh\"");
    let report = project.policy("[cuda]\ntargets = [\"sm_80\", \"sm_90\"]").passes();
    let found: Vec<_> = report
        .findings
        .iter()
        .map(|finding| (finding.rule, finding.location().unwrap().to_string()))
        .collect();
    assert_eq!(found, [(Rule::CompilerWarning, "kernels/common.cuh:2".to_owned())]);
}

#[test]
fn a_log_that_cannot_be_understood_fails_the_rule_that_needs_it() {
    let project = spilling(DENY_SPILLS);
    project.write("kernels/spill.cu", crate::cuda::FILL);
    for garble in
        ["sed 's/bytes spill stores/octets déversés/'", "sed d", "sed 's/0 bytes/zero bytes/g'"]
    {
        let nvcc =
            nvcc_except(&project, "*' -cubin '*", &format!("\"$real\" \"$@\" 2>&1 | {garble}"));
        let error = project.build().env("NVCC", nvcc).try_run().unwrap_err();
        assert_eq!(kernel(error.report().unwrap(), "fill").spill_bytes, None);
        assert_has(error, &["error[register-spill]: kernels/spill.cu cannot be checked for sm_90"]);
    }
}
