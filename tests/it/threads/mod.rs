//! The rules about what threads do to each other, and to memory.

mod accesses;
mod barriers;
mod cli;
mod corpus;
mod gpu;
mod policy;
mod random;

use std::collections::BTreeSet;
use std::path::Path;

use kernelsmith::{Report, Rule};

use crate::support::{Project, REPOSITORY};

/// A project whose one source is this file of `fixtures/threads`, under the name `copy`.
fn project_of(fixture: &str, copy: &str) -> (Project, String) {
    let source =
        std::fs::read_to_string(Path::new(REPOSITORY).join("fixtures/threads").join(fixture))
            .unwrap();
    let project = Project::new();
    project.write(&format!("kernels/{copy}"), &source);
    (project, source)
}

/// The numbers of the lines that end in one of `marks`, without those that are for CUDA alone if this `is_hip`.
fn marked(source: &str, marks: &[&str], is_hip: bool) -> BTreeSet<u32> {
    let lines =
        (1..).zip(source.lines()).take_while(|(_, line)| !(is_hip && *line == "#ifndef __HIP__"));
    let found: BTreeSet<_> = lines
        .filter(|(_, line)| marks.iter().any(|mark| line.ends_with(mark)))
        .map(|it| it.0)
        .collect();
    assert!(!found.is_empty());
    found
}

/// The lines that `rule` flags. No kernel whose name starts with `sound` may be among them.
#[track_caller]
fn flagged_lines(report: &Report, rule: Rule) -> BTreeSet<u32> {
    let findings: Vec<_> = report.findings.iter().filter(|finding| finding.rule == rule).collect();
    for finding in &findings {
        assert!(
            !finding.kernel.as_ref().unwrap().to_lowercase().starts_with("sound"),
            "{finding:?}"
        );
        assert!(finding.file.as_ref().unwrap().starts_with("kernels/"), "{finding:?}");
    }
    findings.iter().map(|finding| finding.line.unwrap_or(0)).collect()
}
