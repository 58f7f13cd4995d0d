//! Headers that pass between crates by `links`.

use super::SCRIPT;
use crate::cuda::ptx;
use crate::support::{Project, assert_has};

const FROM_BASE: &str = "[dependencies.base]\nlinks = 'my-base'\n";
const USES_BASE: &str =
    "#include <base.h>\nextern \"C\" __global__ void k(int* out) { *out = BASE; }";

#[test]
#[ignore = "slow: scripts/slow"]
fn public_headers_reach_a_dependent_under_both_names_and_an_edit_to_them_is_seen() {
    let project = Project::cuda(USES_BASE);
    let base = project.sibling("base");
    base.write("include/base.h", "#define BASE 1234")
        .write("kernels/k.cu", USES_BASE)
        .policy("public_include = ['include']")
        .manifest(&[], "")
        .edit("Cargo.toml", "\n[workspace]\n", "links = 'my-base'\n")
        .build_script(SCRIPT)
        .write("src/lib.rs", "");
    project
        .policy(FROM_BASE)
        .consumer("print!(\"{}\", kernels::cuda::k::PTX_TEXT);")
        .manifest(&[], &format!("[dependencies]\n{} = {{ path = '../base' }}", base.name()))
        .build_script(&format!(
            "assert!(std::env::var(\"DEP_MY_BASE_ROOT\").unwrap().ends_with(\"base/include\"));\n{SCRIPT}"
        ));
    assert_has(project.cargo("run").succeeded().stdout, &["1234"]);
    assert!(!project.script_runs(&[]));
    base.edit("include/base.h", "1234", "4321");
    assert_has(project.cargo("run").succeeded().stdout, &["4321"]);

    base.edit("Cargo.toml", "links = 'my-base'\n", "\n[workspace]\n");
    assert_has(base.cargo("build").succeeded().text, &["`public_include` reaches no other crate"]);
}

#[test]
fn a_root_that_is_set_by_hand_is_searched_and_an_export_follows_its_headers_and_not_its_place() {
    let project = Project::cuda(USES_BASE);
    project.policy(FROM_BASE);
    assert_has(
        project.fails(),
        &["neither DEP_MY_BASE_INCLUDE nor DEP_MY_BASE_ROOT", "kernelsmith.toml:2"],
    );

    project
        .write("../flat/base.h", "#define BASE 1234")
        .write("../prefix/include/base.h", "#define BASE 1234");
    let with_root = |folder: &str| {
        let mut build = project.build();
        build.env("DEP_MY_BASE_ROOT", project.home.join(folder));
        build
    };
    let report = with_root("flat").env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
    assert_has(ptx(&project, &report), &["1234"]);
    let manifest = project.read("kernelsmith-export/manifest.json");
    assert!(!manifest.contains(project.home.to_str().unwrap()), "{manifest}");

    with_root("prefix").env("NVCC", "/nowhere/nvcc").try_run().unwrap();
    project.edit("../prefix/include/base.h", "1234", "4321");
    let report = with_root("prefix").try_run().unwrap();
    assert_has(ptx(&project, &report), &["4321"]);
    assert_has(report.notices.join("\n"), &["the dependency `base` is headers"]);
}

#[test]
fn mistakes_in_the_settings_for_headers_are_named_together() {
    let project = Project::cuda("");
    project.policy(&format!("public_include = ['nowhere']\n{FROM_BASE}git = 'elsewhere'"));
    assert_has(project.fails(), &["there is no folder", "has `links`, and so no `git`"]);
}
