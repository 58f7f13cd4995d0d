//! Build scripts that run elsewhere than in a developer's own crate under Cargo.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cuda::FILL;
use crate::faults::script;
use crate::support::{INCLUDE, Project, REPOSITORY, Run, assert_has, output_of};

fn links_in(folder: &Path) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap);
    all.filter(walkdir::DirEntry::path_is_symlink).map(walkdir::DirEntry::into_path).collect()
}

#[test]
fn a_script_that_bazel_or_nix_runs_leaves_no_link_and_fails_with_a_status_and_a_message() {
    let project = Project::cuda(FILL);
    let out_dir = project.out_dir();
    let script = script(&project, &out_dir);
    assert!(!links_in(&project.cargo_out_dir()).is_empty(), "Cargo's run watches absent files");

    let run = || Run::of(&mut script());
    let directives = run().succeeded().stdout;
    assert_has(&directives, &["cargo:rustc-cfg=kernelsmith=\"cuda\""]);
    assert!(links_in(&out_dir).is_empty() && !directives.contains("=/../"), "{directives}");

    project.write("kernels/k.cu", "this is not CUDA");
    let failed = run();
    assert_eq!(failed.code, Some(1));
    assert_has(&failed.text[failed.stdout.len()..], &["error[compile-failed]", "kernels/k.cu"]);
    assert!(links_in(&out_dir).is_empty());
}

#[test]
fn a_git_dependency_stays_fresh_when_cargo_checks_it_out_again() {
    let library = Project::cuda(FILL);
    library.consumer("").write("src/lib.rs", format!("pub {INCLUDE}"));
    // By a path, kernelsmith would be a part of the git source, which Cargo never compiles again.
    library.manifest_with("version = '*'", "");
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]);
        output_of(git.args(arguments.split(' ')).current_dir(&library.root))
    };
    for arguments in ["init --quiet", "add --all", "commit --quiet --message=library"] {
        git(arguments);
    }
    let name = library.read("Cargo.toml").split('"').nth(1).unwrap().to_owned();
    let url = format!("file://{}", library.root.display());
    let user = library.sibling("user");
    let patch = format!("[patch.crates-io]\nkernelsmith = {{ path = {REPOSITORY:?} }}");
    user.manifest(&[], &format!("[dependencies]\n{name} = {{ git = {url:?} }}\n{patch}"));
    user.write("src/lib.rs", "");
    let compiling = format!("Compiling {name} ");
    assert_has(user.cargo("build").succeeded().text, &[&compiling]);

    // CI's caches keep Cargo's clone of the repository, and not its checkout.
    let metadata = user.cargo("metadata --format-version=1").succeeded().stdout;
    let metadata: serde_json::Value = serde_json::from_str(&metadata).unwrap();
    let mut packages = metadata["packages"].as_array().unwrap().iter();
    let package = packages.find(|package| package["name"] == name).unwrap();
    let checkout = Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap();
    assert_has(checkout.display(), &["/git/checkouts/"]);
    fs::remove_dir_all(checkout).unwrap();
    let again = user.cargo("build --verbose").succeeded().text;
    assert!(checkout.exists() && !again.contains("Compiling"), "{again}");
}
