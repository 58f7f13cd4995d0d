//! One policy for a workspace, and none for those who depend on a library.

use std::fs;
use std::process::Command;

use kernelsmith::{ErrorCode, Level, Rule};

use super::{DENY_SPILLS, spilling};
use crate::support::{Run, assert_has, flagged, output_of};

#[test]
fn a_member_extends_the_workspace_s_lints_and_builds_without_them_once_published() {
    let project = spilling("extends = \"../lints.toml\"\n[lints]\nregisters = \"warn\"");
    let for_another =
        "[[override]]\nkernel = \"of_another_member\"\nreason = \"x\"\nlints.registers = \"allow\"";
    project.write(
        "../lints.toml",
        format!("{DENY_SPILLS}registers = {{ level = \"deny\", limit = 64 }}\n{for_another}"),
    );
    let error = project.fails();
    let levels: Vec<_> = error
        .report()
        .unwrap()
        .findings
        .iter()
        .map(|finding| (finding.rule, finding.level))
        .collect();
    assert_eq!(
        levels,
        [
            (Rule::RegisterSpill, Level::Deny),
            (Rule::RegisterSpill, Level::Deny),
            (Rule::Registers, Level::Warn)
        ]
    );
    assert_has(error, &["denied by ../lints.toml:2"]);

    fs::remove_file(project.home.join("lints.toml")).unwrap();
    assert_has(project.fails(), &["there is no file", "lints.toml"]);
    let published = project.write("Cargo.toml.orig", "").passes();
    assert_eq!(flagged(&published, Rule::RegisterSpill).len(), 2);
}

#[test]
fn files_that_extend_each_other_are_refused() {
    assert_has(spilling("extends = \"kernelsmith.toml\"").fails(), &["goes round in a circle"]);
}

#[test]
fn a_vendored_crate_only_warns_is_never_blessed_and_can_be_held_to_its_policy() {
    let project = spilling(DENY_SPILLS);
    assert_eq!(
        project.build().env("KERNELSMITH_LINTS", "warn").try_run().unwrap().findings[0].level,
        Level::Warn
    );

    project.write(".cargo-checksum.json", "{}");
    let report = project.build().env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    assert_eq!(report.findings[0].capped.as_deref(), Some("the crate is built as a dependency"));
    assert!(!project.root.join("kernelsmith-baseline.toml").exists());
    assert_eq!(
        project.build().env("KERNELSMITH_LINTS", "deny").try_run().unwrap_err().code(),
        ErrorCode::PolicyDenied
    );
}

#[test]
fn a_git_dependency_s_policy_does_not_break_its_user() {
    let library = spilling(DENY_SPILLS);
    library.consumer("").write("src/lib.rs", "");
    // A dependency is looked for by its name, which the manifest's first lines give.
    let name = library.read("Cargo.toml").split('"').nth(1).unwrap().to_owned();
    let commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm test";
    output_of(Command::new("sh").args(["-c", commit]).current_dir(&library.root));

    let user = library.sibling("user");
    user.manifest(
        &[],
        &format!("[dependencies]\n{name} = {{ git = \"file://{}\" }}", library.root.display()),
    )
    .write("src/lib.rs", "");
    user.cargo("check").succeeded();
    assert_has(
        Run::of(user.cargo_command("check").env("KERNELSMITH_LINTS", "deny")).failed().text,
        &["error[register-spill]"],
    );
}
