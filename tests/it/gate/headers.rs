//! Findings in a template library's headers.

use std::collections::BTreeSet;
use std::path::Path;

use kernelsmith::{Backend, Level, Options, Override, Rule};

use crate::support::{Project, REPOSITORY, flagged};

/// A crate that includes the headers of `../library`.
fn beside_a_library() -> Project {
    let project = Project::new();
    project.copy(&Path::new(REPOSITORY).join("fixtures/faults/header-library"), "..");
    project
}

#[test]
fn an_override_for_a_librarys_folder_waives_its_findings_and_not_the_users() {
    let project = beside_a_library();
    let absolute = project.home.join("library").display().to_string();
    for folder in ["../library", &absolute] {
        let theirs =
            Override::new("not ours").source(folder).lint(Rule::CompilerWarning, Level::Allow);
        let mut build = project.build();
        build.add_override(theirs.lint(Rule::GlobalAddressSpace, Level::Allow));
        let report = build.try_run().unwrap();
        assert_eq!((report.findings.len(), report.waived.len()), (0, 3));

        let own = build.options(Backend::Cuda, Options::new().define("OWN", 1)).try_run();
        assert_eq!(flagged(own.unwrap_err().report().unwrap(), Rule::GlobalAddressSpace), ["own"]);
    }
}

#[test]
fn a_folder_whose_headers_have_no_finding_is_in_use_if_they_are_included() {
    let project = beside_a_library();
    project.write("../library/include/gemm.h", "").write("kernels/k.cu", "#include <gemm.h>");
    project.write("../unused/other.h", "");
    let passes = |folder: &str| {
        let entry = Override::new("not ours").source(folder).lint(Rule::Registers, Level::Allow);
        project.build().add_override(entry).try_run().is_ok()
    };
    assert!(passes("../library") && !passes("../unused"));
}

#[test]
fn long_names_fit_a_line_and_differ_and_are_stored_whole() {
    let project = beside_a_library();
    let error = project.fails();
    assert!(error.to_string().lines().all(|line| line.chars().count() < 200), "{error}");
    let report = error.report().unwrap();
    let shown: BTreeSet<_> =
        report.kernels().map(|(.., it)| it.display_name().into_owned()).collect();
    assert!(
        shown.len() == 2 && shown.iter().all(|name| error.to_string().contains(name)),
        "{error}"
    );

    let one = Override::new("by its short name").kernel(shown.first().unwrap());
    let mut build = project.build();
    build.add_override(one.lint(Rule::GlobalAddressSpace, Level::Allow));
    let blessed = build.env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    assert_eq!(blessed.waived.iter().filter(|it| it.finding.reason.is_some()).count(), 1);
    for whole in flagged(report, Rule::GlobalAddressSpace) {
        assert!(whole.len() > 2000 && project.read("kernelsmith-baseline.toml").contains(whole));
    }
}
