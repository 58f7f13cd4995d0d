//! The rules about addresses, and about the wait for the previous grid.

use std::collections::BTreeMap;

use kernelsmith::report::ShapeSource;
use kernelsmith::{Report, Rule};

use super::{flagged_lines, marked, project_of};
use crate::support::{Project, assert_has, flagged, kernel};

const PATTERNS: &str = "[lints]\nuncoalesced-access = 'warn'\nbank-conflict = 'warn'\n";

fn message<'a>(report: &'a Report, kernel: &str) -> &'a str {
    &report
        .findings
        .iter()
        .find(|finding| finding.kernel.as_deref() == Some(kernel))
        .unwrap()
        .message
}

fn flags_the_indices_that_wrap(copy: &str) {
    let (project, source) = project_of("indices.cu", copy);
    let report = project.policy("[lints]\nindex-overflow = 'warn'").passes();
    assert_eq!(flagged_lines(&report, Rule::IndexOverflow), marked(&source, &["// fault"], false));
    assert_has(message(&report, "signed_product"), &["32-bit product", "2^31 elements (4 GiB)"]);
    assert_has(message(&report, "unsigned_product"), &["32-bit product", "2^32 elements (32 GiB)"]);
    assert_has(message(&report, "counter"), &["32-bit counter", "2^32 elements (16 GiB)"]);
}

#[test]
fn in_cuda_an_index_that_wraps_is_flagged_with_its_limit() {
    flags_the_indices_that_wrap("indices.cu");
}

#[test]
fn in_hip_an_index_that_wraps_is_flagged_with_its_limit() {
    flags_the_indices_that_wrap("indices.hip");
}

fn has_the_costs_of_its_comments(copy: &str, column: usize) {
    let (project, source) = project_of("patterns.cu", copy);
    let report = project.policy(PATTERNS).passes();
    let mut expected = BTreeMap::new();
    for (number, line) in (1..).zip(source.lines()) {
        let cost = line.split_once("; // ").map(|(_, costs)| costs.split(' ').nth(column).unwrap());
        expected.extend(cost.filter(|cost| *cost != "-").map(|cost| (number, cost.to_owned())));
    }
    let patterns = report.kernels().flat_map(|(.., kernel)| &kernel.access_patterns);
    let found = patterns
        .map(|it| (it.location.as_ref().unwrap().line, format!("{}/{}", it.cost, it.least)));
    assert_eq!(found.collect::<BTreeMap<_, _>>(), expected);
    assert_eq!(flagged(&report, Rule::UncoalescedAccess), ["global_stores", "row_for_each_thread"]);
    assert_has(
        message(&report, "row_for_each_thread"),
        &["takes 32", "per load of a warp", "(in a loop)"],
    );
    assert_has(message(&report, "shared_loads"), &["a 32-way bank conflict"]);
}

#[test]
fn in_cuda_each_access_has_its_sectors_or_its_passes() {
    has_the_costs_of_its_comments("patterns.cu", 0);
}

#[test]
fn in_hip_each_access_has_its_cache_lines_or_its_passes() {
    has_the_costs_of_its_comments("patterns.hip", 1);
}

#[test]
fn the_block_is_the_kernel_s_or_the_policy_s_or_is_said_to_be_assumed() {
    let body = "(float* p) { p[threadIdx.x * 64 + threadIdx.y] = 0; }";
    let source = format!(
        "extern \"C\" __global__ void assumed{body}
        extern \"C\" __global__ void told{body}
        extern \"C\" __global__ void __block_size__((4, 8, 1)) fixed{body}"
    );
    let project = Project::cuda(&source);
    project.policy(PATTERNS).passes();
    let told = "[[override]]\nkernel = ['told', 'fixed']\nreason = 'a column'\nlints.bank-conflict = { block = [1, 32] }";
    let report = project.policy(&format!("{PATTERNS}{told}")).passes();
    assert_eq!(report.jobs.compiled, 0);
    let block = |name| {
        let [pattern] = &kernel(&report, name).access_patterns[..] else { panic!("{name}") };
        (pattern.block_source, pattern.block, pattern.cost)
    };
    assert_eq!(block("assumed"), (ShapeSource::Assumed, [32, 8, 1], 32));
    assert_eq!(block("told"), (ShapeSource::Policy, [1, 32, 1], 4));
    assert_eq!(block("fixed"), (ShapeSource::Kernel, [4, 8, 1], 4));
    assert_eq!(flagged(&report, Rule::UncoalescedAccess), ["assumed"]);
    assert_has(
        report.findings[0].help.as_ref().unwrap(),
        &["a block of [32, 8, 1] is assumed", "256 bytes apart"],
    );

    for (block, complaint) in [
        ("[64, 64]", "a block has 1 to 1024 threads"),
        ("[]", "along x, y and z"),
        ("[0]", "not 0 × 1 × 1"),
    ] {
        assert_has(
            project.policy(&format!("[lints]\nbank-conflict = {{ block = {block} }}")).fails(),
            &[complaint],
        );
    }
}

#[test]
fn a_limit_and_a_depth_let_the_milder_accesses_pass() {
    let (project, _) = project_of("patterns.cu", "patterns.cu");
    let policy = "[lints]\nuncoalesced-access = { level = 'warn', depth = 1 }\nbank-conflict = { limit = 2 }";
    let report = project.policy(policy).passes();
    assert_eq!(flagged(&report, Rule::UncoalescedAccess), ["row_for_each_thread"]);
    let conflicts = report.findings.iter().filter(|finding| finding.rule == Rule::BankConflict);
    assert_eq!(conflicts.map(|finding| finding.value.unwrap()).collect::<Vec<_>>(), [32, 4]);
}

#[test]
fn a_load_that_the_compiler_moved_above_the_wait_is_flagged_and_one_written_there_on_request() {
    let (project, source) = project_of("waits.cu", "waits.cu");
    let targets = "[cuda]\ntargets = ['sm_90', 'sm_120']\n";
    let report = project.policy(targets).passes();
    assert_eq!(
        flagged_lines(&report, Rule::AccessBeforeWait),
        marked(&source, &["// moved"], false)
    );
    assert_eq!(report.findings.len(), 2);
    assert_has(
        report.findings[0].help.as_ref().unwrap(),
        &["the compiler moved it", "`__restrict__`"],
    );

    let report = project.policy(&format!("{targets}[lints]\naccess-before-wait = 'warn'")).passes();
    assert_eq!(
        flagged_lines(&report, Rule::AccessBeforeWait),
        marked(&source, &["// moved", "// early"], false)
    );

    project.edit("kernels/waits.cu", "const float* __restrict__ scale", "const float* scale");
    project.edit("kernels/waits.cu", "float* __restrict__ p", "float* p");
    assert_eq!(project.policy(targets).passes().findings, []);
}
