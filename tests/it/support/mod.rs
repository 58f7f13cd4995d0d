//! Test crates, and helpers that read their reports and outputs.

mod cargo;
mod corpus;
mod project;
mod seeds;

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

pub(crate) use cargo::{INCLUDE, Run, SHADERS, cudarc_dependency};
pub(crate) use corpus::crate_source;
use kernelsmith::Report;
use kernelsmith::Rule;
use kernelsmith::report::Kernel;
pub(crate) use project::Project;
pub(crate) use seeds::{for_each_seed, seeds};

pub(crate) const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A variable of the test's own process.
pub(crate) fn variable(name: &str) -> Option<std::ffi::OsString> {
    #[expect(clippy::disallowed_methods, reason = "no build script is running")]
    std::env::var_os(name)
}

/// The full path of a program. One that is missing fails the test, and never skips it.
pub(crate) fn tool(name: &str) -> PathBuf {
    let path = variable("PATH").unwrap_or_default();
    let found =
        std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("{name} is not on PATH: run the tests with scripts/test"))
}

/// The manifest of lavapipe, for `VK_ICD_FILENAMES`.
pub(crate) fn lavapipe() -> PathBuf {
    let drivers = std::fs::read_dir("/usr/share/vulkan/icd.d").into_iter().flatten().flatten();
    let found = drivers.map(|it| it.path()).find(|it| it.to_string_lossy().contains("lvp_icd"));
    found.expect("lavapipe is not installed: run the tests with scripts/test")
}

/// What `command` prints. It must succeed.
pub(crate) fn output_of(command: &mut Command) -> String {
    Run::of(command).succeeded().text
}

/// The first measured kernel of this name.
pub(crate) fn kernel<'a>(report: &'a Report, name: &str) -> &'a Kernel {
    let mut kernels = report.kernels().map(|(.., kernel)| kernel);
    kernels
        .find(|kernel| kernel.short_name() == name)
        .unwrap_or_else(|| panic!("no kernel `{name}`"))
}

/// The kernels that `rule` flagged, sorted and deduplicated.
pub(crate) fn flagged(report: &Report, rule: Rule) -> Vec<&str> {
    let findings = report.findings.iter().filter(|finding| finding.rule == rule);
    let mut names: Vec<_> = findings.filter_map(|finding| finding.kernel.as_deref()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// The jobs that were compiled, and those that were cached.
pub(crate) fn jobs(report: &Report) -> (u32, u32) {
    (report.jobs.compiled, report.jobs.cached)
}

/// "format target" for each image of the first module.
pub(crate) fn images(report: &Report) -> Vec<String> {
    report.modules[0]
        .images
        .iter()
        .map(|image| format!("{} {}", image.format, image.target))
        .collect()
}

/// Asserts that `text` has each of `parts`.
#[track_caller]
pub(crate) fn assert_has(text: impl std::fmt::Display, parts: &[&str]) {
    let text = format!("{text}");
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

/// Waits for another process, and fails the test if that takes minutes.
#[track_caller]
pub(crate) fn wait_until(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain");
        std::thread::sleep(Duration::from_millis(20));
    }
}
