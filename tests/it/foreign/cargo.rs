//! A build script that gates another build, with the features that users have by default.

use super::{DENY_SPILLS, GENERIC, PLAIN, SPILLING, listing, named};
use crate::support::{Project, Run, assert_has, kernel};

#[test]
#[ignore = "slow: scripts/slow"]
fn the_cmake_example_runs_and_is_refused_with_its_spilling_kernel() {
    let project = Project::example("cmake");
    let features = "--features kernelsmith/hip,kernelsmith/metal";
    let run = project.cargo(&format!("run {features}")).succeeded();
    assert!(run.stdout.starts_with("The ") && !run.text.contains("warning"), "{}", run.text);
    assert_has(
        project.cargo(&format!("build {features},spill")).failed().text,
        &["error[register-spill]: `smooth` spills", "native/smooth.cu:2"],
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn cargo_reruns_for_the_archive_and_cuobjdump_expands_it_without_the_feature() {
    let project = Project::new();
    let archive = |source: &str, flags: &str| {
        project.write("k.cu", named(source, "k"));
        project.shell(&format!("nvcc -c -arch=sm_90 {flags} k.cu && ar rcs libk.a k.o"));
    };
    archive(GENERIC, "-Xfatbin -compress-all");
    let script = "let own = std::env::var(\"OUT_DIR\").unwrap() + \"/kernels.rs\";
        std::fs::write(own, \"fn main() {}\").unwrap();
        kernelsmith::Build::new().file(\"libk.a\").run();";
    project.manifest(&[], "").build_script(script).policy(DENY_SPILLS);
    project.write("src/main.rs", "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));");

    let without_toolkit = || {
        let cargo = std::path::Path::new(env!("CARGO"));
        let path = format!("{}:/usr/bin:/bin", cargo.parent().unwrap().display());
        Run::of(project.cargo_command("build").env("PATH", path).env_remove("CUDA_HOME"))
    };
    assert_has(
        without_toolkit().failed().text,
        &["without cuobjdump", "features = [\"decompress\"]"],
    );

    assert!(project.script_runs(&[]) && !project.script_runs(&[]));
    let report = project.cargo_report();
    assert_eq!(listing(&report), ["k/k sm_90 k"]);
    assert_eq!(kernel(&report, "k").generic_accesses, Some(1));

    archive(SPILLING, "");
    assert_has(project.cargo("build").failed().text, &["`k` spills"]);
    archive(PLAIN, "");
    assert_has(
        without_toolkit().succeeded().text,
        &["the compressed PTX in libk.a is not checked"],
    );
}
