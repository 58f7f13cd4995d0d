//! `explain` compiles what it suggests, as the build would.

use kernelsmith::Report;

use super::{ERROR, row};
use crate::support::{Project, assert_has, kernel};

fn report(project: &Project) -> Report {
    serde_json::from_str(&project.cli("report --format json", 0).stdout).unwrap()
}

/// Registers, spills and stack, as the table has them.
fn figures(report: &Report, name: &str) -> Vec<String> {
    let kernel = kernel(report, name);
    [kernel.registers, kernel.spill_bytes, kernel.stack_bytes]
        .map(|it| it.unwrap().to_string())
        .into()
}

#[test]
#[ignore = "slow: scripts/slow"]
fn cuda_is_recompiled_with_what_build_rs_sets_and_an_edit_gives_the_promised_figures() {
    let project = Project::cuda("#include \"body.cuh\"\n");
    project.write(
        "headers/body.cuh",
        "#ifndef FROM_FLAG\n#error no flag\n#endif\n\
         #define BOUNDS __launch_bounds__(512, 3)\n\
         namespace { struct Views { float* of[4]; };\n\
         __global__ void BOUNDS hungry(Views views, int rounds) {\n\
           float live[N], *data = views.of[rounds & 3];\n\
           for (int j = 0; j < N; j++) live[j] = data[threadIdx.x + j];\n\
           for (int r = 0; r < rounds; r++)\n\
             _Pragma(\"unroll\") for (int j = 0; j < N; j++) live[j] = live[j] * live[(j + 7) % N] + 1;\n\
           for (int j = 0; j < N; j++) data[threadIdx.x + j] = live[j];\n\
         } }\nvoid* keep() { return (void*)hungry; }\n",
    );
    project.consumer("").build_script(
        r#"use kernelsmith::*;
        let options = Options::new().include("headers").flag("-DFROM_FLAG").targets(["sm_86"]);
        let variants = Source::files(["kernels/k.cu"]).matrix("N", [4, 48]);
        Build::new().dir("kernels").options(Backend::Cuda, options).source(variants).run();"#,
    );
    let explained = project.cli("explain hungry", 0).stdout;
    assert_has(
        &explained,
        &["of k/48 on sm_86", "These lines spill", "headers/body.cuh:10", "generic accesses"],
    );
    assert_ne!(row(&explained, "__maxnreg__(32)")[1], "0");

    let fix = explained.split("Fix: declared with `").nth(1).unwrap().split('`').next().unwrap();
    project.edit("headers/body.cuh", "__launch_bounds__(512, 3)", fix);
    let mut fixed = report(&project);
    fixed.modules.retain(|module| module.name == "k/48");
    assert_eq!(row(&explained, fix)[..3], figures(&fixed, "(anonymous namespace)::hungry"));
    assert_has(project.cli("explain hungy", ERROR).text, &["nearest kernels", "hungry"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn hip_s_spills_have_lines_and_an_edit_gives_the_promised_figures() {
    let project = Project::new();
    project.fixture("hip/spill.hip").policy("[hip]\ntargets = \"gfx90a\"").consumer("");
    // A smaller kernel, and it alone: it is compiled ten times.
    let source = project.read("kernels/spill.hip").replace("<200>", "<140>");
    project.write(
        "kernels/spill.hip",
        source.split("extern \"C\" __global__ void __launch").next().unwrap(),
    );
    let explained = project.cli("explain starved", 0).stdout;
    assert_has(&explained, &["These lines spill", "kernels/spill.hip:11"]);

    let fix = explained.split("Fix: declared with `").nth(1).unwrap().split('`').next().unwrap();
    project.edit("kernels/spill.hip", "void starved", &format!("void {fix} starved"));
    assert_eq!(row(&explained, fix)[..3], figures(&report(&project), "starved"));
    assert_eq!(row(&explained, fix)[1], "0");
}

#[test]
#[ignore = "slow: scripts/slow"]
fn relocatable_code_is_explained_by_its_figures_after_the_device_link() {
    let project = Project::fault("explain-rdc");
    let explained = project.consumer("").cli("explain hungry", 0).stdout;
    assert_eq!(row(&explained, "__launch_bounds__(256, 1)")[1], "0", "{explained}");
    assert_has(&explained, &["These lines spill", "kernels/k.cu:"]);

    let fix = explained.split("Fix: declared with `").nth(1).unwrap().split('`').next().unwrap();
    assert_eq!(fix, "__launch_bounds__(256, 1)", "{explained}");
    project.edit("kernels/k.cu", "__launch_bounds__(1024)", fix);
    assert_eq!(row(&explained, fix)[..3], figures(&report(&project), "hungry"));
}

#[test]
fn a_rule_and_an_error_code_are_explained_with_no_crate() {
    let project = Project::new();
    let rule = project.cli("explain register-spill", 0).stdout;
    assert!(rule.contains("did not fit in registers") && !rule.contains("## "), "{rule}");
    assert_has(project.cli("explain no-sources", 0).stdout, &["holds no kernel source"]);
}
