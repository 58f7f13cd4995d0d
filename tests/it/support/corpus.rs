//! Other people's kernels, which come through Cargo and are never committed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Run;

static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());

/// The folder into which Cargo has unpacked this version of a crate. Nothing of it is built.
pub(crate) fn crate_source(name: &str, version: &str) -> PathBuf {
    // For a machine with no network, which has been given the crates unpacked.
    if let Some(folder) = super::variable("KERNELSMITH_CORPUS") {
        return Path::new(&folder).join(format!("{name}-{version}"));
    }
    let _turn = ONE_AT_A_TIME.lock();
    let fetcher = Path::new(env!("CARGO_TARGET_TMPDIR")).join("corpus").join(name);
    fs::create_dir_all(&fetcher).unwrap();
    let manifest = format!(
        "[package]\nname = \"fetcher\"\nedition = \"2021\"\n[lib]\npath = \"lib.rs\"\n[workspace]\n\
         [dependencies]\n{name} = {{ version = \"={version}\", default-features = false }}\n"
    );
    fs::write(fetcher.join("Cargo.toml"), manifest).unwrap();
    let metadata = Run::of(
        Command::new(env!("CARGO")).current_dir(&fetcher).args(["metadata", "--format-version=1"]),
    );
    let metadata: serde_json::Value = serde_json::from_str(&metadata.succeeded().stdout).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == name);
    Path::new(package.unwrap()["manifest_path"].as_str().unwrap()).parent().unwrap().to_owned()
}
