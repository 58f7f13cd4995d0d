//! Programs and files from the first release keep working. See also `scripts/compat`.

use std::path::Path;

use kernelsmith::Report;

use crate::support::{Project, REPOSITORY, cudarc_dependency, jobs};

#[test]
fn a_crate_written_against_the_first_release_builds_and_prints_the_same() {
    let project = Project::new();
    project.copy(&Path::new(REPOSITORY).join("fixtures/first-release"), ".");
    let rest = format!("{}[features]\ngpu = []", cudarc_dependency());
    let run = project.manifest(&["spirv", "wgsl"], &rest).cargo("run --features gpu").succeeded();
    assert_eq!(run.stdout, project.read("expected.txt"));
    // A warning from rustc, such as a deprecation, would break the users who deny warnings.
    assert!(!run.text.contains("--> "), "{}", run.text);
}

#[test]
fn the_policy_baseline_report_and_export_of_the_first_release_open_whole() {
    let project = Project::new();
    project.copy(&Path::new(REPOSITORY).join("fixtures/formats/v1"), ".");
    let stored = project.read("kernelsmith-report.json");
    let then: Report = serde_json::from_str(&stored).unwrap();
    assert_eq!(
        serde_json::to_value(&then).unwrap(),
        serde_json::from_str::<serde_json::Value>(&stored).unwrap()
    );

    // With no compiler, this passes only if the policy, the export and the baseline are all read.
    let now = project.build().env("NVCC", "/no/nvcc").try_run().unwrap();
    assert_eq!((jobs(&now), &now.modules, &now.waived), ((0, 1), &then.modules, &then.waived));
    assert_eq!(now.waived.len(), 3);
}
