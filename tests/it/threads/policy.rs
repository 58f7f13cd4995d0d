//! The rules about lines under overrides, the baseline and the cache.

use kernelsmith::Rule;
use kernelsmith::report::Waiver;

use super::flagged_lines;
use crate::support::{Project, assert_has, flagged};

const HEADER: &str = "__device__ inline void clear(float* p, int columns) {
    p[blockIdx.x * columns] = 0;
}";
const DENY: &str = "[lints]\nindex-overflow = 'deny'\n";

/// Three kernels in two files, which share the header's line.
fn sharing_a_line() -> Project {
    let project = Project::new();
    let kernel = |name| {
        format!("extern \"C\" __global__ void {name}(float* p, int n) {{\nclear(p, n);\n}}\n")
    };
    project.write("kernels/clear.cuh", HEADER);
    project.write(
        "kernels/a.cu",
        format!("#include \"clear.cuh\"\n{}{}", kernel("one"), kernel("two")),
    );
    project.write("kernels/b.cu", format!("#include \"clear.cuh\"\n{}", kernel("three")));
    project
}

#[test]
fn one_line_gives_one_message_however_many_kernels_have_it() {
    let project = sharing_a_line();
    let error = project.policy(DENY).fails();
    assert_eq!(flagged(error.report().unwrap(), Rule::IndexOverflow), ["one", "three", "two"]);
    assert_eq!(error.to_string().matches("error[index-overflow]").count(), 1, "{error}");
    assert_has(error, &["kernels/clear.cuh:2", "3 in all"]);
}

#[test]
fn an_override_selects_by_the_kernel_or_by_the_header_of_the_line() {
    let project = sharing_a_line();
    let allow = |selector| {
        format!("{DENY}[[override]]\n{selector}\nreason = 'small'\nlints.index-overflow = 'allow'")
    };
    let error = project.policy(&allow("kernel = 't*'")).fails();
    assert_eq!(flagged(error.report().unwrap(), Rule::IndexOverflow), ["one"]);
    let report = project.policy(&allow("source = 'kernels/clear.cuh'")).passes();
    assert_eq!((report.findings.len(), report.waived.len()), (0, 3));
    assert_eq!(report.waived[0].finding.reason.as_deref(), Some("small"));
}

#[test]
fn the_baseline_accepts_the_lines_that_it_has_wherever_they_move_and_no_more() {
    let project = sharing_a_line();
    project.policy(DENY).build().env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    project.write("kernels/clear.cuh", format!("// A line more.\n{HEADER}"));
    let report = project.passes();
    assert_eq!((report.findings.len(), report.jobs.compiled), (0, 0));
    assert!(report.waived.iter().all(|it| it.by == Waiver::Baseline && it.finding.line == Some(3)));
    assert_eq!(report.waived.len(), 3);

    project.edit("kernels/b.cu", "clear(p, n);", "clear(p, n);\np[blockIdx.y * n + 1] = 1;");
    let error = project.fails();
    assert_eq!(flagged_lines(error.report().unwrap(), Rule::IndexOverflow), [3, 4].into());
    assert_eq!(flagged(error.report().unwrap(), Rule::IndexOverflow), ["three"]);
    assert_has(error, &["(baseline 1 → 2 such)"]);

    // A figure of the baseline that is no longer read is not missed.
    let report = project.policy("[lints]\nregression = { level = 'deny', limit = 100 }").passes();
    assert_eq!(report.notices, [""; 0]);
}

#[test]
fn a_kernel_whose_callee_is_in_another_file_is_not_said_to_be_sound() {
    let project = Project::new();
    project.write(
        "kernels/a.cu",
        "__device__ void wait(); __global__ void k() { if (threadIdx.x) wait(); __syncthreads(); }",
    );
    project.write("kernels/b.cu", "__device__ void wait() { __syncthreads(); }");
    let policy = "[[source]]\nfiles = ['kernels/*.cu']\nlink = true\nrdc = true\n[lints]\ndivergent-barrier = 'deny'";
    assert_has(
        project.policy(policy).passes().notices.join("\n"),
        &["divergent-barrier", "cannot be checked"],
    );
}
