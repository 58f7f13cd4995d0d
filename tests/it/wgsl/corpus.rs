//! vello's shaders, through vello's own preprocessor, and Bevy's WESL.

use std::path::Path;

use super::validate_all;
use crate::support::{INCLUDE, Project, REPOSITORY, SHADERS, assert_has, crate_source};

const BEVY: &str = "0.20.1";
const VELLO: &str = "0.12.1";

#[test]
#[ignore = "fetches and builds vello_shaders"]
fn vellos_23_permutations_are_valid_and_a_typo_in_a_shared_file_is_reported_at_its_line() {
    let project = Project::new();
    let dependency = format!(
        "vello_shaders = {{ version = '={VELLO}', default-features = false, features = ['compile'] }}"
    );
    project
        .copy(&Path::new(REPOSITORY).join("fixtures/vello-port"), ".")
        .copy(&crate_source("vello_shaders", VELLO).join("shader"), "shader")
        .manifest(SHADERS, &dependency)
        .write("src/lib.rs", INCLUDE);
    let targets = "[wgsl]\ntargets = ['vulkan1.0', 'vulkan1.1', 'vulkan1.2', 'vulkan1.3']\nvalidate = false\n";
    project.write("kernelsmith.toml", project.read("kernelsmith.toml") + targets);
    let run = project.cargo("build").succeeded();
    assert!(!run.text.contains("warning"), "{}", run.text);
    assert_eq!(validate_all(&project.cargo_out_dir(), &project.cargo_report()), 23 * 4);

    let file = "shader/shared/pathtag.wgsl";
    let code = "a.trans_ix + b.trans_ix";
    let line = project.read(file).lines().position(|line| line.contains(code)).unwrap() + 1;
    let run = project.edit(file, code, "a.trans_ix + b.tarns_ix").cargo("build").failed();
    assert_has(&run.text, &[&format!("{file}:{line}:"), "`tarns_ix`"]);
    assert_eq!(project.cargo_report().errors.len(), 1, "{}", run.text);
}

#[test]
#[ignore = "fetches three of Bevy's crates, with their dependencies"]
fn every_entry_shader_of_bevy_pbr_and_bevy_core_pipeline_is_valid_spirv() {
    let project = Project::new();
    project.copy(&Path::new(REPOSITORY).join("fixtures/bevy-port"), ".");
    for package in ["bevy_pbr", "bevy_core_pipeline", "bevy_render"] {
        project.copy(&crate_source(package, BEVY).join("src"), &format!("bevy/{package}"));
    }
    for (package, shaders) in [("bevy_pbr", 37), ("bevy_core_pipeline", 9)] {
        let report = project.builder().dir(format!("bevy/{package}")).try_run().unwrap();
        assert_eq!(validate_all(&project.out_dir(), &report), shaders);
    }
}
