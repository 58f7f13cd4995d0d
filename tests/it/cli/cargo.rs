//! Driving Cargo: setting up, choosing a package, and acting on that one alone.

use std::fs;
use std::process::Command;

use super::{DENY_SPILLS, ERROR, FINDINGS, SCALE, ends_with, row};
use crate::support::{Project, REPOSITORY, Run, assert_has};

/// Goes from an empty crate to a fixed kernel. `cli` runs a subcommand, which must end with a status.
fn walk_through(project: &Project, cli: impl Fn(&str, i32) -> Run) {
    project.consumer("").edit("Cargo.toml", "kernelsmith = ", "# ");
    fs::remove_file(project.root.join("build.rs")).unwrap();
    cli("init", 0);
    assert_has(cli("report", 0).stdout, &["saxpy", "1 kernel: 0 denied"]);
    assert_has(cli("diff", ERROR).text, &["there is no baseline"]);

    let starved = fs::read(format!("{REPOSITORY}/examples/cuda/kernels/starved.cu")).unwrap();
    project.write("kernels/starved.cu", starved);
    assert_has(project.cargo("build").failed().text, &["error[register-spill]: `starved`"]);
    let report = cli("report", FINDINGS).stdout;
    assert!(report.lines().nth(1).unwrap().starts_with("starved"), "{report}");
    cli("bless", 0);

    let explained = cli("explain starved", 0).stdout;
    let fix = explained.split("Fix: declared with `").nth(1).unwrap().split('`').next().unwrap();
    let promised = row(&explained, fix)[0];
    project.edit("kernels/starved.cu", "__launch_bounds__(1024, 1)", fix);
    let diff = cli("diff --format markdown", 0).stdout;
    assert_has(diff, &["| starved | starved | sm\\_80 |", &format!("64 → {promised} |"), " → 0 |"]);
}

#[test]
fn a_new_crate_has_a_spill_refused_explained_fixed_and_shown_in_the_diff() {
    let project = Project::new();
    walk_through(&project, |arguments, status| project.cli(arguments, status));
}

#[test]
#[ignore = "builds the command in release mode"]
fn corpus_the_same_works_after_cargo_install() {
    let project = Project::new();
    let mut install = Command::new(env!("CARGO"));
    install.args(["install", "--locked", "--path", &format!("{REPOSITORY}/crates/cli"), "--root"]);
    ends_with(install.arg(&project.home), 0);
    walk_through(&project, |arguments, status| {
        let mut cargo = project.cargo_command(&format!("kernelsmith {arguments}"));
        let path = crate::support::variable("PATH").unwrap();
        let folders = [project.home.join("bin")].into_iter().chain(std::env::split_paths(&path));
        ends_with(cargo.env("PATH", std::env::join_paths(folders).unwrap()), status)
    });
}

#[test]
fn init_overwrites_nothing_and_says_what_to_add_to_a_script_that_is_there() {
    let project = Project::cuda(SCALE);
    project.consumer("").build_script("");
    let files = || ["Cargo.toml", "build.rs", "kernelsmith.toml"].map(|file| project.read(file));
    let before = files();
    assert_has(project.cli("init", 0).stdout, &["Add to `main`", "Build::new()"]);
    assert_eq!(files(), before);
    assert!(!project.root.join("kernels/saxpy.cu").exists());
    assert_has(project.cli("report", ERROR).text, &["ran no kernelsmith build"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn bless_and_export_act_on_the_chosen_package_alone_however_often_they_run() {
    let project = Project::new();
    let dependency = format!("[build-dependencies]\nkernelsmith = {{ path = {REPOSITORY:?} }}");
    project
        .consumer("")
        .write("Cargo.toml", "[workspace]\nresolver = \"2\"\nmembers = [\"*-member\"]");
    for (name, rest) in
        [("upper-member", "lower-member.path = \"../lower-member\""), ("lower-member", "")]
    {
        let manifest = format!(
            "[package]\nname = \"{name}\"\nedition = \"2021\"\n{dependency}\n[dependencies]\n{rest}"
        );
        project
            .write(&format!("{name}/Cargo.toml"), manifest)
            .write(&format!("{name}/build.rs"), project.read("build.rs"))
            .write(&format!("{name}/src/lib.rs"), "")
            .write(&format!("{name}/kernels/k.cu"), SCALE);
    }
    assert_has(project.cli("report", ERROR).text, &["choose a package with -p", "upper-member"]);
    assert_has(project.cli("report -p nobody", ERROR).text, &["no such package"]);
    for (command, file) in
        [("bless", "kernelsmith-baseline.toml"), ("export", "kernelsmith-export/manifest.json")]
    {
        let written = |package: &str| project.root.join(package).join(file);
        project.cli(&format!("{command} -p upper-member"), 0);
        fs::remove_file(written("upper-member")).unwrap();
        for _ in 0..2 {
            project.cli(&format!("{command} --manifest-path upper-member/Cargo.toml"), 0);
        }
        assert!(written("upper-member").exists() && !written("lower-member").exists());
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_report_has_every_build_and_feature_of_the_last_run_and_none_of_earlier_runs() {
    let project = Project::cuda(SCALE);
    let build =
        |name| format!("kernelsmith::Build::new().dir(\"kernels\").name(\"{name}\").run();");
    project
        .consumer("")
        .manifest(&[], "[features]\nmore = []")
        .build_script(&(build("kernels") + &build("moe")))
        .write("kernels/more.cu", SCALE)
        .policy("[[source]]\nfiles = \"kernels/more.cu\"\nfeature = \"more\"");
    assert_has(project.cli("report --features more", 0).stdout, &["moe:more", "4 kernels"]);
    project.cli("bless", 0);
    assert_eq!(project.cli("diff --check", 0).stdout, "2 kernels: 2 unchanged\n");

    project.build_script(&build("kernels"));
    for _ in 0..2 {
        assert_has(project.cli("report", 0).stdout, &["1 kernel:"]);
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_slow_build_shows_its_progress_on_stderr() {
    let project = Project::cuda(SCALE);
    project.consumer("").edit(
        "build.rs",
        "run();",
        "run(); std::thread::sleep(std::time::Duration::from_secs(2));",
    );
    let run = project.cli("report", 0);
    assert_has(&run.text, &["Building [1/1] kernels/k.cu for sm_90"]);
    assert!(run.stdout.starts_with("kernel "), "{}", run.stdout);
}

#[test]
fn a_broken_kernel_or_script_is_an_error_and_a_refusal_is_a_finding() {
    let project = Project::cuda("__global__ void k() { oops; }");
    project.consumer("");
    assert_has(project.cli("report", ERROR).text, &["error[compile-failed]", "oops"]);

    project.write("kernels/k.cu", SCALE).fixture("cuda/spill.cu").policy(DENY_SPILLS);
    assert_has(project.cli("export", FINDINGS).text, &["starved", "is not exported"]);
    assert!(!project.root.join("kernelsmith-export").exists());

    project.policy("").edit("build.rs", "run();", "run(); panic!(\"afterwards\");");
    assert_has(project.cli("report", ERROR).text, &["afterwards"]);
}
