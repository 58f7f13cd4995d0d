//! The bindings of shaders: types, plain layouts and the code for wgpu.

mod consumers;
mod corpus;
mod declared;
mod groups;
mod limits;
mod naga;
mod random;
mod random_groups;
mod settings;

use std::fs;
use std::path::Path;

use crate::support::{Project, REPOSITORY, Run, SHADERS, lavapipe};

/// A crate with the files of `fixtures/shader-bindings/src` and the example's `gpu.rs`. It has the
/// example's dependencies, so that all crates share one build of them.
pub(crate) fn consumer() -> Project {
    let project = Project::new();
    let repository = Path::new(REPOSITORY);
    let example = |file| fs::read_to_string(repository.join("examples/wgpu").join(file)).unwrap();
    let manifest = example("Cargo.toml");
    let (_, rest) = manifest.split_once("[dependencies]\n").unwrap();
    let shared = rest.split("\n\n").next().unwrap();
    let dependencies = format!(
        "[dependencies]\nash = '0.38'\nbytemuck = '1'\nglam = {{ version = '0.34', features = ['bytemuck'] }}\n{shared}\n"
    );
    project
        .manifest(SHADERS, &dependencies)
        .build_script("kernelsmith::Build::new().dir(\"kernels\").run();")
        .copy(&repository.join("fixtures/shader-bindings/src"), "src")
        .write("src/gpu.rs", example("src/gpu.rs"));
    project
}

#[track_caller]
pub(crate) fn run(project: &Project) -> Run {
    Run::of(project.cargo_command("run").env("VK_ICD_FILENAMES", lavapipe())).succeeded()
}
