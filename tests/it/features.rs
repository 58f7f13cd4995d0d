//! kernelsmith's own Cargo features.

use crate::support::{Project, REPOSITORY, assert_has};

const SHADER: &str = "@compute @workgroup_size(1) fn noop() {}";

fn with_features(project: &Project, features: &[&str], rest: &str) {
    let dependency =
        format!("path = {REPOSITORY:?}, default-features = false, features = {features:?}");
    project.manifest_with(&dependency, rest);
}

#[test]
fn a_source_whose_feature_is_off_gets_the_cargo_toml_line_that_enables_it() {
    let project = Project::new();
    project.consumer("");
    with_features(&project, &["default"], "");
    for file in ["k.hip", "k.metal", "k.wgsl", "k.comp"] {
        project.write(&format!("kernels/{file}"), "");
    }
    let text = project.cargo("check").failed().text;
    for feature in ["hip", "metal", "wgsl", "spirv"] {
        assert_has(&text, &["error[feature-off]", &format!("features = [\"{feature}\"] }}")]);
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_crate_with_only_wgsl_builds_without_cuda_and_is_told_of_its_feature() {
    let project = Project::new();
    project
        .write("kernels/k.wgsl", SHADER)
        .consumer("print!(\"{}\", kernels::wgsl::k::WGSL_TEXT);");
    with_features(&project, &["wgsl"], "");
    assert_has(project.cargo("run").succeeded().stdout, &["fn noop"]);
    project.write("kernels/other.cu", "");
    assert_has(project.cargo("check").failed().text, &["features = [\"cuda\"] }"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_script_can_return_an_error_as_a_miette_result() {
    let project = Project::cuda("");
    project.consumer("").policy("\n[cuda]\nflag = []");
    let miette = "[build-dependencies.miette]\nversion = '7'\ndefault-features = false";
    with_features(&project, &["default", "miette"], miette);
    project.write(
        "build.rs",
        r#"fn main() -> miette::Result<()> {
            miette::set_hook(Box::new(|_| Box::new(miette::NarratableReportHandler::new())))?;
            kernelsmith::Build::new().dir("kernels").try_run()?;
            Ok(())
        }"#,
    );
    let text = project.cargo("check").failed().text;
    assert_has(text, &["snippet line 3: flag = []", "diagnostic code: invalid-config"]);
}
