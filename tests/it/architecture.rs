//! The shape of the source tree.

use std::path::Path;
use std::process::Command;

use crate::support::{Project, REPOSITORY, output_of};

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
        ("crates/nvidia/src/cubin.rs", true),
        ("crates/model/src/kernel.rs", true),
    ] {
        let before = directives();
        project.write(file, project.read(file) + "\n");
        assert_eq!(directives() != before, discards, "{file}");
    }
}
