//! The README and the manual say what is so. Their `build.rs` code is compiled as doc tests.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith::{Backend, Report};

use crate::cuda::FILL;
use crate::support::{INCLUDE, Project, REPOSITORY, assert_has, jobs};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(Path::new(REPOSITORY).join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = docs
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .chain([Path::new(REPOSITORY).join("README.md")]);
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks(language: &str) -> Vec<String> {
    let of_page = |(_, text): (_, String)| -> Vec<_> {
        text.split(&format!("```{language}\n"))
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap().to_owned())
            .collect()
    };
    pages().into_iter().flat_map(of_page).collect()
}

#[test]
fn every_page_with_code_for_a_build_script_is_a_doc_test() {
    let library = include_str!("../../src/lib.rs");
    for (path, _) in pages()
        .iter()
        .filter(|(_, text)| text.contains("```rust,no_run") || text.contains("```rust\n"))
    {
        assert_has(library, &[&format!("{}\")]", path.file_name().unwrap().display())]);
    }
}

#[test]
fn the_code_that_uses_generated_modules_compiles() {
    let project = Project::new();
    let saxpy = FILL.replace("fill", "saxpy");
    project
        .write("kernels/saxpy.cu", &saxpy)
        .write("kernels/blas/saxpy.cu", &saxpy)
        .write("kernels/gemm.cu", "");
    project.write("kernels/saxpy.hip", format!("#include <hip/hip_runtime.h>\n{saxpy}"));
    project.policy("cudarc = true\n[[source]]\nfiles = 'kernels/gemm.cu'\nvariants = { T = ['float', 'half'], TILE = [16, 32] }\n[hip]\ntargets = ['gfx1030']");
    let mut code = format!("#![allow(unused)]\n{INCLUDE}fn main() {{}}\n");
    for (number, block) in blocks("rust,ignore").iter().enumerate() {
        let signature = "(context: std::sync::Arc<cudarc::driver::CudaContext>) -> Result<(), Box<dyn std::error::Error>>";
        writeln!(code, "fn block_{number}{signature} {{\n{block}Ok(())\n}}").unwrap();
    }
    let example =
        fs::read_to_string(Path::new(REPOSITORY).join("examples/cuda/Cargo.toml")).unwrap();
    let cudarc = example.lines().find(|line| line.starts_with("cudarc")).unwrap();
    project
        .consumer("")
        .manifest(&[], &format!("[dependencies]\n{cudarc}"))
        .write("src/main.rs", code);
    project.cargo("build").succeeded();
}

#[test]
fn every_policy_in_the_manual_is_accepted() {
    let project = Project::new();
    project.write("../kernelsmith-lints.toml", "");
    let is_policy =
        |block: &String| !block.starts_with("version = 1") && !block.contains("dependencies]");
    for block in blocks("toml").into_iter().filter(is_policy) {
        project
            .write("kernelsmith.toml", &block)
            .build()
            .stub(true)
            .targets(Backend::Cuda)
            .expect(&block);
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (path, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains([':', ' '])) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists(), "{link} in {}", path.display());
            let slug = |heading: &str| {
                heading
                    .trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['`', '[', ']', ',', '\''], "")
            };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && slug(line) == anchor)
            };
            assert!(anchor.is_empty() || has_heading(), "{link} in {}", path.display());
        }
    }
}

#[test]
fn the_readme_s_refusal_is_a_real_one() {
    let project = crate::policy::spilling(crate::policy::DENY_SPILLS);
    let shown =
        blocks("text").into_iter().find(|block| block.contains("╭▸ kernels/spill.cu")).unwrap();
    let without_figures = |text: &str| text.replace(|c: char| c.is_ascii_digit() || c == '━', "");
    assert_has(without_figures(&project.fails().to_string()), &[&without_figures(&shown)]);
}

#[test]
fn what_the_first_release_stored_still_opens_whole() {
    let project = Project::new();
    project.copy(&Path::new(REPOSITORY).join("fixtures/formats/v1"), ".");
    let stored = project.read("kernelsmith-report.json");
    let then: Report = serde_json::from_str(&stored).unwrap();
    assert_eq!(
        serde_json::to_value(&then).unwrap(),
        serde_json::from_str::<serde_json::Value>(&stored).unwrap()
    );

    // With no compiler, this passes only if the policy, the export and the baseline are all read.
    let now = project.build().env("NVCC", "/no/nvcc").try_run().unwrap();
    assert_eq!((jobs(&now), &now.modules, &now.waived), ((0, 1), &then.modules, &then.waived));
    assert_eq!(now.waived.len(), 3);
}
