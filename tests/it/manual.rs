//! The examples and links in the README and the manual work. Their `build.rs` code is compiled as doc tests.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith::Backend;

use crate::support::{INCLUDE, Project, REPOSITORY, assert_has, cudarc_dependency};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(Path::new(REPOSITORY).join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|it| it == "md")).chain(
        ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"]
            .map(|page| Path::new(REPOSITORY).join(page)),
    );
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The code blocks in this language on all pages. There must be some.
#[track_caller]
fn blocks(language: &str) -> Vec<String> {
    let of_page = |(_, text): (_, String)| -> Vec<_> {
        text.split(&format!("```{language}\n"))
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap().to_owned())
            .collect()
    };
    let blocks: Vec<_> = pages().into_iter().flat_map(of_page).collect();
    assert!(!blocks.is_empty(), "the manual has no `{language}` block");
    blocks
}

/// The code block in this language that has these words.
#[track_caller]
fn block(language: &str, words: &str) -> String {
    blocks(language).into_iter().find(|block| block.contains(words)).expect(words)
}

/// A message without the numbers that another compiler would change.
fn without_figures(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit() || c == '━', "")
}

#[test]
fn every_page_with_code_for_a_build_script_is_a_doc_test() {
    let library = include_str!("../../src/lib.rs");
    let mut with_code = pages();
    with_code.retain(|(_, text)| text.contains("```rust,no_run") || text.contains("```rust\n"));
    assert!(!with_code.is_empty());
    for (path, _) in with_code {
        assert_has(library, &[&format!("{}\")]", path.file_name().unwrap().display())]);
    }
}

#[test]
fn the_code_that_uses_generated_modules_compiles() {
    let project = Project::new();
    let saxpy = include_str!("../../examples/cuda/kernels/saxpy.cu");
    project
        .write("kernels/saxpy.cu", saxpy)
        .write("kernels/blas/saxpy.cu", saxpy)
        .write("kernels/scale.cu", block("cuda", "// kernels/scale.cu"))
        .write("kernels/gemm.cu", "");
    project.write("kernels/saxpy.hip", format!("#include <hip/hip_runtime.h>\n{saxpy}"));
    let variants = "[[source]]\nfiles = 'kernels/gemm.cu'\nvariants = { T = ['float', 'half'], TILE = [16, 32] }\n[hip]\ntargets = ['gfx1030']\n";
    project.policy(
        &[&block("toml", "# or in a backend's table"), variants, &block("toml", "[families]")]
            .concat(),
    );
    let mut code = format!(
        "#![allow(unused)]\n{INCLUDE}use std::sync::Arc;\nuse cudarc::driver::*;\nfn main() {{}}\n"
    );
    for (number, block) in blocks("rust,ignore").iter().enumerate() {
        let signature = "(context: Arc<CudaContext>, stream: Arc<CudaStream>, config: LaunchConfig, x: CudaSlice<f32>, mut y: CudaSlice<f32>)
            -> Result<(), Box<dyn std::error::Error>>";
        writeln!(code, "fn block_{number}{signature} {{\n{block}Ok(())\n}}").unwrap();
    }
    project.consumer("").manifest(&[], &cudarc_dependency()).write("src/main.rs", code);
    project.cargo("build").succeeded();
}

#[test]
fn every_policy_in_the_manual_is_accepted() {
    let project = Project::new();
    project.write("../kernelsmith-lints.toml", "");
    let is_policy =
        |block: &String| !block.starts_with("version = 1") && !block.contains("dependencies]");
    let policies: Vec<_> = blocks("toml").into_iter().filter(is_policy).collect();
    assert!(!policies.is_empty());
    for block in policies {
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
    let mut anchors = 0;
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
            anchors += usize::from(!anchor.is_empty());
        }
    }
    assert!(anchors > 0, "no link to a heading was found");
}

#[test]
fn the_readme_s_refusal_is_a_real_one() {
    let project = crate::policy::spilling(crate::policy::DENY_SPILLS);
    let shown = block("text", "╭▸ kernels/spill.cu");
    assert_has(without_figures(&project.fails().to_string()), &[&without_figures(&shown)]);
}

#[test]
fn getting_started_builds_a_launch_and_refuses_a_spill_until_it_is_fixed() {
    let project = Project::new();
    let tables = block("toml", "[dependencies]\ncudarc");
    let (cudarc, kernelsmith) = tables.split_once("\n[build-dependencies]\n").unwrap();
    let series = concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));
    assert_has(kernelsmith, &[&format!("kernelsmith = {{ version = \"{series}\"")]);
    project.manifest(&[], cudarc);
    for (language, first_line) in [
        ("rust,no_run", "// build.rs"),
        ("toml", "# kernelsmith.toml"),
        ("cuda", "// kernels/saxpy.cu"),
        ("rust,ignore,main", "// src/main.rs"),
    ] {
        project.write(first_line.split_once(' ').unwrap().1, block(language, first_line));
    }
    let built = project.cargo("build").succeeded();
    assert!(!built.text.contains("warning"), "{}", built.text);

    project.write("kernels/starved.cu", include_str!("../../examples/cuda/kernels/starved.cu"));
    let refusal = without_figures(&project.cargo("build").failed().text);
    let shown = without_figures(&block("text", "╭▸ kernels/starved.cu"));
    assert_has(refusal, &shown.lines().collect::<Vec<_>>());

    let sed = block("sh", "kernels/starved.cu\ncargo build");
    let substitution: Vec<_> = sed.split('/').collect();
    project.edit("kernels/starved.cu", substitution[1], substitution[2]);
    project.cargo("build").succeeded();
}
