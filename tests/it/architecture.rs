//! The shape of the source tree.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Project, REPOSITORY, output_of};

/// Each Rust file below `src`, with its path from there. The command line is another crate.
fn sources() -> Vec<(String, String)> {
    let src = Path::new(REPOSITORY).join("src");
    let files = walkdir::WalkDir::new(&src).into_iter().map(|entry| entry.unwrap().into_path());
    let files = files.filter(|file| file.extension().is_some_and(|it| it == "rs"));
    let named = |file: &Path| file.strip_prefix(&src).unwrap().to_str().unwrap().to_owned();
    files.map(|file| (named(&file), fs::read_to_string(&file).unwrap())).collect()
}

/// The top-level modules that `code` names after `crate::`, outside comments.
fn modules_used(code: &str) -> BTreeSet<String> {
    let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let first_word = |path: &str| {
        path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next().map(str::to_owned)
    };
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(first_word).collect()
}

#[test]
fn a_module_uses_only_those_on_lower_rows_of_the_architecture_page() {
    let page = fs::read_to_string(Path::new(REPOSITORY).join("docs/architecture.md")).unwrap();
    let rows: Vec<_> = page
        .lines()
        .filter_map(|line| Some(line.strip_prefix("| `")?.split_once(" |")?.0))
        .collect();
    let row_of =
        |module: &str| rows.iter().position(|row| row.split(['`', '/']).any(|it| it == module));
    let mut edges = 0;
    for (file, code) in sources() {
        let module = file.split(['/', '.']).next().unwrap();
        if ["lib", "testing"].contains(&module) || file.ends_with("tests.rs") {
            continue;
        }
        let own = row_of(module).unwrap_or_else(|| panic!("`{module}` is in no row"));
        for used in modules_used(&code).into_iter().filter(|used| module != "bin" && used != module)
        {
            assert!(row_of(&used) > Some(own), "{file} uses `{used}`, which is not below it");
            edges += 1;
        }
    }
    assert!(edges > 400, "only {edges} uses were seen");
}

#[test]
fn a_backend_is_its_folder_its_name_its_line_in_the_list_and_its_settings() {
    let mut elsewhere = sources();
    elsewhere.retain(|(file, code)| {
        let is_test = file.ends_with("tests.rs");
        !file.starts_with("backend/sycl/") && !is_test && code.to_lowercase().contains("sycl")
    });
    let files: BTreeSet<_> = elsewhere.iter().map(|(file, _)| file.as_str()).collect();
    assert_eq!(files, ["backend/mod.rs", "config/options.rs", "model/backend.rs"].into());
}

#[test]
fn only_an_edit_to_the_stages_that_fill_the_cache_discards_it() {
    let project = Project::new();
    project.copy(&Path::new(REPOSITORY).join("src"), "src");
    let script = project.home.join("script");
    output_of(
        Command::new("rustc")
            .arg("--edition=2024")
            .arg(format!("{REPOSITORY}/build.rs"))
            .arg("-o")
            .arg(&script),
    );
    let directives = || output_of(Command::new(&script).current_dir(&project.root));
    for (file, discards) in [
        ("src/bin/cargo-kernelsmith/format/html/page.css", false),
        ("src/lint/mod.rs", false),
        ("src/inspect/cubin.rs", true),
        ("src/model/kernel.rs", true),
    ] {
        let before = directives();
        project.write(file, project.read(file) + "\n");
        assert_eq!(directives() != before, discards, "{file}");
    }
}
