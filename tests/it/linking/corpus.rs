//! Ports of crates that are built with cc, against those crates' own builds.

use std::collections::BTreeMap;
use std::path::Path;

use kernelsmith::Backend;

use crate::cuda::sass;
use crate::support::{Project, REPOSITORY, Run, assert_has, crate_source};

/// The instructions of each function in `archive`, by its architecture and its name. With a device
/// link there are two of each, and both are kept.
fn functions(archive: &Path) -> BTreeMap<(String, String), Vec<String>> {
    let mut functions = BTreeMap::<_, Vec<String>>::new();
    let mut architecture = "";
    let listing = sass(archive);
    for part in listing.split("Function : ") {
        let (symbol, code) = part.split_once('\n').unwrap();
        let instructions: String = code.lines().filter(|line| line.contains("/*")).collect();
        if !instructions.is_empty() {
            functions
                .entry((architecture.to_owned(), without_file_id(symbol)))
                .or_default()
                .push(instructions);
        }
        if let Some((_, rest)) = part.rsplit_once("code for ") {
            architecture = rest.lines().next().unwrap();
        }
    }
    for copies in functions.values_mut() {
        copies.sort();
    }
    functions
}

/// A name for the file stands before a `static` function's symbol, and for an anonymous namespace.
fn without_file_id(symbol: &str) -> String {
    let symbol = symbol.rsplit_once("__Z").map_or(symbol, |(_, rest)| rest);
    let Some(start) = symbol.find("_GLOBAL__N_") else { return symbol.to_owned() };
    let before = symbol[..start].trim_end_matches(|c: char| c.is_ascii_digit());
    let length: usize = symbol[before.len()..start].parse().unwrap();
    format!("{before}{}", &symbol[start + length..])
}

#[track_caller]
fn assert_same_code(ours: &Path, theirs: &Path) {
    let ours = functions(ours);
    let theirs = functions(theirs);
    assert!(!ours.is_empty());
    assert_eq!(ours.keys().collect::<Vec<_>>(), theirs.keys().collect::<Vec<_>>());
    let differing: Vec<_> =
        ours.keys().filter(|function| ours[*function] != theirs[*function]).collect();
    assert!(differing.is_empty(), "{} of {} differ: {differing:?}", differing.len(), ours.len());
    println!("{} functions have the same machine code", ours.len());
}

fn with_port<'a>(project: &'a Project, fixture: &str) -> &'a Project {
    project.copy(&Path::new(REPOSITORY).join("fixtures").join(fixture), ".");
    assert!(project.read("build.rs").lines().count() <= 15);
    project
}

/// The small user of the port of sppark, which is its sibling.
fn sppark_user() -> Project {
    let user = Project::new();
    let sppark = user.sibling("sppark");
    sppark
        .copy(&crate_source("sppark", "0.1.16"), ".")
        .manifest(&[], "[lib]\nname = 'sppark'")
        .edit("Cargo.toml", "\n[workspace]\n", "links = 'sppark'\n");
    with_port(&sppark, "sppark-port");
    with_port(&user, "sppark-user")
        .manifest(&[], &format!("[dependencies]\n{} = {{ path = '../sppark' }}", sppark.name()));
    user
}

#[test]
#[ignore = "compiles sppark's NTT twice: run it with scripts/corpus"]
fn a_user_of_sppark_links_and_has_the_machine_code_that_cc_gives() {
    let ours = sppark_user();
    ours.cargo("build").succeeded();

    let theirs = ours.sibling("theirs");
    theirs
        .copy(&ours.root.join("cuda"), "cuda")
        .manifest_with("", "[dependencies]\nsppark = { version = '=0.1.16', features = ['cuda'] }")
        .edit("Cargo.toml", "kernelsmith = {  }", "sppark = { version = '=0.1.16', features = ['build'] }")
        .build_script("sppark::build::ccmd().define(\"FEATURE_GOLDILOCKS\", None).file(\"cuda/ntt.cu\").compile(\"ntt\");")
        .write("src/lib.rs", "")
        .cargo("check")
        .succeeded();
    assert_same_code(
        &ours.cargo_out_dir().join("libkernels.a"),
        &theirs.cargo_out_dir().join("libntt.a"),
    );
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn gpu_results_of_sppark_s_ntt_are_right() {
    assert_has(sppark_user().cargo("run").succeeded().stdout, &["the transforms are right"]);
}

#[test]
#[ignore = "compiles openvm-cuda-backend twice: run it with scripts/corpus"]
fn the_port_of_openvm_s_backend_has_the_machine_code_of_its_own_build() {
    let ours = Project::new();
    let theirs = ours.sibling("theirs");
    let runtime =
        ours.builder().compiler(Backend::Cuda).unwrap().include_dirs[0].with_file_name("lib");
    let build = |project: &Project| {
        project.edit(
            "Cargo.toml",
            "name = \"openvm-cuda-backend\"",
            &format!("name = {:?}", project.name()),
        );
        let mut cargo = project.cargo_command("check --lib");
        Run::of(
            cargo
                .env("CUDA_ARCH", "90")
                .env("CUDA_LIB_DIR", &runtime)
                .env("CUDA_COMPUTE_CAP", "90"),
        )
        .succeeded();
        project.cargo_out_dir()
    };
    for project in [&ours, &theirs] {
        project.copy(&crate_source("openvm-cuda-backend", "2.0.1"), ".");
        project.write("Cargo.toml", project.read("Cargo.toml") + "\n[workspace]\n");
    }
    with_port(&ours, "openvm-port").edit(
        "Cargo.toml",
        "[build-dependencies.openvm-cuda-builder]\nversion = \"2.0.1\"\ndefault-features = false",
        &format!("[build-dependencies.kernelsmith]\npath = {REPOSITORY:?}"),
    );
    std::fs::remove_file(ours.root.join("Cargo.lock")).unwrap();
    std::fs::remove_file(theirs.root.join("Cargo.lock")).unwrap();
    let ours = build(&ours);
    let theirs = build(&theirs);
    for archive in ["libcuda-backend.a", "libsupra_ntt.a"] {
        assert_same_code(&ours.join(archive), &theirs.join(archive));
    }
}
