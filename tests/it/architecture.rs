//! The shape of the source tree.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{Project, REPOSITORY, output_of};

/// The rows of the picture on the architecture page, from the top.
fn rows() -> Vec<Vec<&'static str>> {
    let page = include_str!("../../docs/architecture.md");
    let picture = page.split("```crates\n").nth(1).unwrap().split("```").next().unwrap();
    let rows = picture.lines().filter(|line| !line.starts_with('─'));
    rows.map(|row| row.split([' ', '[', ']']).filter(|name| !name.is_empty()).collect()).collect()
}

fn name_in_picture(package: &str) -> &str {
    if package == "cargo-kernelsmith" { "cli" } else { package.trim_start_matches("kernelsmith-") }
}

/// The names of all packages that a user with these features of kernelsmith compiles.
fn packages_with(features: &str) -> Vec<String> {
    let mut tree = Command::new(env!("CARGO"));
    tree.current_dir(REPOSITORY).args([
        "tree",
        "--locked",
        "--package=kernelsmith",
        "--prefix=none",
    ]);
    tree.args(["--edges=no-dev", "--no-default-features", "--features", features]);
    output_of(&mut tree).lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn a_crate_uses_only_those_on_lower_rows_of_the_architecture_page() {
    let mut metadata = Command::new(env!("CARGO"));
    metadata.current_dir(REPOSITORY).args(["metadata", "--format-version=1", "--no-deps"]);
    let metadata: Value = serde_json::from_str(&output_of(&mut metadata)).unwrap();
    let rows = rows();
    let row_of = |package: &str| {
        let row = rows.iter().position(|row| row.contains(&name_in_picture(package)));
        row.unwrap_or_else(|| panic!("{package} is not in the picture"))
    };
    let mut published = metadata["packages"].as_array().unwrap().clone();
    published.retain(|package| package["publish"].is_null());
    assert_eq!(published.len(), rows.concat().len());
    for package in &published {
        let name = package["name"].as_str().unwrap();
        for dependency in package["dependencies"].as_array().unwrap() {
            let used = dependency["name"].as_str().unwrap();
            if used.starts_with("kernelsmith") && dependency["kind"].is_null() {
                assert!(row_of(used) > row_of(name), "{name} uses {used}, which is not below it");
            }
        }
    }
}

#[test]
fn nobody_compiles_a_backend_that_is_off_and_the_default_features_need_no_syn() {
    let has = |packages: &[String], name: &str| packages.iter().any(|package| package == name);
    let default = packages_with("default");
    assert!(has(&default, "kernelsmith-cuda"));
    for absent in
        ["syn", "serde", "naga", "kernelsmith-amd", "kernelsmith-clang", "kernelsmith-spirv"]
    {
        assert!(!has(&default, absent), "the default features bring {absent}");
    }
    let wgsl = packages_with("wgsl,bindings");
    assert!(has(&wgsl, "naga"));
    for absent in
        ["cpp_demangle", "kernelsmith-nvidia", "kernelsmith-declarations", "kernelsmith-khronos"]
    {
        assert!(!has(&wgsl, absent), "`wgsl` brings {absent}");
    }
}

#[test]
fn only_an_edit_to_the_stages_that_fill_the_cache_discards_it() {
    let project = Project::new();
    project.copy(&Path::new(REPOSITORY).join("crates"), "crates").write("Cargo.toml", "");
    let script = project.home.join("script");
    output_of(
        Command::new("rustc")
            .env("CARGO_PKG_VERSION", "0.0.0")
            .arg("--edition=2024")
            .arg(format!("{REPOSITORY}/build.rs"))
            .arg("-o")
            .arg(&script),
    );
    let directives = || output_of(Command::new(&script).current_dir(&project.root));
    for (file, discards) in [
        ("crates/cli/src/format/html/page.css", false),
        ("crates/lint/src/lib.rs", false),
        ("crates/nvidia/src/cubin/mod.rs", true),
        ("crates/model/src/kernel.rs", true),
    ] {
        let before = directives();
        project.write(file, project.read(file) + "\n");
        assert_eq!(directives() != before, discards, "{file}");
    }
}
