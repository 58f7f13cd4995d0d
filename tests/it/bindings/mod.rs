//! `bindings`: types, launches and host functions.

mod calls;
mod corpus;
mod faults;
mod launches;
mod layouts;
mod loaders;
mod machines;
mod records;
mod settings;
mod stored;

use std::path::{Path, PathBuf};
use std::process::Command;

use kernelsmith::Report;
use kernelsmith::interface::Interface;

use crate::support::{Project, REPOSITORY, Run};

/// The crate in `fixtures/bindings`, without its manifest.
fn fixture() -> Project {
    let project = Project::new();
    project.copy(&Path::new(REPOSITORY).join("fixtures/bindings"), ".");
    project
}

fn interface<'a>(report: &'a Report, module: &str) -> &'a Interface {
    report.modules.iter().find(|it| it.name == module).unwrap().interface.as_ref().unwrap()
}

/// Runs clippy, with no Cargo and no dependency, on `code` beside the last in-process build's.
/// Returns the program or library that it makes.
#[track_caller]
fn compile(project: &Project, attributes: &str, code: &str, crate_type: &str) -> PathBuf {
    compile_with(project, attributes, code, &["--edition=2024", "--crate-type", crate_type])
}

#[track_caller]
fn compile_with(project: &Project, attributes: &str, code: &str, flags: &[&str]) -> PathBuf {
    let generated = project.out_dir().join("kernels.rs").display().to_string();
    project.write(
        "user.rs",
        format!("{attributes}\npub mod kernels {{ include!({generated:?}); }}\n{code}"),
    );
    let output = project.home.join("user");
    let mut clippy = Command::new("clippy-driver");
    clippy.args(["-Dwarnings", "-Dclippy::pedantic"]).args(flags);
    Run::of(clippy.arg(project.root.join("user.rs")).arg("-o").arg(&output)).succeeded();
    output
}

/// As [`compile`], for a library with neither `std` nor `unsafe`.
#[track_caller]
pub(crate) fn check(project: &Project, code: &str) {
    compile(project, "#![no_std]\n#![forbid(unsafe_code)]", code, "lib");
}
