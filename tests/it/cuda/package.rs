//! kernelsmith as its users get it, and its example as they run it.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use super::FILL;
use crate::support::{Project, REPOSITORY, assert_has, output_of};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The main job: the kernel is embedded, and one that spills fails the build.
#[track_caller]
fn embeds_a_kernel_and_refuses_a_spill(project: &Project) {
    assert_eq!(project.cargo("run").succeeded().stdout, "fill");
    let starved = fs::read(format!("{REPOSITORY}/examples/cuda/kernels/starved.cu")).unwrap();
    project.write("kernels/starved.cu", starved);
    project.policy("[lints]\nregister-spill = 'deny'");
    assert_has(project.cargo("build").failed().text, &["error[register-spill]: `starved`"]);
}

fn consumer() -> Project {
    let project = Project::cuda(FILL);
    project.consumer("print!(\"{}\", kernels::cuda::k::FILL.symbol);");
    project
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_crate_builds_with_the_packages() {
    let project = consumer();
    let mut package = Command::new(env!("CARGO"));
    package.current_dir(REPOSITORY).args([
        "package",
        "--workspace",
        "--no-verify",
        "--allow-dirty",
    ]);
    output_of(package.arg("--target-dir").arg(&project.home));

    // Each package stands in for its entry in the registry.
    let mut patches = "[patch.crates-io]\n".to_owned();
    for entry in fs::read_dir(project.home.join("package")).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let Some(name) = file.strip_suffix(&format!("-{VERSION}.crate")) else { continue };
        let mut tar = Command::new("tar");
        output_of(tar.current_dir(&project.home).args(["xf", &format!("package/{file}")]));
        assert!(project.home.join(format!("{name}-{VERSION}/LICENSE-MIT")).is_file(), "{name}");
        writeln!(patches, "{name} = {{ path = '../{name}-{VERSION}' }}").unwrap();
    }
    assert_has(&patches, &["\nkernelsmith =", "\nkernelsmith-cuda =", "\ncargo-kernelsmith ="]);
    project.manifest_with(&format!("version = '={VERSION}'"), &patches);
    embeds_a_kernel_and_refuses_a_spill(&project);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_crate_builds_with_a_git_url() {
    let project = consumer();
    // The working tree, as a repository of its own, so that this also tests what is not committed.
    let repository = project.home.join("repository");
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        output_of(git.arg("--git-dir").arg(&repository).current_dir(REPOSITORY).args(arguments))
    };
    git(&["init", "--bare", "--quiet"]);
    git(&["--work-tree=.", "add", "--all"]);
    git(&["--work-tree=.", "commit", "--quiet", "--message=test"]);
    project.manifest_with(&format!("git = 'file://{}'", repository.display()), "");
    embeds_a_kernel_and_refuses_a_spill(&project);
    assert_has(project.read("Cargo.lock"), &["git+file://"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_example_prints_its_kernels_and_refuses_its_spill() {
    let example = Project::example("cuda");
    let run = example.cargo("run").succeeded();
    assert_has(
        run.stdout,
        &[
            "cuda::saxpy",
            "cubin for sm_90",
            "0 bytes spilled, 100% occupancy at 256 threads",
            "fatbin for all",
        ],
    );
    example.cargo("clippy -- --deny warnings --deny clippy::pedantic").succeeded();
    assert_has(
        example.cargo("build --features spill").failed().text,
        &["error[register-spill]: `starved`", "3 in all"],
    );
}
